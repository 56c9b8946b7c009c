// The f32, f16 or bf16 elements of a run.

#include "vectors.h"

#define REAL_BITS(type) ((type) == TYPE_F32 ? 32 : 16)

INLINE float real_of(const run_t* run, int type, int index) {
    const uint bits = element_of(run, REAL_BITS(type), index);
    return type == TYPE_F32 ? as_float(bits) : short_to_float(type, bits);
}

INLINE void put_real(run_t* run, int type, int index, float value) {
    put_element(run, REAL_BITS(type), index, type == TYPE_F32 ? as_uint(value) : float_to_short(type, value));
}
