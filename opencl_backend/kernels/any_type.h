// Elements of any type, and conversion between any two. It uses integers only, so f64 needs no extension.

#include "clref.h"

INLINE ulong load_any(__global const uchar* buffer, int type, index_t offset) {
    if (size_in_bits(type) == 4) return buffer[offset >> 1] >> 4 * (offset & 1) & 15;
    return load_bits(buffer, type, offset);
}

// Two 4-bit elements share a byte, and work-items must not. So a kernel that stores them is launched twice,
// with NIBBLE as 0 for the even offsets and as 1 for the odd ones.
INLINE void store_any(__global uchar* buffer, int type, index_t offset, ulong bits, int nibble) {
    if (size_in_bits(type) != 4) store_bits(buffer, type, offset, bits);
    else if ((offset & 1) == nibble) buffer[offset >> 1] = (buffer[offset >> 1] & 0xF0 >> 4 * nibble) | bits << 4 * nibble;
}

#define LOAD_ANY(T, buffer, offset) load_any(buffer, TYPE(T), offset)
#define STORE_ANY(T, buffer, offset, bits) store_any(buffer, TYPE(T), offset, bits, NIBBLE)

// A value of any type, exactly: size * 2^exponent, with a sign. An infinity is a value too large for all types.
typedef struct { ulong size; int exponent; bool is_negative, is_nan; } number_t;

INLINE ulong low_ones(int count) { return count ? ~0UL >> (64 - count) : 0; }

// The exponent of a float type's smallest step.
INLINE int least_exponent(int type) {
    const int fraction_bits = FRACTION_BITS_OF(type);
    return 2 - (1 << (size_in_bits(type) - 2 - fraction_bits)) - fraction_bits;
}

// The lowest bits of a float type that are no finite number: its infinity or, if it has none, its NaN.
INLINE ulong first_not_finite(int type) {
    return low_ones(size_in_bits(type) - 1) - (HAS_INFINITY(type) ? low_ones(FRACTION_BITS_OF(type)) : 0);
}

INLINE number_t decoded(int type, ulong bits) {
    const int width = size_in_bits(type), encoding = ENCODING_OF(type);
    const bool top_bit = bits >> (width - 1);
    number_t number = {bits, 0, top_bit && encoding != ENCODING_UNSIGNED, false};
    if (encoding == ENCODING_SIGN) {
        number.size = 1;
        number.is_negative = !top_bit;
    } else if (encoding == ENCODING_FLOAT) {
        const int fraction_bits = FRACTION_BITS_OF(type);
        const ulong magnitude = bits & low_ones(width - 1);
        const int above_subnormal = max((int)(magnitude >> fraction_bits) - 1, 0);
        number.size = magnitude - ((ulong)above_subnormal << fraction_bits);
        number.exponent = magnitude < first_not_finite(type) ? least_exponent(type) + above_subnormal : 1024;
        number.is_nan = magnitude >= first_not_finite(type) + HAS_INFINITY(type);
    } else if (number.is_negative) {
        number.size = -bits & low_ones(width);
    }
    return number;
}

// size / 2^shift, to the nearest integer and ties to even. The shift is 1 or more.
INLINE ulong nearest_even(ulong size, int shift) {
    if (shift > 64) return 0;
    const ulong halves = size >> (shift - 1), whole = halves >> 1;
    return whole + (halves & 1 & (whole | ((size & low_ones(shift - 1)) != 0)));
}

INLINE ulong encoded_float(int type, number_t number) {
    const int width = size_in_bits(type), fraction_bits = FRACTION_BITS_OF(type);
    const ulong sign = (ulong)number.is_negative << (width - 1);
    if (number.is_nan) return sign | first_not_finite(type) | 1UL << (fraction_bits - 1);
    if (!number.size) return sign;
    const int leading = number.exponent + 63 - (int)clz(number.size);
    if (leading >= 1024) return sign | first_not_finite(type);
    const int step = max(leading - fraction_bits, least_exponent(type)), shift = step - number.exponent;
    const ulong steps = shift > 0 ? nearest_even(number.size, shift) : number.size << -shift;
    // The leading bit of `steps`, and a carry out of it, add to the exponent's field.
    return sign | min(((ulong)(step - least_exponent(type)) << fraction_bits) + steps, first_not_finite(type));
}

INLINE ulong encoded_integer(int type, number_t number) {
    if (number.is_nan || !number.size) return 0;
    if (ENCODING_OF(type) == ENCODING_SIGN) return !number.is_negative;
    const int width = size_in_bits(type), is_signed = ENCODING_OF(type) == ENCODING_SIGNED;
    const ulong whole = number.exponent > (int)clz(number.size) ? ~0UL
                        : number.exponent >= 0                  ? number.size << number.exponent
                        : number.exponent > -64                 ? number.size >> -number.exponent
                                                                : 0;
    if (!number.is_negative) return min(whole, low_ones(width - is_signed));
    return -min(whole, (ulong)is_signed << (width - 1)) & low_ones(width);
}

// As convert_bits, which is quicker where it applies. A float too large for a type without infinity is NaN.
INLINE ulong convert_any(int from, int to, ulong bits) {
    if (from == to) return bits;
#if CLREF_SPECIALISED
    if (IS_COMPUTED_WITH(from) && IS_COMPUTED_WITH(to)) return convert_bits(from, to, bits);
#endif
    const number_t number = decoded(from, bits);
    return is_float(to) ? encoded_float(to, number) : encoded_integer(to, number);
}
