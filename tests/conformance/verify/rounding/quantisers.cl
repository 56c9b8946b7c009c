#include "common.h"

MAP(ties_to_even, float, convert_char_sat(PICK(rint, round)(2 * x)))
MAP(ties_away, float, convert_char_sat(PICK(round(x), floor(x + 0.5f))))
MAP(saturated, float, PICK(convert_uchar_sat_rte(x / 0.3f + 128), (uchar)convert_int_rte(x / 0.3f + 128)))
MAP(symmetric, float, clamp(convert_int_rte(x * 1.7f), PICK(-127, -128), 127))
MAP(dequantised, int, 0.02f * PICK((x - 100), (char)(x - 100)))
MAP(low_nibble, int, 0.3f * ((x & PICK(15, 31)) - 8))
MAP(fake_quantised, float, PICK(rint, floor)(clamp(x, -4.0f, 4.0f) * 31.75f) / 31.75f)

KERNEL_OF(largest_scaled) {
    float top = 0;
    EACH(i) top = fmax(top, fabs((float)X(i)));
    EACH(i) Y(i) = convert_char_rte(X(i) * (127 / fmax(top, PICK(1e-8f, 1e-3f))));
}
