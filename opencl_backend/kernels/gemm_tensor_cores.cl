// gemm of two f16 or two bf16 tensors in any layouts, on tensor cores. input0 is the left matrix.

#define OPERANDS IN left, IN right, IN addend
#include "gemm.h"
#include "tensor_product.h"

INLINE index_t original_offset(int side, index_t layer, index_t line, index_t k, bool* exists, PARAMS) {
    return side == LEFT ? input0_offset(layer, line, k, params) : input1_offset(layer, line, k, params);
}

INLINE index_t factor_offset(int side, index_t layer, index_t line, index_t k, bool* exists, PARAMS) {
    return MODE(side) == PACKED ? packed_offset(side, layer, line, k, params) : original_offset(side, layer, line, k, exists, params);
}

INLINE index_t output_offset(index_t layer, index_t m, index_t n, PARAMS) { return result_offset(layer, m, n, params); }

INLINE float finish_sum(float sum, __global const uchar* addend, index_t layer, index_t m, index_t n, PARAMS) {
    return scale_and_add(sum, addend, layer, m, n, params);
}
