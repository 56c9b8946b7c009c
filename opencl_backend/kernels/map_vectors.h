// An element-wise map of the float tensors LEFT and RIGHT, into a format without merged or swizzled axes.
// The includer defines MAP(left, right), and ABSENT_RIGHT for when there is no such tensor.
//
// A work-item owns 128 bits of the output buffer. An operand that lies exactly as the output does (it
// "mirrors" it) is read as one vector too. Any other, be it broadcast, padded differently or in another
// format, is read element by element.

#include "locate.h"
#include "operands.h"
#include "real_runs.h"

#define MAX_GROUP 256
#define BITS REAL_BITS(TYPE(OUTPUT))
#define WIDTH (128 / BITS)

INLINE void map_vectors(__global const uchar* left, __global const uchar* right, __global uchar* output, __local volatile uchar* arrived, PARAMS) {
    if (get_global_id(0) >= (size_t)CEIL_DIV(SLOTS, WIDTH)) return;
    const index_t first = (index_t)get_global_id(0) * WIDTH;
    const bool is_whole = SLOTS % WIDTH == 0 || first + WIDTH <= SLOTS;
    const bool has_left = LEFT_MIRRORS && is_whole, has_right = RIGHT_MIRRORS && is_whole;
    run_t lefts = {{0, 0, 0, 0}}, rights = lefts, results = lefts;
    if (has_left) lefts = load_run(ADDRESS(left, BITS, first), 128);
    if (has_right) rights = load_run(ADDRESS(right, BITS, first), 128);

    index_t c[MAX_RANK];
    float a[8], b[8];
    uint is_data = 0, is_written = 0;
    UNROLL for (int k = 0; k < WIDTH; k++) {
        if (k == 0 || DIGITS(1) % WIDTH || DIGITS(3) != 1) locate(first + k, c, params);
        else c[DIGITS(2)]++;
        const bool is_slot = is_whole || first + k < SLOTS;
        const bool inside = is_slot && (SLOTS == COUNT(OUTPUT) || is_in_output(c, params));
        is_data |= (uint)inside << k;
        is_written |= (uint)(is_slot && (SLOTS == COUNT(OUTPUT) || may_write(c, params))) << k;
        a[k] = real_of(&lefts, TYPE(OUTPUT), k);
        b[k] = PRESENT(RIGHT) ? real_of(&rights, TYPE(OUTPUT), k) : ABSENT_RIGHT;
        if (inside && !has_left) {
            BROADCAST_AT(LEFT, c, offset)
            a[k] = LOAD_REAL(LEFT, left, LEFT_MIRRORS ? first + k : offset);
        }
        if (inside && !has_right && PRESENT(RIGHT)) {
            BROADCAST_AT(RIGHT, c, offset)
            b[k] = LOAD_REAL(RIGHT, right, RIGHT_MIRRORS ? first + k : offset);
        }
    }
    // A sector that padding leaves partly written is read first; see reorder_tiled.cl.
    if (HAS_GAPS) {
        const bool is_partial = is_data && is_written != (1u << WIDTH) - 1;
        arrived[get_local_id(0)] = is_partial ? *ADDRESS(output, BITS, first + 31 - clz(is_data)) : 0;
    }
    UNROLL for (int k = 0; k < WIDTH; k++) put_real(&results, TYPE(OUTPUT), k, is_data >> k & 1 ? MAP(a[k], b[k]) : 0);
    store_data(output, BITS, first, results, WIDTH, is_written);
}
