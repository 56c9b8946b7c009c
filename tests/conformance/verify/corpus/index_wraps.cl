#if FAULT
typedef int index_t;
#else
typedef size_t index_t;
#endif

__kernel void index_wraps(__global const float *in, __global float *out)
{
    const index_t i = get_global_id(1) * INPUT0_SIZE_X + get_global_id(0);
    out[i] = in[i] + 1.0f;
}
