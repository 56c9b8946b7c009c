// Copies a tensor. The fault is an index of 32 bits.
__kernel void index_overflow(__global const float *in, __global float *out)
{
#if FAULT
    const int i = get_global_id(1) * INPUT0_SIZE_X + get_global_id(0);
#else
    const size_t i = get_global_id(1) * INPUT0_SIZE_X + get_global_id(0);
#endif
    out[i] = in[i];
}
