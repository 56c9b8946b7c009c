// A matrix in ggml's q4_0 times a vector. One work-item makes one row's sum.
typedef struct { ushort scale; uchar codes[16]; } block;

kernel void times(global const block *w, global const float *x, global float *out, int blocks) {
    float total = 0;
    for (int b = 0; b < blocks; b++) {
        global const block *at = w + get_global_id(0) * blocks + b;
        float sum = 0;
        for (int i = 0; i < 16; i++) {
            sum += ((at->codes[i] & 15) - 8) * x[32 * b + i];
            sum += ((at->codes[i] >> 4 & HIGH_MASK) - 8) * x[32 * b + 16 + i];
        }
        total += sum * vload_half(0, (global const half *)&at->scale);
    }
    out[get_global_id(0)] = total;
}
