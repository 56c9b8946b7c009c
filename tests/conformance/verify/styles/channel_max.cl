__kernel void channel_max(__global const half *in, __global half *out)
{
    const int x = get_global_id(0), y = get_global_id(1), b = get_global_id(2);
    float best = FAULT == 2 ? 0.0f : -INFINITY;
    for (int f = 0; f < (FAULT == 1 ? (INPUT0_FEATURE_NUM + 31) / 32 * 32 : INPUT0_FEATURE_NUM); f++)
        best = fmax(best, vload_half(INPUT0_GET_INDEX(b, f, y, x), in));
    vstore_half(best, OUTPUT_GET_INDEX(b, 0, y, x), out);
}
