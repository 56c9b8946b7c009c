KERNEL(convolve)(const __global float *input, __global float *output, const __global float *weights, const __global float *bias)
{
    const int x = get_global_id(0), y = get_global_id(1);
    const int o = get_global_id(2) % FILTER_OFM_NUM, b = get_global_id(2) / FILTER_OFM_NUM;
    ACCUMULATOR_TYPE sum = 0;
    for (int i = 0; i < (FAULT == 3 ? FILTER_IFM_NUM / 4 * 4 : FILTER_IFM_NUM); i++)
        for (int ky = 0; ky < FILTER_SIZE_Y; ky++)
            for (int kx = 0; kx < FILTER_SIZE_X; kx++) {
                const int row = y * STRIDE_SIZE_Y + ky - PADDING_SIZE_Y, column = x * STRIDE_SIZE_X + kx - PADDING_SIZE_X;
                const int tap = FAULT == 1   ? FILTER_GET_INDEX(o, i, kx, ky)
                                : FAULT == 2 ? ((o * FILTER_IFM_NUM + i) * 3 + ky) * 3 + kx
                                             : FILTER_GET_INDEX(o, i, ky, kx);
                if (row >= 0 && row < INPUT0_SIZE_Y && column >= 0 && column < INPUT0_SIZE_X)
                    sum += input[INPUT0_GET_INDEX(b, i, row, column)] * weights[tap];
            }
    output[OUTPUT_GET_INDEX(b, o, y, x)] = ACTIVATION(sum + bias[o], ACTIVATION_PARAMS);
}
