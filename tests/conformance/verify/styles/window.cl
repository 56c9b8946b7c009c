__kernel void window(__global const float *in, __global float *out)
{
    const int features = OUTPUT_FEATURE_NUM;
    const int x = get_global_id(0), y = get_global_id(1), f = get_global_id(2) % features, b = get_global_id(2) / features;
    const int corner = FAULT == 1 ? 0 : INPUT0_OFFSET - INPUT0_Y_PITCH - 1;
    const int first = corner + b * INPUT0_BATCH_PITCH + f * INPUT0_FEATURE_PITCH + y * INPUT0_Y_PITCH + x;
    float sum = 0;
    for (int tap = 0; tap < 9; tap++)
        sum += in[first + tap / 3 * INPUT0_Y_PITCH + tap % 3];
    out[OUTPUT_GET_INDEX(b, f, y, x) + (FAULT == 2)] = sum;
}
