// One kernel for each way in which sound devices differ.

// The host gives the two places, so that no compiler can see that they lie outside the buffer.
__kernel void overrun(__global int* buffer, int before, int past) {
    buffer[before] = 1;
    buffer[past] = 1;
}

__kernel void group_sizes(__global int* sizes) { sizes[get_global_id(0)] = get_local_size(0); }

#ifdef LOCAL_WORDS
__kernel void reverse_in_local(__global int* words) {
    __local int held[LOCAL_WORDS];
    for (int i = get_local_id(0); i < LOCAL_WORDS; i += get_local_size(0)) held[i] = words[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = get_local_id(0); i < LOCAL_WORDS; i += get_local_size(0)) words[i] = held[LOCAL_WORDS - 1 - i];
}
#endif

#ifdef SUB_GROUPS
// Launched as one work-group. Each item stores its place among the sub-groups at its linear local id.
__attribute__((intel_reqd_sub_group_size(16)))
__kernel void sub_group_places(__global int* places) {
    const size_t row = get_local_id(2) * get_local_size(1) + get_local_id(1);
    places[row * get_local_size(0) + get_local_id(0)] = get_sub_group_id() * 16 + get_sub_group_local_id();
}

// Each item stores how many items its sub-group has, or -1 if a count and the device disagree on that.
__attribute__((intel_reqd_sub_group_size(16)))
__kernel void sub_group_counts(__global int* counts) {
    const int counted = sub_group_reduce_add(1);
    counts[get_global_id(0)] = counted == get_sub_group_size() ? counted : -1;
}
#endif
