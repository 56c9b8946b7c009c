// Each group of 256 items sums its elements as a tree in local memory.
kernel void k(global const float *in, global float *out) {
    local float sums[256];
    const int l = get_local_id(0);
    sums[l] = in[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int half_width = 128; half_width > 0; half_width /= 2) {
        if (l < half_width) sums[l] += sums[l + half_width];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (l == 0) out[get_group_id(0)] = sums[0];
}
