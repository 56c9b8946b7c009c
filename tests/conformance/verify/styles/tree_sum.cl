__kernel void tree_sum(__global const float *in, __global float *out, __local float *part, int features)
{
    const int lane = get_local_id(0), pixel = get_global_id(1), b = get_global_id(2);
    const int y = pixel / INPUT0_SIZE_X, x = pixel % INPUT0_SIZE_X;
    float sum = 0;
    for (int f = lane; f < (FAULT == 1 ? features / 16 * 16 : FAULT == 2 ? (features + 15) / 16 * 16 : features); f += 16)
        sum += in[INPUT0_GET_INDEX(b, f, y, x)];
    part[lane] = sum;
    for (int step = 8; step; step /= 2) {
#if FAULT != 3
        barrier(CLK_LOCAL_MEM_FENCE);
#endif
        if (lane < step)
            part[lane] += part[lane + step];
    }
    if (lane == 0)
        out[OUTPUT_GET_INDEX(b, 0, y, x)] = part[0] + (FAULT == 4 ? out[OUTPUT_GET_INDEX(b, 0, y, x)] : 0);
}
