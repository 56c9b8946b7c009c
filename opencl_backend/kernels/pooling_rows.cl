// pooling of floats over y and x, with a small window, into a format without merged or swizzled axes.
//
// A work-item computes TILE outputs below one another, for WIDTH features; see window_rows.h. Rows arrive in
// ascending order, so each sum keeps the order of the general kernel.

#include "pooling.h"

#define WINDOW_AXIS(w) POOLED_AXIS(w)
#include "window_rows.h"

#define Y POOLED_AXIS(1)
#define X POOLED_AXIS(2)

__kernel void pooling_rows(IN input, OUT output, PARAMS) {
    if (get_global_id(0) >= (size_t)ITEMS) return;
    index_t c[MAX_RANK];
    locate(get_global_id(0), c, params);
    if (!is_in_output(c, params)) return;
    const index_t top = c[Y], column = c[X];
    float results[CAPACITY(TILE, MAX_TILE)][CAPACITY(WIDTH, 8)];
    EACH(t, TILE) EACH(k, WIDTH) results[t][k] = POOL_NEUTRAL;

    EACH(row, (TILE - 1) * STRIDE(1) + (TAPS(1) - 1) * DILATION(1) + 1) {
        const bool has_row = is_on_input(1, top, row, DIV(EXTENT(OUTPUT, Y) - 1, TILE) * TILE, params);
        float largest[CAPACITY(WIDTH, 8)];
        EACH(i, TAPS(2)) {
            c[Y] = ORIGIN(1) + top * STRIDE(1) + row;
            c[X] = ORIGIN(2) + column * STRIDE(2) + i * DILATION(2);
            // All ones are a NaN in each float type, which a maximum ignores.
            const uint neutral = MODE == POOL_MAX ? 0xFFFFFFFFu : 0;
            run_t run = {{neutral, neutral, neutral, neutral}};
            if (has_row && is_on_input(2, column, i * DILATION(2), EXTENT(OUTPUT, X) - 1, params))
                run = load_run(ADDRESS(input, BITS, AT(INPUT, c)), WIDTH * BITS);
            EACH(k, WIDTH) {
                // A maximum has no order, so that of a row is found once for all the outputs.
                const float value = real_of(&run, TYPE(INPUT), k);
                largest[k] = i ? maximum(largest[k], value) : value;
                EACH(t, TILE) {
                    const index_t reach = row - t * STRIDE(1);
                    if (reach < 0 || reach % DILATION(1) || reach / DILATION(1) >= TAPS(1)) continue;
                    if (MODE != POOL_MAX) results[t][k] += value;
                    else if (i == TAPS(2) - 1) results[t][k] = reach ? maximum(results[t][k], largest[k]) : largest[k];
                }
            }
        }
    }

    c[X] = column;
    const uint is_data = (1u << min((index_t)WIDTH, EXTENT(OUTPUT, 1) % WIDTH ? EXTENT(OUTPUT, 1) - c[1] : WIDTH)) - 1;
    EACH(t, TILE) {
        c[Y] = top + t;
        if (EXTENT(OUTPUT, Y) % TILE && c[Y] >= EXTENT(OUTPUT, Y)) return;
        const float divisor = MODE == POOL_MAX ? 1 : counted_taps(1, c[Y], params) * counted_taps(2, column, params);
        run_t run = {{0, 0, 0, 0}};
        EACH(k, WIDTH) put_real(&run, TYPE(OUTPUT), k, results[t][k] / divisor);
        store_data(output, BITS, AT(OUTPUT, c), run, WIDTH, is_data);
    }
}
