// Two features of 64 x 64 to 25, with 3 x 3 filters and zeros around. One item for each output.
kernel void k(global const float *in, global const float *weights, global float *out) {
    const uint i = get_global_id(0);
    const int x = i % 64, y = i / 64 % 64, filter = i / (64 * 64);
    float sum = 0;
    for (int f = 0; f < 2; f++)
        for (int row = 0; row < 3; row++)
            for (int column = 0; column < 3; column++) {
                const int from_y = y + row - 1, from_x = x + column - 1;
                if (from_y < 0 || from_y >= 64 || from_x < 0 || from_x >= 64) continue;
                const float weight = weights[((filter * 2 + f) * 3 + row) * 3 + column];
                sum += in[(f * 64 + from_y) * 64 + from_x] * weight;
            }
    out[i] = sum;
}
