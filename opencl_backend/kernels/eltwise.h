// The modes of eltwise, in f32 and in 64-bit integers that wrap.

#include "clref.h"
#include "elementary.h"

enum {
    SUM, SUB, PROD, QUOTIENT, LARGER, SMALLER, SQUARED_DIFF, REMAINDER, FLOOR_MOD, POW,
    EQ, NE, LT, LE, GT, GE, LOGIC_AND, LOGIC_OR, LOGIC_XOR
};

#define TRUTH(mode, a, b)                                                                              \
    (mode == EQ ? a == b : mode == NE ? a != b : mode == LT ? a < b : mode == LE ? a <= b              \
     : mode == GT ? a > b : mode == GE ? a >= b : mode == LOGIC_AND ? a != 0 && b != 0                 \
     : mode == LOGIC_OR ? a != 0 || b != 0 : (a != 0) != (b != 0))

INLINE float combine_reals(int mode, float a, float b) {
    switch (mode) {
        case SUM: return a + b;
        case SUB: return a - b;
        case PROD: return a * b;
        case QUOTIENT: return a / b;
        case LARGER: return maximum(a, b);
        case SMALLER: return minimum(a, b);
        case SQUARED_DIFF: return (a - b) * (a - b);
        case REMAINDER:
        case FLOOR_MOD: {
            const float rest = fmod(a, b);
            if (mode == REMAINDER) return rest;
            return rest == 0 ? copysign(rest, b) : (rest < 0) != (b < 0) ? rest + b : rest;
        }
        case POW: return signed_power(a, b);
        default: return TRUTH(mode, a, b);
    }
}

INLINE long whole_power(long base, long exponent) {
    if (exponent < 0) return base == 1 || base == -1 ? (exponent & 1 ? base : 1) : 0;
    ulong result = 1;
    for (ulong factor = base; exponent; exponent >>= 1, factor *= factor)
        if (exponent & 1) result *= factor;
    return as_long(result);
}

INLINE long combine_wholes(int mode, long a, long b) {
    const ulong difference = (ulong)a - (ulong)b;
    // Division by 0 gives 0, and LONG_MIN / -1 must not trap.
    const long divisor = b == 0 || b == -1 ? 1 : b;
    switch (mode) {
        case SUM: return as_long((ulong)a + (ulong)b);
        case SUB: return as_long(difference);
        case PROD: return as_long((ulong)a * (ulong)b);
        case QUOTIENT: return b == 0 ? 0 : b == -1 ? as_long(-(ulong)a) : a / divisor;
        case LARGER: return max(a, b);
        case SMALLER: return min(a, b);
        case SQUARED_DIFF: return as_long(difference * difference);
        case REMAINDER:
        case FLOOR_MOD: {
            const long rest = a % divisor;
            return mode == FLOOR_MOD && rest && (rest < 0) != (b < 0) ? rest + b : rest;
        }
        case POW: return whole_power(a, b);
        default: return TRUTH(mode, a, b);
    }
}
