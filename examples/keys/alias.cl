kernel void accumulate(global const float *in, global float *sums) {
    int i = get_global_id(0);
    sums[i] += in[i];
}
