// quantize on any layouts. One work-item per element; each step is rounded to f32.

#include "operands.h"
#include "elementary.h"

__kernel void quantize_general(IN input, IN input_low, IN input_high, IN output_low, IN output_high, OUT output, PARAMS) {
    OWN_ELEMENT(OUTPUT, c)
    BROADCAST_REAL(INPUT_LOW, input_low, c, low, 0)
    BROADCAST_REAL(INPUT_HIGH, input_high, c, high, 0)
    BROADCAST_REAL(OUTPUT_LOW, output_low, c, first, 0)
    BROADCAST_REAL(OUTPUT_HIGH, output_high, c, last, 0)
    const float x = LOAD_REAL(INPUT, input, AT(INPUT, c));
    const float snapped = round_half_away((x - low) / (high - low) * STEPS) / STEPS * (last - first) + first;
    STORE_REAL(OUTPUT, output, AT(OUTPUT, c), x <= low ? first : x > high ? last : snapped);
}
