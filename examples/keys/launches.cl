kernel void partial(global const float *in, global float *parts, int n) {
    float total = 0;
    for (int i = get_global_id(0); i < n; i += 8) total += in[i];
    parts[get_global_id(0)] = total;
}
kernel void finish(global const float *parts, global float *out) {
    float total = 0;
    for (int i = 0; i < 8; i++) total += parts[i];
    out[0] = total;
}
