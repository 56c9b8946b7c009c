// How the GROUP items of a work-group share its SIDE rows: each row has SPLIT members.
// LANES neighbouring items belong to one row; that is 1 if neighbouring addresses belong to different rows.

#include "clref.h"

#define SIDE (GROUP / SPLIT)
#define SIDE_OF(item) MOD(DIV(item, LANES), SIDE)
#define MEMBER_OF(item) (DIV(item, LANES * SIDE) * LANES + MOD(item, LANES))
