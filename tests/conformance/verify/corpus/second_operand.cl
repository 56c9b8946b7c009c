#include "common.h"

__kernel void second_operand(__global const float *in, __global const float *other, __global float *out)
{
    PLACE;
    out[OUT] = in[IN] + other[FAULT ? IN : INPUT1_GET_INDEX(b, f, y, x)];
}
