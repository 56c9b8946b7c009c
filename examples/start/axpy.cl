kernel void axpy(global const float* x, global const float* y, global float* sum, float alpha, int n) {
    const int i = get_global_id(0);
    if (i < n) sum[i] = alpha * x[i] + y[i];
}
