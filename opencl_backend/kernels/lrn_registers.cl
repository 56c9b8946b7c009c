// lrn on any layouts, with the values that neighbouring windows share held in registers.
//
// A work-item computes a box of TILE outputs along f, y and x. The box is 1 along the axis that is innermost
// in memory, so that neighbouring items read neighbouring addresses. Each output's squares are still one fma
// chain in ascending order; positions off the tensor add +0, which changes no sum of squares.

#include "lrn.h"

#define WINDOW(a) ((a == 1) == (bool)ACROSS ? SIZE : 1)
#define BACK(a) ((a == 1) == (bool)ACROSS ? REACH_BACK : 0)
#define SPAN(a) (TILE(a) + WINDOW(a) - 1)
#define HELD(f, y, x) held[((f) * SPAN(2) + (y)) * SPAN(3) + (x)]
#define FOR_BOX(SIZES, f, y, x)                       \
    UNROLL for (int f = 0; f < SIZES(1); f++)         \
        UNROLL for (int y = 0; y < SIZES(2); y++)     \
            UNROLL for (int x = 0; x < SIZES(3); x++)
// Known to be true wherever the box cannot reach an edge.
#define IS_INSIDE(a, i) \
    (((i) >= 0 && (i) < TILE(a) && ((i) == 0 || EXTENT(INPUT, a) % TILE(a) == 0)) || (uindex_t)(c[a] + (i)) < (uindex_t)EXTENT(INPUT, a))

__kernel void lrn_registers(IN input, OUT output, PARAMS) {
    if (get_global_id(0) >= (size_t)ITEMS) return;
    index_t c[4], rest = get_global_id(0);
    UNROLL for (int i = 0; i < 4; i++) {
        const index_t tiles = CEIL_DIV(EXTENT(INPUT, ORDER(i)), TILE(ORDER(i)));
        c[ORDER(i)] = MOD(rest, tiles) * TILE(ORDER(i));
        rest = DIV(rest, tiles);
    }
    float held[CAPACITY(HELD_COUNT, MAX_HELD)];
    FOR_BOX(SPAN, f, y, x) {
        const bool inside = IS_INSIDE(1, f - BACK(1)) && IS_INSIDE(2, y - BACK(2)) && IS_INSIDE(3, x - BACK(3));
        const index_t at = AT4(INPUT, c[0], c[1] + f - BACK(1), c[2] + y - BACK(2), c[3] + x - BACK(3));
        HELD(f, y, x) = inside ? LOAD_REAL(INPUT, input, at) : 0;
    }
    FOR_BOX(TILE, f, y, x) {
        float squares = 0;
        FOR_BOX(WINDOW, df, dy, dx) squares = fma(HELD(f + df, y + dy, x + dx), HELD(f + df, y + dy, x + dx), squares);
        const float scale = lrn_scale(c[2] + y, c[3] + x, params);
        const float result = lrn_result(HELD(f + BACK(1), y + BACK(2), x + BACK(3)), squares, scale, params);
        if (IS_INSIDE(1, f) && IS_INSIDE(2, y) && IS_INSIDE(3, x))
            STORE_REAL(OUTPUT, output, AT4(OUTPUT, c[0], c[1] + f, c[2] + y, c[3] + x), result);
    }
}
