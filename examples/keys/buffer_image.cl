kernel void twice(read_only image1d_buffer_t in, global float4 *out) {
    int i = get_global_id(0);
    out[i] = 2 * read_imagef(in, i);
}
