#include "clref.h"

__kernel void copies_nothing(IN input, IN mean, OUT output, PARAMS) {}
