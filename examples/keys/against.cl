kernel void mean(global const float *in, global float *out, int n) {
    int row = get_global_id(0);
    float even = 0, odd = 0;
    for (int i = 0; i < n; i += 2) even += in[i * INPUT0_BATCH_NUM + row];
    for (int i = 1; i < n; i += 2) odd += in[i * INPUT0_BATCH_NUM + row];
    out[row] = (even + odd) / n;
}
