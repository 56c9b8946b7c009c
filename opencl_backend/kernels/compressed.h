// Compressed weights. A weight is (code - zero point) * scale, with each step in f32, rounded to the input's type.

#include "any_type.h"
#include "weighted.h"

INLINE float load_code(__global const uchar* buffer, int type, index_t offset) {
    const int bits = load_any(buffer, type, offset);
    const int sign = ENCODING_OF(type) == ENCODING_SIGNED ? 1 << (size_in_bits(type) - 1) : 0;
    return is_float(type) ? bits_to_float(type, (uint)bits) : (bits ^ sign) - sign;
}

INLINE float zero_point_of(__global const uchar* zero_points, index_t output, index_t group, PARAMS) {
    if (!PRESENT(WEIGHTS_ZERO_POINT)) return 0;
    const index_t own = COUNT(WEIGHTS_ZERO_POINT) > 1;
    return load_code(zero_points, TYPE(WEIGHTS_ZERO_POINT), AT4(WEIGHTS_ZERO_POINT, own * output, own * group, 0, 0));
}
