kernel void flip(global const float *in, global float *out, int2 size, float3 one) {
    int x = get_global_id(0), y = get_global_id(1);
    out[x * size.y + y] = in[y * size.x + x] * (one.z + one.y) * one.x;
}
