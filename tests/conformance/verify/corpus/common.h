#pragma once

#define PLACE_BY(features)                                    \
    const int x = get_global_id(0), y = get_global_id(1);     \
    const int f = get_global_id(2) % (features), b = get_global_id(2) / (features)
#define PLACE PLACE_BY(OUTPUT_FEATURE_NUM)
#define PLACE_IN_BLOCKS PLACE_BY((OUTPUT_FEATURE_NUM + 15) / 16 * 16)
#define IN INPUT0_GET_INDEX(b, f, y, x)
#define OUT OUTPUT_GET_INDEX(b, f, y, x)

// What a half variable would hold, on a device that has none.
float as_f16(float value)
{
    ushort bits;
    vstore_half_rte(value, 0, (__private half *)&bits);
    return vload_half(0, (__private half *)&bits);
}
