kernel void scale(global const float *in, global float *out, float factor, int shift) {
    int i = get_global_id(0);
    out[i] = in[i] * factor + shift;
}
