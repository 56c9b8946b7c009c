// Elements of the types that ops compute with; any_type.h converts between all types.
// The type is an ordinary value, so that it can be a parameter. TYPE_F32 and its like, and the macros that
// take a type apart, are generated from the table of types.
// "Bits" are an element's own bits, zero-extended. No half arithmetic is used: cl_khr_fp16 may be absent.

INLINE bool is_float(int type) { return ENCODING_OF(type) == ENCODING_FLOAT; }

INLINE int size_in_bits(int type) { return SIZE_BITS_OF(type); }

#ifdef POCL_DEVICE_ADDRESS_BITS
// In a kernel with barriers, PoCL 3.0 can give every work-item the last one's result of a vload_half from
// a private variable. So there the conversions are spelt out.
INLINE float half_to_float(ushort bits) {
    const uint shifted = (bits & 0x7FFFu) << 13;
    const uint normal = shifted + (shifted >= 0x0F800000u ? 0x70000000u : 0x38000000u);
    const uint magnitude = shifted < 0x00800000u ? as_uint((float)(bits & 0x3FF) * 0x1p-24f) : normal;
    return as_float(magnitude | (bits & 0x8000u) << 16);
}

INLINE ushort float_to_half(float value) {
    const uint magnitude = as_uint(value) & 0x7FFFFFFFu;
    // Adding 0.5 rounds to a multiple of 2^-24, the step of the subnormals.
    const uint subnormal = as_uint(as_float(magnitude) + 0.5f) - 0x3F000000u;
    const uint normal = min((magnitude - 0x38000000u + 0xFFFu + (magnitude >> 13 & 1)) >> 13, 0x7C00u);
    const uint bits = magnitude > 0x7F800000u ? 0x7E00u : magnitude < 0x38800000u ? subnormal : normal;
    return bits | (as_uint(value) >> 16 & 0x8000u);
}
#else
INLINE float half_to_float(ushort bits) { return vload_half(0, (const half*)&bits); }

INLINE ushort float_to_half(float value) {
    ushort bits;
    vstore_half_rte(value, 0, (half*)&bits);
    return bits;
}
#endif

INLINE ushort float_to_bfloat(float value) {
    const uint bits = as_uint(value);
    return (bits & 0x7FFFFFFFu) > 0x7F800000u ? bits >> 16 | 0x40 : (bits + 0x7FFFu + (bits >> 16 & 1)) >> 16;
}

// For the two floats of 16 bits, f16 and bf16.
INLINE float short_to_float(int type, ushort bits) {
    return type == TYPE_BF16 ? as_float((uint)bits << 16) : half_to_float(bits);
}

INLINE ushort float_to_short(int type, float value) {
    return type == TYPE_BF16 ? float_to_bfloat(value) : float_to_half(value);
}

// The nearest value of a float type. One f32 add, multiply, divide or sqrt of f16 or bf16 values, rounded
// like this, is the correctly rounded result.
INLINE float round_to(int type, float value) {
    return size_in_bits(type) == 16 ? short_to_float(type, float_to_short(type, value)) : value;
}

INLINE ulong load_bits(__global const uchar* buffer, int type, index_t offset) {
    switch (size_in_bits(type)) {
        case 1: return ((__global const uint*)buffer)[offset >> 5] >> (offset & 31) & 1;
        case 8: return buffer[offset];
        case 16: return ((__global const ushort*)buffer)[offset];
        case 32: return ((__global const uint*)buffer)[offset];
        default: return ((__global const ulong*)buffer)[offset];
    }
}

INLINE void store_bits(__global uchar* buffer, int type, index_t offset, ulong bits) {
    switch (size_in_bits(type)) {
        case 1: {
            // Other work-items own the other bits of the word, and some bits may be padding.
            volatile __global uint* word = (volatile __global uint*)buffer + (offset >> 5);
            const uint mask = 1u << (offset & 31);
            if (bits) atomic_or(word, mask);
            else atomic_and(word, ~mask);
            break;
        }
        case 8: buffer[offset] = (uchar)bits; break;
        case 16: ((__global ushort*)buffer)[offset] = (ushort)bits; break;
        case 32: ((__global uint*)buffer)[offset] = (uint)bits; break;
        default: ((__global ulong*)buffer)[offset] = bits;
    }
}

// For the integer types; a packed bit is -1 or +1.
INLINE long bits_to_long(int type, ulong bits) {
    switch (type) {
        case TYPE_BIN: return bits ? 1 : -1;
        case TYPE_I8: return as_char((uchar)bits);
        case TYPE_I32: return as_int((uint)bits);
        default: return as_long(bits);
    }
}

INLINE float bits_to_float(int type, ulong bits) {
    if (type == TYPE_F32) return as_float((uint)bits);
    if (is_float(type)) return short_to_float(type, (ushort)bits);
    return type == TYPE_I64 ? (float)as_long(bits) : (float)(int)bits_to_long(type, bits);
}

// An f32 that rounds to the same bf16 as the integer does: the bits that f32 drops stick to a lower one.
INLINE float sticky_float(long value) {
    const ulong size = value < 0 ? -(ulong)value : value, dropped = (1UL << max(40 - (int)clz(size), 0)) - 1;
    const float kept = (float)((size | ((size & dropped) + dropped)) & ~dropped);
    return value < 0 ? -kept : kept;
}

// Saturates.
INLINE ulong long_to_bits(int type, long value) {
    switch (type) {
        case TYPE_BIN: return value > 0;
        case TYPE_U8: return (uchar)clamp(value, 0L, 255L);
        case TYPE_I8: return (uchar)clamp(value, -128L, 127L);
        case TYPE_F16: return float_to_half((float)value);
        case TYPE_BF16: return float_to_bfloat(sticky_float(value));
        case TYPE_F32: return as_uint((float)value);
        case TYPE_I32: return (uint)clamp(value, (long)INT_MIN, (long)INT_MAX);
        default: return as_ulong(value);
    }
}

// To a float by nearest-even; to an integer toward zero and saturated, with NaN as 0.
INLINE ulong float_to_bits(int type, float value) {
    if (type == TYPE_F32) return as_uint(value);
    if (is_float(type)) return float_to_short(type, value);
    if (type == TYPE_BIN) return value > 0;
    if (value != value) return 0;
    if (type == TYPE_U8) return (uchar)(int)(value < 0 ? 0 : value > 255 ? 255 : value);
    if (type == TYPE_I8) return (uchar)(int)(value < -128 ? -128 : value > 127 ? 127 : value);
    return long_to_bits(type, value >= 0x1p63f ? LONG_MAX : value <= -0x1p63f ? LONG_MIN : (long)value);
}

// Within one type every bit is kept, the payload of a NaN too.
INLINE ulong convert_bits(int from, int to, ulong bits) {
    if (from == to) return bits;
    return is_float(from) ? float_to_bits(to, bits_to_float(from, bits))
                          : long_to_bits(to, bits_to_long(from, bits));
}

// Cheaper to compile than the general forms, for tensors of floats.
INLINE float load_real(__global const uchar* buffer, int type, index_t offset) {
    return type == TYPE_F32 ? ((__global const float*)buffer)[offset]
                            : short_to_float(type, ((__global const ushort*)buffer)[offset]);
}

INLINE void store_real(__global uchar* buffer, int type, index_t offset, float value) {
    if (type == TYPE_F32) ((__global float*)buffer)[offset] = value;
    else ((__global ushort*)buffer)[offset] = float_to_short(type, value);
}
