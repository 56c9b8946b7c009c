static size_t at(int b, int f, int y, int x)
{
    const int blocks = FAULT == 3 ? FEATURES / 16 : (FEATURES + 15) / 16;
    const int plane = FAULT == 1 ? f / 16 * BATCH + b : b * blocks + f / 16;
    return FAULT == 2 ? ((b * FEATURES + f) * ROWS + y) * COLUMNS + x : ((plane * ROWS + y) * COLUMNS + x) * 16 + f % 16;
}

__kernel void by_hand(__global const INPUT0_TYPE *in, __global OUTPUT_TYPE *out)
{
    const int x = get_global_id(0), y = get_global_id(1), f = get_global_id(2) % FEATURES, b = get_global_id(2) / FEATURES;
    out[OUTPUT_GET_INDEX(b, f, y, x)] = in[at(b, f, y, x)];
}
