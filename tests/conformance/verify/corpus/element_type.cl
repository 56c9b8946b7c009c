#if FAULT
__kernel void element_type(__global const float *in, __global float *out)
{
    out[get_global_id(0)] = in[get_global_id(0)] + 1.0f;
}
#else
__kernel void element_type(__global const half *in, __global half *out)
{
    vstore_half(vload_half(get_global_id(0), in) + 1.0f, get_global_id(0), out);
}
#endif
