// convolution of floats with one input feature for each group, and a small window.
//
// A work-item computes TILE outputs below one another, for WIDTH features; see window_rows.h. Rows arrive in
// ascending order, so each sum runs over y, x as in the general kernel. A tap off the input multiplies by zero.

#include "weighted.h"

#define WINDOW_AXIS(w) (2 + (w))
#include "window_rows.h"

__kernel void convolution_depthwise(IN input, IN weights, IN bias, IN weights_qf, OUT output, PARAMS) {
    if (get_global_id(0) >= (size_t)ITEMS) return;
    index_t c[MAX_RANK];
    locate(get_global_id(0), c, params);
    if (!is_in_output(c, params)) return;
    const index_t features = EXTENT(OUTPUT, 1), channel = DIV(c[1], DIV(features, GROUPS));
    const index_t valid = features % WIDTH ? min((index_t)WIDTH, features - c[1]) : WIDTH;
    // Spare lanes repeat the last feature, and are not stored.
#define FEATURE(k) (c[1] + min((index_t)(k), valid - 1))
    float sums[CAPACITY(TILE, MAX_TILE)][CAPACITY(WIDTH, 8)];
    EACH(t, TILE) EACH(k, WIDTH) sums[t][k] = 0;

    EACH(row, (TILE - 1) * STRIDE(0) + (EXTENT(WEIGHTS, 2) - 1) * DILATION(0) + 1) {
        const bool has_row = is_on_input(0, c[2], row, DIV(EXTENT(OUTPUT, 2) - 1, TILE) * TILE, params);
        EACH(i, EXTENT(WEIGHTS, 3)) {
            const index_t y = ORIGIN(0) + c[2] * STRIDE(0) + row, x = ORIGIN(1) + c[3] * STRIDE(1) + i * DILATION(1);
            run_t run = {{0, 0, 0, 0}};
            if (has_row && is_on_input(1, c[3], i * DILATION(1), EXTENT(OUTPUT, 3) - 1, params))
                run = load_run(ADDRESS(input, BITS, AT4(INPUT, c[0], channel, y, x)), WIDTH * BITS);
            EACH(t, TILE) {
                const index_t reach = row - t * STRIDE(0), j = reach / DILATION(0);
                if (reach < 0 || reach % DILATION(0) || j >= EXTENT(WEIGHTS, 2)) continue;
                EACH(k, WIDTH) {
                    const float weight = LOAD_REAL(WEIGHTS, weights, AT4(WEIGHTS, FEATURE(k), 0, j, i));
                    sums[t][k] = add_product(sums[t][k], real_of(&run, TYPE(INPUT), k), weight, params);
                }
            }
        }
    }

    EACH(t, TILE) {
        if (EXTENT(OUTPUT, 2) % TILE && c[2] + t >= EXTENT(OUTPUT, 2)) return;
        run_t run = {{0, 0, 0, 0}};
        EACH(k, WIDTH) put_real(&run, TYPE(OUTPUT), k, finish_float(sums[t][k], bias_of(bias, FEATURE(k), params), params));
        store_data(output, BITS, AT4(OUTPUT, c[0], c[1], c[2] + t, c[3]), run, WIDTH, (1u << valid) - 1);
    }
}
