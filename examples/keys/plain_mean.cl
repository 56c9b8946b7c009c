kernel void plain_mean(global const float *in, global float *out, int n) {
    int row = get_global_id(0);
    float total = 0;
    for (int i = 0; i < n; i++) total += in[row * n + i] / n;
    out[row] = total;
}
