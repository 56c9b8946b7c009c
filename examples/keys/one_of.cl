kernel void twice(global const float *in, global float *out, int n) {
    int first = get_global_id(0) * WIDTH;
    for (int i = first; i < min(first + WIDTH, n); i++) out[i] = 2 * in[i];
}
