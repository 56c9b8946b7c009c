// A depthwise convolution with strides and padding. Each work-item computes one texel.
// In the style of MNN: a texel has four channels, its column is slice * width + x, and its row is batch * height + y.
// The filter has a column for each tap and a row for each slice. Pairs have the height first.
constant sampler_t SAMPLER = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;

kernel void depthwise(int global_size_dim0, int global_size_dim1,
                      read_only image2d_t input, read_only image2d_t filter, write_only image2d_t output,
                      int2 input_shape, int2 output_shape, int2 filter_shape, int2 stride, int2 padding) {
    const int column = get_global_id(0), row = get_global_id(1);
    if (column >= global_size_dim0 || row >= global_size_dim1) return;
    const int slice = column / output_shape.y, left = column % output_shape.y * stride.y - padding.y;
    const int batch = row / output_shape.x, top = row % output_shape.x * stride.x - padding.x;

    float4 sum = 0.0f;
    for (int ky = 0; ky < filter_shape.x; ky++) {
        for (int kx = 0; kx < filter_shape.y; kx++) {
            // Beside a slice lies the next one. The coordinate -1 is outside the image, where the sampler gives zeros.
            const int y = top + ky, x = left + kx;
            const int source_row = y >= 0 && y < input_shape.x ? batch * input_shape.x + y : -1;
            const int source_column = x >= 0 && x < input_shape.y ? slice * input_shape.y + x : -1;
            const float4 value = read_imagef(input, SAMPLER, (int2)(source_column, source_row));
            sum += value * read_imagef(filter, SAMPLER, (int2)(ky * filter_shape.y + kx, slice));
        }
    }
    write_imagef(output, (int2)(column, row), sum);
}
