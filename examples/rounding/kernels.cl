__kernel void gelu(__global const float *input, __global float *output)
{
    const float x = input[get_global_id(0)];
    output[get_global_id(0)] = 0.5f * x * (1 + tanh(0.7978845608f * (x + 0.044715f * x * x * x)));
}

// The same, with a constant cut short.
__kernel void rough_gelu(__global const float *input, __global float *output)
{
    const float x = input[get_global_id(0)];
    output[get_global_id(0)] = 0.5f * x * (1 + tanh(0.7978845608f * (x + 0.0447f * x * x * x)));
}

// Right on paper, but it subtracts two large numbers that are nearly equal.
__kernel void variance(__global const float *input, __global float *output, int n)
{
    float sum = 0, squares = 0;
    for (int i = 0; i < n; i++) {
        sum += input[i];
        squares += input[i] * input[i];
    }
    output[0] = squares / n - (sum / n) * (sum / n);
}
