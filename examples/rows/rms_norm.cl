// Divides each row by its root mean square, and multiplies it by a row of gains.
// In the style of ggml: a tensor is a buffer and an offset in bytes, ne are its extents, and nb are its strides
// in bytes. Axis 0 is the fastest. One work-group takes one row, and `partial` holds a float for each sub-group.
kernel void rms_norm(global char* src0, ulong offset0, global char* src1, ulong offset1, global char* dst, ulong offsetd,
                     int ne00, ulong nb01, ulong nb02, ulong nb03, ulong nb1, ulong nb2, ulong nb3,
                     float eps, local float* partial) {
    const int i1 = get_group_id(0), i2 = get_group_id(1), i3 = get_group_id(2);
    global const float* row = (global const float*)(src0 + offset0 + i1 * nb01 + i2 * nb02 + i3 * nb03);
    global const float* gains = (global const float*)(src1 + offset1);
    global float* result = (global float*)(dst + offsetd + i1 * nb1 + i2 * nb2 + i3 * nb3);

    float squares = 0.0f;
    for (int i0 = get_local_id(0); i0 < ne00; i0 += get_local_size(0))
        squares += row[i0] * row[i0];
    squares = sub_group_reduce_add(squares);
    if (get_sub_group_local_id() == 0)
        partial[get_sub_group_id()] = squares;
    barrier(CLK_LOCAL_MEM_FENCE);

    float total = 0.0f;
    for (uint i = 0; i < get_num_sub_groups(); i++)
        total += partial[i];
    const float scale = rsqrt(total / ne00 + eps);
    for (int i0 = get_local_id(0); i0 < ne00; i0 += get_local_size(0))
        result[i0] = row[i0] * scale * gains[i0];
}
