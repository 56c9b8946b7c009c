// Kernels on the types beyond clDNN's. With FAULTY, each has one fault.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define I get_global_id(0)

float from_bf16(ushort bits) { return as_float((uint)bits << 16); }

ushort to_bf16(float x) {
    const uint bits = as_uint(x);
    return (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

float from_f8(uchar bits, int fraction_bits, int bias) {
    const int one = 1 << fraction_bits, exponent = (bits & 127) >> fraction_bits;
    const float size = ldexp((float)(bits % one + (exponent ? one : 0)), max(exponent, 1) - bias - fraction_bits);
    return bits & 128 ? -size : size;
}

uchar to_f8(float x, int fraction_bits, int bias) {
    const int exponent = max(ilogb(x), 1 - bias);
    const int steps = rint(ldexp(fabs(x), fraction_bits - exponent));
    return signbit(x) << 7 | ((exponent + bias - 1) << fraction_bits) + steps;
}

kernel void bf16_cut_off(global const float *in, global ushort *out) {
    out[I] = FAULTY ? as_uint(in[I]) >> 16 : to_bf16(in[I]);
}

kernel void bf16_ties(global const ushort *a, global const ushort *b, global ushort *out) {
    const float sum = from_bf16(a[I]) + from_bf16(b[I]);
    out[I] = FAULTY ? (as_uint(sum) + 0x8000) >> 16 : to_bf16(sum);
}

kernel void bf16_silu(global const ushort *in, global ushort *out) {
    const float x = from_bf16(in[I]), y = x / (1 + exp(-x));
    out[I] = FAULTY ? as_uint(y) >> 16 : to_bf16(y);
}

// It rounds twice, as PyTorch's layers do. The fault is a mean over one term too many.
kernel void bf16_rms_norm(global const ushort *in, global const ushort *gain, global ushort *out, int n) {
    float squares = 0;
    for (int i = 0; i < n; i++) squares += from_bf16(in[I * n + i]) * from_bf16(in[I * n + i]);
    const float scale = rsqrt(squares / (n + FAULTY) + 1e-5f);
    for (int i = 0; i < n; i++) {
        const float normal = from_bf16(to_bf16(from_bf16(in[I * n + i]) * scale));
        out[I * n + i] = to_bf16(normal * from_bf16(gain[i]));
    }
}

kernel void bf16_accumulator(global const ushort *in, global ushort *out, int n) {
    float sum = 0;
    for (int i = 0; i < n; i++) {
        sum += from_bf16(in[I * n + i]);
        if (FAULTY) sum = from_bf16(to_bf16(sum));
    }
    out[I] = to_bf16(sum);
}

kernel void e4m3_subnormals(global const uchar *in, global float *out) {
    out[I] = FAULTY && !(in[I] & 0x78) ? 0 : from_f8(in[I], 3, 7);
}

kernel void e4m3_largest(global const uchar *in, global float *out) {
    out[I] = FAULTY && (in[I] & 0x78) == 0x78 ? INFINITY : from_f8(in[I], 3, 7);
}

kernel void e4m3_saturation(global const float *in, global uchar *out) {
    const float most = FAULTY ? 240 : 448;
    out[I] = to_f8(clamp(in[I], -most, most), 3, 7);
}

// The truth gives NaN where this saturates. Both are in use.
kernel void e4m3_product(global const uchar *a, global const uchar *b, global uchar *out) {
    out[I] = to_f8(clamp(from_f8(a[I], 3, 7) * from_f8(b[I], 3, 7 + FAULTY), -448.0f, 448.0f), 3, 7);
}

kernel void e5m2_cut_off(global const float *in, global uchar *out) {
    const float x = clamp(in[I], -57344.0f, 57344.0f);
    out[I] = to_f8(FAULTY ? as_float(as_uint(x) & 0xFFE00000) : x, 2, 15);
}

kernel void e5m2_dot(global const uchar *a, global const uchar *b, global float *out, int n) {
    float sum = 0;
    for (int i = FAULTY; i < n; i++) sum += from_f8(a[I * n + i], 2, 15) * from_f8(b[i], 2, 15);
    out[I] = sum;
}

kernel void i4_sign(global const uchar *in, global const float *scale, global float *out) {
    const int code = in[I / 2] >> I % 2 * 4 & 15;
    out[I] = (code > 7 + FAULTY ? code - 16 : code) * scale[I];
}

kernel void u4_order(global const uchar *in, global const float *scale, global float *out) {
    out[I] = ((int)(in[I / 2] >> (I + FAULTY) % 2 * 4 & 15) - 8) * scale[I];
}

uchar to_u4(float x) { return clamp(rint(x), 0.0f, 15.0f + FAULTY); }

kernel void u4_saturation(global const float *in, global uchar *out, int n) {
    out[I] = to_u4(in[2 * I]) & 15 | (2 * I + 1 < n ? to_u4(in[2 * I + 1]) << 4 : 0);
}

kernel void i4_negate(global const uchar *in, global uchar *out) {
    out[I] = FAULTY ? -in[I] : -in[I] & 15 | -(in[I] >> 4) << 4;
}

kernel void i16_saturation(global const short *a, global const short *b, global short *out) {
    out[I] = FAULTY ? a[I] + b[I] : add_sat(a[I], b[I]);
}

kernel void u16_sign(global const ushort *in, global float *out) {
    out[I] = FAULTY ? (short)in[I] : in[I];
}

kernel void u32_top_code(global const uint *in, global const float *scale, global float *out) {
    out[I] = (in[I] >> 28 & (FAULTY ? 7 : 15)) * scale[I];
}

kernel void u64_sign(global const ulong *a, global const ulong *b, global ulong *out) {
    out[I] = FAULTY ? max((long)a[I], (long)b[I]) : max(a[I], b[I]);
}

kernel void f64_constant(global const double *in, global double *out) {
    out[I] = exp(-in[I] * in[I] * (FAULTY ? 0.1f : 0.1));
}

kernel void f64_accumulator(global const double *in, global double *out, int n) {
    double sum = 0;
    for (int i = n - 1; i >= 0; i--) sum = FAULTY ? (float)(sum + in[I * n + i]) : sum + in[I * n + i];
    out[I] = sum;
}
