// The f16 or f32 elements of a run.

#include "vectors.h"

INLINE float real_of(const run_t* run, int type, int index) {
    const uint bits = element_of(run, type == TYPE_F16 ? 16 : 32, index);
    return type == TYPE_F16 ? half_to_float(bits) : as_float(bits);
}

INLINE void put_real(run_t* run, int type, int index, float value) {
    put_element(run, type == TYPE_F16 ? 16 : 32, index, type == TYPE_F16 ? float_to_half(value) : as_uint(value));
}

// Stores the elements whose bit is set in `is_data`: as one vector if that is all `width` of them.
INLINE void store_data(__global uchar* buffer, int type, index_t offset, run_t run, int width, uint is_data) {
    const int bits = type == TYPE_F16 ? 16 : 32;
    if (is_data == (1u << width) - 1) store_run(ADDRESS(buffer, bits, offset), width * bits, run);
    else UNROLL for (int k = 0; k < width; k++) {
        const run_t single = {{element_of(&run, bits, k), 0, 0, 0}};
        if (is_data >> k & 1) store_run(ADDRESS(buffer, bits, offset + k), bits, single);
    }
}
