kernel void best(global const float *in, global float *value, global int *where, int n) {
    int row = get_global_id(0), at = 0;
    for (int i = 1; i < n; i++)
        if (in[row * n + i] > in[row * n + at]) at = i;
    value[row] = in[row * n + at];
    where[row * OUTPUT1_BATCH_PITCH] = at;
}
