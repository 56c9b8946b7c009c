kernel void look_up(global const float *table, global const int *pick, global float *out, int rows) {
    int i = get_global_id(0);
    out[i] = table[pick[i]];
}
