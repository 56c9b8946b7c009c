// Kernels that round, each with one small fault. Tensors are rows of X values.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define GROUP 32

// Fault: the sum of an item whose maximum lies 8 below the row's is dropped as negligible.
__kernel void log_sum_exp(__global const float *in, __global float *out, int n)
{
    const int lid = get_local_id(0), row = get_group_id(0);
    float top = -FLT_MAX, sum = 0;
    for (int i = lid; i < n; i += GROUP)
        top = fmax(top, in[row * n + i]);
    for (int i = lid; i < n; i += GROUP)
        sum += exp(in[row * n + i] - top);
    const float all = work_group_reduce_max(top);
    sum = work_group_reduce_add(top > all - 8 ? sum * exp(top - all) : 0);
    if (lid == 0)
        out[row] = all + log(sum);
}

// Fault: the partial sums pass through local memory as half.
__kernel void staged_mean(__global const float *in, __global float *out, int n)
{
    __local half parts[GROUP];
    const int lid = get_local_id(0), row = get_group_id(0);
    float sum = 0;
    for (int i = lid; i < n; i += GROUP)
        sum += in[row * n + i];
    parts[lid] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lid == 0) {
        sum = 0;
        for (int i = 0; i < GROUP; i++)
            sum += parts[i];
        out[row] = sum / n;
    }
}

// Fault: epsilon is added to the sum of squares, and not to their mean.
__kernel void half_instance_norm(__global const half *in, __global half *out, int n)
{
    const int lid = get_local_id(0), row = get_group_id(0) * n;
    float sum = 0, squares = 0;
    for (int i = lid; i < n; i += GROUP)
        sum += in[row + i];
    const float mean = work_group_reduce_add(sum) / n;
    for (int i = lid; i < n; i += GROUP)
        squares += pown(in[row + i] - mean, 2);
    const float scale = rsqrt((work_group_reduce_add(squares) + 1e-5f) / n);
    for (int i = lid; i < n; i += GROUP)
        out[row + i] = (in[row + i] - mean) * scale;
}

// Fault: 1e-12 is added to the sum of squares, where it should be a floor under the norm.
__kernel void unit_rows(__global const float *in, __global float *out, int n)
{
    const int row = get_global_id(0) * n;
    float squares = 0;
    for (int i = 0; i < n; i++)
        squares = fma(in[row + i], in[row + i], squares);
    const float scale = rsqrt(squares + 1e-12f);
    for (int i = 0; i < n; i++)
        out[row + i] = in[row + i] * scale;
}

// Fault: alpha is cut short after five digits.
__kernel void selu(__global const float *in, __global float *out)
{
    const float x = in[get_global_id(0)];
    out[get_global_id(0)] = 1.05070098f * (x > 0 ? x : 1.6733f * expm1(x));
}

// Fault: the shortcut for large values starts at 10, where float still tells the difference.
__kernel void softplus(__global const float *in, __global float *out)
{
    const float x = in[get_global_id(0)];
    out[get_global_id(0)] = x > 10 ? x : log1p(exp(x));
}

// Fault: the slope is 0.166 for a sixth.
__kernel void half_hard_swish(__global const half *in, __global half *out)
{
    const half x = in[get_global_id(0)];
    out[get_global_id(0)] = x * clamp(x * 0.166h + 0.5h, 0.0h, 1.0h);
}

// Fault: the zero point is odd, so adding it before the rounding sends ties the other way.
__kernel void affine_quantise(__global const float *in, __global uchar *out)
{
    out[get_global_id(0)] = convert_uchar_sat_rte(in[get_global_id(0)] * 2.0f + 127);
}

// Fault: the difference from the zero point wraps around in a char.
__kernel void half_dequantise(__global const char *in, __global const half *scales, __global half *out)
{
    const int i = get_global_id(1) * get_global_size(0) + get_global_id(0);
    const char centred = in[i] - 3;
    out[i] = centred * scales[get_global_id(1)];
}

// Fault: the result is narrowed towards zero.
__kernel void half_blend(__global const half *a, __global const half *b, __global half *out)
{
    const int i = get_global_id(0);
    vstore_half_rtz(mix(vload_half(i, a), vload_half(i, b), 0.3f), i, out);
}
