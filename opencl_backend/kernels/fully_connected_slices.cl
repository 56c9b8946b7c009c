// fully_connected of floats, for small batches, where reading the weights is all the work.
// The weights are dense os_iyx_osv32; the input and the output may have any layout.
//
// A group computes 32 outputs of one batch item, and so reads one contiguous stretch of weights. Each run of
// SLICE_TERMS terms is an f32 fma chain in eight work-items, k ascending. The chains are then added in order.

#include "weighted.h"

#define WIDTH 32
#define IN_FLIGHT 4
#define LANES (WIDTH / 4)

__attribute__((reqd_work_group_size(GROUP, 1, 1)))
__kernel void fully_connected_slices(IN input, IN weights, IN bias, IN weights_qf, OUT output, PARAMS) {
    __local float4 chains[GROUP];
    const int item = get_local_id(0) % GROUP;
    const index_t block = get_group_id(0), b = get_group_id(1);
    const index_t first = item / LANES * SLICE_TERMS;

    float4 sum = 0;
    _Pragma("nounroll") for (index_t done = 0; done < SLICE_TERMS; done += IN_FLIGHT) {
        // Start several reads before the first is needed.
        float4 factors[IN_FLIGHT];
        float values[IN_FLIGHT];
        UNROLL for (int i = 0; i < IN_FLIGHT; i++) {
            const index_t k = first + done + i, line = DIV(k, EXTENT(INPUT, 3));
            // Terms past the end are -0 * +0, which leaves every sum as it is.
            factors[i] = -0.0f;
            values[i] = 0;
            if ((SLICE_TERMS % IN_FLIGHT && done + i >= SLICE_TERMS) || (TERMS < GROUP / LANES * SLICE_TERMS && k >= TERMS)) continue;
            factors[i] = load_real4(weights, TYPE(WEIGHTS), (block * TERMS + k) * LANES + item % LANES);
            const index_t at = AT4(INPUT, b, DIV(line, EXTENT(INPUT, 2)), MOD(line, EXTENT(INPUT, 2)), MOD(k, EXTENT(INPUT, 3)));
            values[i] = LOAD_REAL(INPUT, input, at);
        }
        UNROLL for (int i = 0; i < IN_FLIGHT; i++) sum = fma(factors[i], (float4)values[i], sum);
    }
    chains[item] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);

    const index_t feature = block * WIDTH + item;
    if (item < WIDTH && feature < EXTENT(OUTPUT, 1)) {
        __local const float* sums = (__local const float*)chains + item;
        float total = sums[0];
        UNROLL for (int slice = 1; slice < CEIL_DIV(TERMS, SLICE_TERMS); slice++) total += sums[WIDTH * slice];
        STORE_REAL(OUTPUT, output, AT4(OUTPUT, b, feature, 0, 0), finish_float(total, bias_of(bias, feature, params), params));
    }
}
