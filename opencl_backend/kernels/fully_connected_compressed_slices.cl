// fully_connected with compressed weights in dense oiyx, for small batches, where reading the weights is most
// of the work. The other tensors may have any layout.
//
// A group computes LANES * ROWS outputs of one batch item. Each run of SLICE_TERMS terms is a chain in one
// work-item, k ascending, for ROWS outputs at once. The chains are then added in order.
//
// A chain advances in blocks of STEPS reads, each of STEP codes, and no block straddles two groups of weights.
// The input is read INPUT_WIDTH values at a time.

#include "compressed.h"
#include "real_runs.h"

#define CODE_BITS size_in_bits(TYPE(WEIGHTS))
#define BITS REAL_BITS(TYPE(INPUT))
#define SIGN_BIT (ENCODING_OF(TYPE(WEIGHTS)) == ENCODING_SIGNED ? 1u << (CODE_BITS - 1) : 0)
#define EACH(i, count) UNROLL for (int i = 0; i < (count); i++)
#define SLICES CEIL_DIV(TERMS, SLICE_TERMS)

INLINE run_t read_codes(__global const uchar* weights, index_t offset, PARAMS) {
    const int bits = STEP * CODE_BITS;
    run_t run = load_run(weights + (CODE_BITS == 4 ? DIV(offset, 2) : offset), max(bits, 8));
    if (bits == 4) run.words[0] >>= 4 * (offset & 1);
    return run;
}

// code - zero point. Conversions are slow on a GPU, so the code becomes part of the fraction of a power of two.
// With the sign bit flipped a signed code is one without a sign, and that much larger.
INLINE float centred_code(const run_t* run, int index, float zero_point, uint zero, PARAMS) {
    const int bit = index * CODE_BITS % 32, shift = bit % 16;
    const uint word = run->words[index * CODE_BITS / 32] >> (bit - shift), power = (150u - shift) << 23;
    const float lifted = as_float((word & ((1u << CODE_BITS) - 1) << shift) ^ ((power | SIGN_BIT << shift) + zero));
    const float lift = as_float(power) + SIGN_BIT;
    // A whole zero point joins the lift without rounding.
    return PRESENT(WEIGHTS_ZERO_POINT) && is_float(TYPE(WEIGHTS_ZERO_POINT)) ? lifted - lift - zero_point : lifted - (lift + zero_point);
}

INLINE run_t read_inputs(__global const uchar* input, index_t b, index_t k, PARAMS) {
    const index_t line = DIV(k, EXTENT(INPUT, 3));
    const index_t at = INPUT_WIDTH > 1 ? b * TERMS + k : AT4(INPUT, b, DIV(line, EXTENT(INPUT, 2)), MOD(line, EXTENT(INPUT, 2)), MOD(k, EXTENT(INPUT, 3)));
    return load_run(ADDRESS(input, BITS, at), INPUT_WIDTH * BITS);
}

// Brings a block's inputs into the cache together. The items of a slice share out its sectors of 32 bytes.
INLINE uint warm_inputs(__global const uchar* input, index_t b, index_t first, index_t lane, PARAMS) {
    uint bytes = 0;
    if (INPUT_WIDTH > 1) EACH(n, CEIL_DIV(STEPS * STEP * BITS, LANES * 256)) {
        const index_t k = first + min((n * LANES + lane) * (256 / BITS), (index_t)(STEPS * STEP - 1));
        bytes |= *ADDRESS(input, BITS, b * TERMS + k);
    }
    return bytes;
}

__attribute__((reqd_work_group_size(GROUP, 1, 1)))
__kernel void fully_connected_compressed_slices(
    IN input, IN weights, IN bias, IN weights_qf, IN weights_scale, IN weights_zero_point, OUT output, PARAMS
) {
    __local float chains[GROUP * ROWS];
    const index_t item = MOD(get_local_id(0), GROUP), lane = MOD(item, LANES), slice = DIV(item, LANES);
    const index_t corner = (index_t)get_group_id(0) * LANES * ROWS, b = get_group_id(1), outputs = EXTENT(OUTPUT, 1);

    float sums[ROWS];
    EACH(r, ROWS) sums[r] = 0;
    const index_t end = min((slice + 1) * SLICE_TERMS, (index_t)TERMS);
    _Pragma("nounroll") for (index_t first = slice * SLICE_TERMS; first < end; first += STEPS * STEP) {
        run_t codes[ROWS][CAPACITY(STEPS, MAX_STEPS)];
        float scales[ROWS], zero_points[ROWS];
        uint arrived = warm_inputs(input, b, first, lane, params);
        EACH(r, ROWS) {
            // Outputs past the end repeat the last one, and are not stored.
            const index_t o = min(corner + r * LANES + lane, outputs - 1), group = DIV(first, GROUP_SIZE);
            EACH(s, STEPS) codes[r][s] = read_codes(weights, o * TERMS + first + s * STEP, params);
            EACH(s, STEPS) arrived |= codes[r][s].words[0];
            scales[r] = LOAD_REAL(WEIGHTS_SCALE, weights_scale, AT4(WEIGHTS_SCALE, o, group, 0, 0));
            zero_points[r] = zero_point_of(weights_zero_point, o, group, params);
        }
        // A zero that the compiler cannot foresee. Every weight depends on it, so all reads of the block start at
        // once. It also keeps a constant of `centred_code` in a register, which saves an instruction for each weight.
        const uint zero = arrived & get_group_id(2);
        EACH(s, STEPS) EACH(v, STEP / INPUT_WIDTH) {
            const run_t values = read_inputs(input, b, first + s * STEP + v * INPUT_WIDTH, params);
            EACH(w, INPUT_WIDTH) EACH(r, ROWS) {
                const float weight = centred_code(&codes[r][s], v * INPUT_WIDTH + w, zero_points[r], zero, params) * scales[r];
                sums[r] = add_product(sums[r], real_of(&values, TYPE(INPUT), w), round_to(TYPE(INPUT), weight), params);
            }
        }
    }
    EACH(r, ROWS) chains[(slice * ROWS + r) * LANES + lane] = sums[r];
    barrier(CLK_LOCAL_MEM_FENCE);

    const index_t feature = corner + item;
    if (item < LANES * ROWS && feature < outputs) {
        float total = chains[item];
        UNROLL for (int each = 1; each < SLICES; each++) total += chains[each * ROWS * LANES + item];
        STORE_REAL(OUTPUT, output, AT4(OUTPUT, b, feature, 0, 0), finish_float(total, bias_of(bias, feature, params), params));
    }
}
