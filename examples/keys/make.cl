kernel void scatter(global const float *in, global const int *places, global float *out) {
    int i = get_global_id(0);
    out[places[i]] = in[i];
}
