// A window that slides over each feature by itself; ops/window_rows.py plans the work-items.
//
// A work-item computes TILE outputs below one another, and reads each input row that they share once. Where
// both tensors have features innermost, it does so for WIDTH features, which move as one vector.
// The includer defines WINDOW_AXIS(w), the axis that ORIGIN(w) and STRIDE(w) are about.

#include "locate.h"
#include "real_runs.h"

#define BITS REAL_BITS(TYPE(INPUT))
#define EACH(i, count) UNROLL for (int i = 0; i < (count); i++)

// Whether position `step` of the span that starts at output `first` is on the input. Most need no test.
INLINE bool is_on_input(int w, index_t first, index_t step, index_t last_first, PARAMS) {
    const index_t start = ORIGIN(w) + step, extent = EXTENT(INPUT, WINDOW_AXIS(w));
    return (start >= 0 && start + last_first * STRIDE(w) < extent) || (uindex_t)(start + first * STRIDE(w)) < (uindex_t)extent;
}
