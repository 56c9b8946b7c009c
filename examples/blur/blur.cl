// Adds each value's right neighbour to it. The last value has none.
__kernel void blur(__global const float *input, __global float *output, int n)
{
    const int x = get_global_id(0);
    const float right = input[x + 1];
    output[x] = input[x] + (x + 1 < n ? right : 0);
}
