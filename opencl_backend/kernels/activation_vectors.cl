// activation of floats, 128 bits at a time; see map_vectors.h. RIGHT is the slope.

#include "activation.h"

#define ABSENT_RIGHT PARAMETER_A
#define MAP(x, a) activate_real(FUNCTION, TYPE(LEFT), x, round_to(TYPE(LEFT), a), round_to(TYPE(LEFT), PARAMETER_B))
#include "map_vectors.h"

__kernel void activation_vectors(IN left, IN right, OUT output, PARAMS) {
    __local volatile uchar arrived[MAX_GROUP];
    map_vectors(left, right, output, arrived, params);
}
