kernel void halve(global const float *in, global float *out, int HALF) {
    int i = get_global_id(0);
    if (i < HALF) out[i] = in[2 * i];
}
