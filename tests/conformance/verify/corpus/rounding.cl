__kernel void rounding(__global const float *in, __global char *out)
{
    const float value = in[get_global_id(0)];
    out[get_global_id(0)] = FAULT == 1   ? convert_char_sat(value)
                            : FAULT == 2 ? (char)convert_int_sat_rte(value)
                                         : convert_char_sat_rte(value);
}
