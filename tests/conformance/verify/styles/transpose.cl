#pragma OPENCL FP_CONTRACT OFF
#define TILE 4

__kernel __attribute__((reqd_work_group_size(TILE, TILE, 1))) void transpose(__global const int *in, __global int *out)
{
    __local int tile[TILE][TILE + 1];
    const int i = get_local_id(0), j = get_local_id(1), x0 = get_group_id(0) * TILE, y0 = get_group_id(1) * TILE;
    const int plane = get_global_id(2) * INPUT0_SIZE_Y * INPUT0_SIZE_X;
    if (x0 + i < INPUT0_SIZE_X && y0 + j < INPUT0_SIZE_Y)
        tile[j][i] = in[plane + (y0 + j) * INPUT0_SIZE_X + x0 + i];
#if FAULT != 1
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    if (x0 + j < INPUT0_SIZE_X && y0 + i < INPUT0_SIZE_Y)
        out[plane + (x0 + j) * (FAULT == 2 ? INPUT0_SIZE_X : INPUT0_SIZE_Y) + y0 + i] = tile[i][j];
}
