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

// Stores the elements whose bit is set in `is_data`: as one vector if that is all `width` of them.
INLINE void store_data(__global uchar* buffer, int type, index_t offset, run_t run, int width, uint is_data) {
    const int bits = REAL_BITS(type);
    if (is_data == (1u << width) - 1) store_run(ADDRESS(buffer, bits, offset), width * bits, run);
    else UNROLL for (int k = 0; k < width; k++) {
        const run_t single = {{element_of(&run, bits, k), 0, 0, 0}};
        if (is_data >> k & 1) store_run(ADDRESS(buffer, bits, offset + k), bits, single);
    }
}
