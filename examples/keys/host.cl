kernel void scale(global const float *in, global float *out, int n, float factor) {
    int i = get_global_id(0);
#ifdef SCALAR
    out[i] = factor * in[i];
#else
    vstore4(factor * vload4(i, in), i, out);
#endif
}
