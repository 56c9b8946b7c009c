// From bfyx with 400 features of 256 pixels to blocks of 16 features. One item for each element.
kernel void k(global const float *in, global float *out) {
    const uint i = get_global_id(0), feature = i / 256, pixel = i % 256;
    out[(feature / 16 * 256 + pixel) * 16 + feature % 16] = in[i];
}
