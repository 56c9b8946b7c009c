#if FAULT == 2
typedef uchar byte;
#else
typedef char byte;
#endif

__kernel void add_bytes(__global const byte *a, __global const byte *b, __global char *out)
{
    const size_t i = get_global_id(0);
    out[i] = FAULT == 1 ? (char)(a[i] + b[i]) : convert_char_sat(a[i] + b[i]);
}
