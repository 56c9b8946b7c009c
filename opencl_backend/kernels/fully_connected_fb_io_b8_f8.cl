// fully_connected for dense fb input and output and io weights, in f32, f16 or bf16.
// Needs B, O and the inputs per batch item to be multiples of 8, and groups of 8 work-items.
//
// Item (u, v) has lane u % 8. It computes NEURONS outputs, 8 apart, for BATCHES batch items from v * BATCHES.
// In each step a lane loads one of eight input rows, and the lanes share them: by shuffles where the
// device has sub-groups, otherwise through local memory. Partial sums are never shared, so each output is
// one fma chain, k ascending: in f16 for f16, and otherwise in f32.

#include "weighted.h"

#define LANES 8
#define MAX_BATCHES CAPACITY(BATCHES, 32)

#if SHUFFLES
#pragma OPENCL EXTENSION cl_intel_subgroups : enable
__attribute__((intel_reqd_sub_group_size(LANES)))
#endif
__attribute__((reqd_work_group_size(LANES, 1, 1)))
__kernel void fb_io_b8_f8(IN input, IN weights, IN bias, IN weights_qf, OUT output, PARAMS) {
    const index_t batch_count = EXTENT(OUTPUT, 0), output_count = EXTENT(OUTPUT, 1);
    const int lane = get_local_id(0);
    const index_t first_batch = get_global_id(1) * BATCHES;
    const index_t first_neuron = get_group_id(0) * LANES * NEURONS + lane;
#if SHUFFLES
    float row[MAX_BATCHES];
#define OWN(p) row[p]
#define OF_LANE(other, p) intel_sub_group_shuffle(row[p], other)
#define SHARE()
#else
    __local float rows[LANES][MAX_BATCHES];
#define OWN(p) rows[lane][p]
#define OF_LANE(other, p) rows[other][p]
#define SHARE() barrier(CLK_LOCAL_MEM_FENCE)
#endif

    float sums[2][MAX_BATCHES];
    UNROLL for (int p = 0; p < BATCHES; p++) sums[0][p] = sums[1][p] = 0;
    for (index_t k = 0; k + LANES <= TERMS; k += LANES) {
        UNROLL for (int p = 0; p < BATCHES; p++)
            OWN(p) = LOAD_REAL(INPUT, input, (k + lane) * batch_count + first_batch + p);
        SHARE();
        for (int other = 0; other < LANES; other++)
            UNROLL for (int n = 0; n < NEURONS; n++) {
                const float weight = LOAD_REAL(WEIGHTS, weights, (k + other) * output_count + first_neuron + LANES * n);
                UNROLL for (int p = 0; p < BATCHES; p++)
                    sums[n][p] = add_product(sums[n][p], OF_LANE(other, p), weight, params);
            }
        SHARE();
    }
    UNROLL for (int n = 0; n < NEURONS; n++) {
        const index_t neuron = first_neuron + LANES * n;
        const float bias_value = bias_of(bias, neuron, params);
        UNROLL for (int p = 0; p < BATCHES; p++)
            STORE_REAL(OUTPUT, output, neuron * batch_count + first_batch + p, finish_float(sums[n][p], bias_value, params));
    }
}
