// One work-item per sample. Operands and results are rows of get_global_size(0) floats.

static float as_written(float a, float b, float c) { return a * b + c; }

#pragma OPENCL FP_CONTRACT OFF

static float through_half(float value) {
    ushort bits;
    vstore_half_rte(value, 0, (half*)&bits);
    return vload_half(0, (const half*)&bits);
}

__kernel void probe(__global const float* operands, __global float* results) {
    const size_t i = get_global_id(0), row = get_global_size(0);
    const float a = operands[i], b = operands[row + i], c = operands[2 * row + i];
    // Read again as volatile, or the compiler shares one product between the first two results.
    results[i] = as_written(((volatile __global const float*)operands)[i], b, c);
    results[row + i] = a * b + c;
    results[2 * row + i] = fma(a, b, c);
    results[3 * row + i] = a / b;
    results[4 * row + i] = sqrt(a);
    results[5 * row + i] = (a * 0x1p-70f) * (b * 0x1p-70f);
    results[6 * row + i] = through_half(a);
    results[7 * row + i] = through_half(a * 0x1p-20f);
}

// On AMD's Zen 4, PoCL 3.0 compiles for AVX2 but links built-ins made for AVX-512, and the two pass a float16
// differently. One that a built-in returns is wrong. One that it takes makes the compiler run away, so
// this kernel hands none over.
__kernel void wide_vectors(__global const float* operands, __global float16* results) {
    results[get_global_id(0)] = 2 * vload16(get_global_id(0), operands);
}
