// eltwise of two float tensors, 128 bits at a time; see map_vectors.h.

#include "eltwise.h"

#define ABSENT_RIGHT 0
#define MAP(a, b) combine_reals(MODE, LEFT_FACTOR * (a), RIGHT_FACTOR * (b))
#include "map_vectors.h"

__kernel void eltwise_vectors(IN left, IN right, OUT output, PARAMS) {
    __local volatile uchar arrived[MAX_GROUP];
    map_vectors(left, right, output, arrived, params);
}
