// Kernels that round, and are right. Tensors are rows of X values.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define GROUP 32

// One pass: each item keeps a running maximum, and rescales its sum when that grows.
__kernel void online_log_softmax(__global const float *in, __global float *out, int n)
{
    __local float tops[GROUP], sums[GROUP];
    const int lid = get_local_id(0), row = get_group_id(0) * n;
    float top = -FLT_MAX, sum = 0;
    for (int i = lid; i < n; i += GROUP) {
        const float next = fmax(top, in[row + i]);
        sum = sum * exp(top - next) + exp(in[row + i] - next);
        top = next;
    }
    tops[lid] = top;
    sums[lid] = sum;
    for (int step = GROUP / 2; step; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lid < step) {
            const float next = fmax(tops[lid], tops[lid + step]);
            sums[lid] = sums[lid] * exp(tops[lid] - next) + sums[lid + step] * exp(tops[lid + step] - next);
            tops[lid] = next;
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = lid; i < n; i += GROUP)
        out[row + i] = in[row + i] - tops[0] - log(sums[0]);
}

// The norm is kept as scale * sqrt(squares), so that no square overflows.
__kernel void scaled_norm(__global const float *in, __global float *out, int n)
{
    const int row = get_global_id(0);
    float scale = 0, squares = 1;
    for (int i = 0; i < n; i++) {
        const float size = fabs(in[row * n + i]);
        if (size > scale) {
            squares = 1 + squares * (scale / size) * (scale / size);
            scale = size;
        } else if (size > 0) {
            squares += (size / scale) * (size / scale);
        }
    }
    out[row] = scale * sqrt(squares);
}

__attribute__((intel_reqd_sub_group_size(16)))
__kernel void cosine_similarity(__global const float *a, __global const float *b, __global float *out, int n)
{
    const int row = get_group_id(0);
    float3 sums = 0;
    for (int i = get_sub_group_local_id(); i < n; i += 16) {
        const float x = a[row * n + i], y = b[row * n + i];
        sums = mad((float3)(x, x, y), (float3)(y, x, y), sums);
    }
    const float ab = sub_group_reduce_add(sums.x), aa = sub_group_reduce_add(sums.y);
    const float bb = sub_group_reduce_add(sums.z);
    if (get_sub_group_local_id() == 0)
        out[row] = ab / fmax(sqrt(aa) * sqrt(bb), 1e-8f);
}

// The weight is applied in half, after the normalised value has been narrowed.
__kernel void residual_rms_norm(__global const half *in, __global const half *skip, __global const half *weight,
                                __global half *out, int n)
{
    const int lid = get_local_id(0), row = get_group_id(0) * n;
    float squares = 0;
    for (int i = lid; i < n; i += GROUP) {
        const float value = (float)in[row + i] + (float)skip[row + i];
        squares += value * value;
    }
    const float scale = rsqrt(work_group_reduce_add(squares) / n + 1e-5f);
    for (int i = lid; i < n; i += GROUP)
        out[row + i] = (half)(((float)in[row + i] + (float)skip[row + i]) * scale) * weight[i];
}

// tanh(log(1 + e)) is a ratio of two polynomials in e.
__kernel void rational_mish(__global const float *in, __global float *out)
{
    const float x = in[get_global_id(0)], e = exp(x), n = e * (e + 2);
    out[get_global_id(0)] = x > 20 ? x : x * n / (n + 2);
}

__kernel void half_swiglu(__global const half *gate, __global const half *up, __global half *out)
{
    const int i = get_global_id(0);
    out[i] = gate[i] / (1.0h + exp(-gate[i])) * up[i];
}

// The truth divides by a step, where this multiplies by the step's reciprocal.
__kernel void row_quantise(__global const float *in, __global char *out, int n)
{
    const int lid = get_local_id(0), row = get_group_id(0) * n;
    float top = 0;
    for (int i = lid; i < n; i += GROUP)
        top = fmax(top, fabs(in[row + i]));
    const float step = work_group_reduce_max(top) / 127, inverse = step > 0 ? 1 / step : 0;
    for (int i = lid; i < n; i += GROUP)
        out[row + i] = convert_char_sat_rte(in[row + i] * inverse);
}

// 256 levels between -1.5 and 2.5, with the two affine maps folded into constants.
__kernel void fake_quantise(__global const float *in, __global float *out)
{
    const float x = clamp(in[get_global_id(0)], -1.5f, 2.5f);
    out[get_global_id(0)] = mad(rint(mad(x, 63.75f, 95.625f)), 4.0f / 255, -1.5f);
}

// Rotates each pair of a row by an angle that grows with the row.
__kernel void rotary(__global const float2 *in, __global float2 *out, int pairs)
{
    const int pair = get_global_id(0), row = get_global_id(1);
    float c, s = sincos(row * exp2(-log2(10000.0f) * pair / pairs), &c);
    const float2 v = in[row * pairs + pair];
    out[row * pairs + pair] = (float2)(v.x * c - v.y * s, v.x * s + v.y * c);
}

// Products in half, four at a time, and their sum in float.
__kernel void half_gemv(__global const half *matrix, __global const half *vector, __global half *out, int n)
{
    const int row = get_global_id(0);
    float4 sums = 0;
    int i = 0;
    for (; i + 4 <= n; i += 4)
        sums += convert_float4(vload4(0, matrix + row * n + i) * vload4(0, vector + i));
    for (; i < n; i++)
        sums.x += matrix[row * n + i] * vector[i];
    out[row] = dot(sums, (float4)1);
}
