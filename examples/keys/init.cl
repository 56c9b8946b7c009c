kernel void count(global const int *in, global int *bins) {
    atomic_inc(bins + in[get_global_id(0)]);
}
