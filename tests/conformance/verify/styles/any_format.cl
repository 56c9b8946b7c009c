__kernel void any_format(__global const INPUT0_TYPE *in, __global OUTPUT_TYPE *out)
{
    const int i = get_global_id(0), x = i % OUTPUT_SIZE_X, y = i / OUTPUT_SIZE_X % OUTPUT_SIZE_Y;
    const int f = i / OUTPUT_SIZE_X / OUTPUT_SIZE_Y % OUTPUT_FEATURE_NUM, b = i / OUTPUT_SIZE_X / OUTPUT_SIZE_Y / OUTPUT_FEATURE_NUM;
    if (FAULT == 1 || i < OUTPUT_LENGTH)
        out[FAULT == 2 ? i : OUTPUT_GET_INDEX(b, f, y, x)] = TO_OUTPUT_TYPE_SAT(in[INPUT0_GET_INDEX(b, f, y, x)]);
}
