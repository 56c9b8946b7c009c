// Four floats of any type in one access.

#include "clref.h"

// The aligned run of four floats that has this number.
INLINE float4 load_real4(__global const uchar* buffer, int type, index_t number) {
    if (type == TYPE_F32) return ((__global const float4*)buffer)[number];
    const ushort4 bits = ((__global const ushort4*)buffer)[number];
    if (type == TYPE_BF16) return as_float4(convert_uint4(bits) << 16);
    return (float4)(half_to_float(bits.x), half_to_float(bits.y), half_to_float(bits.z), half_to_float(bits.w));
}

INLINE void store_real4(__global uchar* buffer, int type, index_t number, const float* four) {
    if (type == TYPE_F32) ((__global float4*)buffer)[number] = (float4)(four[0], four[1], four[2], four[3]);
    else ((__global ushort4*)buffer)[number] = (ushort4)(float_to_short(type, four[0]), float_to_short(type, four[1]),
                                                         float_to_short(type, four[2]), float_to_short(type, four[3]));
}
