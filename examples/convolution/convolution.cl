// A convolution in f16 with stride 1, "same" padding and a bias, in the style of clDNN's kernels.
//
// The input and the output are b_fs_yx_fsv16, with no padding along f. The weights are os_is_yx_isv16_osv16,
// and their spare lanes hold zeros. The spare lanes of the input may hold anything.
// One sub-group computes 4 neighbouring pixels of 16 output features, a feature in each lane. Sums are in f32.
#include "include/include_all.cl"
#include "include/unit_type.cl"

#define SLICE 16
#define PIXELS 4

__attribute__((intel_reqd_sub_group_size(SLICE)))
__attribute__((reqd_work_group_size(SLICE, 1, 1)))
KERNEL(convolution)(
    const __global INPUT0_TYPE *input,
    __global OUTPUT_TYPE *output,
    const __global FILTER_TYPE *weights,
    const __global BIAS_TYPE *bias)
{
    const int lane = get_sub_group_local_id();
    const int of = get_group_id(0) * SLICE;
    const int x = get_global_id(1) * PIXELS;
    const int y = get_global_id(2) % OUTPUT_SIZE_Y;
    const int b = get_global_id(2) / OUTPUT_SIZE_Y;

    ACCUMULATOR_TYPE sums[PIXELS];
    for (int p = 0; p < PIXELS; p++)
        sums[p] = of + lane < OUTPUT_FEATURE_NUM ? bias[of + lane] : 0;

    for (int f = 0; f < INPUT0_FEATURE_NUM; f += SLICE) {
        for (int ky = 0; ky < FILTER_SIZE_Y; ky++) {
            const int row = y + ky - FILTER_SIZE_Y / 2;
            if (row < 0 || row >= INPUT0_SIZE_Y)
                continue;
            for (int kx = 0; kx < FILTER_SIZE_X; kx++) {
                // Each lane gets the 16 weights that lead from this slice of the input to its own feature.
                const uint tap = GET_FILTER_OS_IS_YX_ISV16_OSV16_INDEX(FILTER, of, f, ky, kx, SLICE);
                const float16 taps = convert_float16(
                    (UNIT_TYPE16)(UNIT_BLOCK_READ8(weights, tap), UNIT_BLOCK_READ8(weights, tap + 8 * SLICE)));

                for (int p = 0; p < PIXELS; p++) {
                    const int column = x + p + kx - FILTER_SIZE_X / 2;
                    if (column < 0 || column >= INPUT0_SIZE_X)
                        continue;
                    float value = UNIT_BLOCK_READ(input, INPUT0_GET_INDEX(b, f, row, column));
                    // A weight of zero would not silence a NaN in a spare lane.
                    value = f + lane < INPUT0_FEATURE_NUM ? value : 0;
                    for (int i = 0; i < SLICE; i++)
                        sums[p] = mad(intel_sub_group_shuffle(value, i), taps[i], sums[p]);
                }
            }
        }
    }

    for (int p = 0; p < PIXELS && x + p < OUTPUT_SIZE_X; p++)
        UNIT_BLOCK_WRITE(output, OUTPUT_GET_INDEX(b, of, y, x + p), TO_OUTPUT_TYPE(sums[p]));
}
