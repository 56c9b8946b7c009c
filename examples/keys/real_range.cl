kernel void root(global const float *in, global float *out) {
    int i = get_global_id(0);
    out[i] = in[i] * rsqrt(in[i]);
}
