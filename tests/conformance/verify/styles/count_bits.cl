__kernel void count_bits(__global const uint *in, __global int *out)
{
    const int x = get_global_id(0), y = get_global_id(1), b = get_global_id(2);
    int count = 0;
    for (int f = 0; f < INPUT0_FEATURE_NUM; f += 32) {
        const int left = INPUT0_FEATURE_NUM - f;
        const uint mask = left >= 32 || FAULT == 1 ? ~0u : FAULT == 2 ? ~0u << (32 - left) : (1u << left) - 1;
        count += popcount(in[INPUT0_GET_INDEX(b, f, y, x) / 32] & mask);
    }
    out[OUTPUT_GET_INDEX(b, 0, y, x)] = count;
}
