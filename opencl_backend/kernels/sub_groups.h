// Intel's sub-group ids, block reads and block writes, for devices that lack them.
//
// A sub-group is CLREF_SUB_GROUP_SIZE work-items with consecutive linear local ids. In a block access each
// lane touches its own elements only, so no lane has to wait for another. Shuffles and reductions would
// need that, and are left undeclared.

#define cl_intel_subgroups 1
#define cl_intel_subgroups_short 1
#define cl_intel_subgroups_char 1
#define cl_intel_subgroups_long 1
#define cl_intel_required_subgroup_size 1

// The host reads the size back from this hint, which has no effect on the code.
#define intel_reqd_sub_group_size(n) work_group_size_hint(n, 7, 11)

#define CLREF_ITEM ((uint)((get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0) + get_local_id(0)))
#define CLREF_ITEMS ((uint)(get_local_size(0) * get_local_size(1) * get_local_size(2)))
#define CLREF_WIDTH ((uint)CLREF_SUB_GROUP_SIZE)

#undef get_sub_group_local_id
#undef get_sub_group_id
#undef get_max_sub_group_size
#undef get_sub_group_size
#undef get_num_sub_groups
#undef get_enqueued_num_sub_groups
#define get_sub_group_local_id() (CLREF_ITEM % CLREF_WIDTH)
#define get_sub_group_id() (CLREF_ITEM / CLREF_WIDTH)
#define get_max_sub_group_size() CLREF_WIDTH
#define get_sub_group_size() min(CLREF_WIDTH, CLREF_ITEMS - get_sub_group_id() * CLREF_WIDTH)
#define get_num_sub_groups() ((CLREF_ITEMS + CLREF_WIDTH - 1) / CLREF_WIDTH)
#define get_enqueued_num_sub_groups() get_num_sub_groups()

// Component i of a lane lies i whole sub-groups after the lane's first element.
#define CLREF_BLOCK(SUFFIX, TYPE, VECTOR, COUNT, SPACE)                                                     \
    static inline __attribute__((overloadable)) VECTOR intel_sub_group_block_read##SUFFIX(const SPACE TYPE *p) \
    {                                                                                                       \
        union { VECTOR whole; TYPE part[COUNT]; } v;                                                        \
        for (uint i = 0; i < COUNT; i++)                                                                    \
            v.part[i] = p[i * CLREF_WIDTH + get_sub_group_local_id()];                                      \
        return v.whole;                                                                                     \
    }                                                                                                       \
    static inline __attribute__((overloadable)) void intel_sub_group_block_write##SUFFIX(SPACE TYPE *p, VECTOR data) \
    {                                                                                                       \
        union { VECTOR whole; TYPE part[COUNT]; } v = {data};                                               \
        for (uint i = 0; i < COUNT; i++)                                                                    \
            p[i * CLREF_WIDTH + get_sub_group_local_id()] = v.part[i];                                      \
    }

#define CLREF_BLOCKS_IN(SUFFIX, TYPE, SPACE)          \
    CLREF_BLOCK(SUFFIX, TYPE, TYPE, 1, SPACE)         \
    CLREF_BLOCK(SUFFIX##2, TYPE, TYPE##2, 2, SPACE)   \
    CLREF_BLOCK(SUFFIX##4, TYPE, TYPE##4, 4, SPACE)   \
    CLREF_BLOCK(SUFFIX##8, TYPE, TYPE##8, 8, SPACE)   \
    CLREF_BLOCK(SUFFIX##16, TYPE, TYPE##16, 16, SPACE)

#define CLREF_BLOCKS(SUFFIX, TYPE) CLREF_BLOCKS_IN(SUFFIX, TYPE, __global) CLREF_BLOCKS_IN(SUFFIX, TYPE, __local)

CLREF_BLOCKS(, uint)
CLREF_BLOCKS(_ui, uint)
CLREF_BLOCKS(_us, ushort)
CLREF_BLOCKS(_uc, uchar)
CLREF_BLOCKS(_ul, ulong)
