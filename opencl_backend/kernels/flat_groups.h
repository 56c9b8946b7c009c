// Runs a work-group of CLREF_LOCAL_X by _Y by _Z work-items as one row, in the order of their linear ids.
//
// A device that forms sub-groups only along dimension 0 then forms them as Intel's GPUs do. The group ids
// stay the device's own.

#define CLREF_ROW (CLREF_LOCAL_X * CLREF_LOCAL_Y * CLREF_LOCAL_Z)
#define CLREF_PICK(d, x, y, z, other) ((size_t)((d) == 0 ? (x) : (d) == 1 ? (y) : (d) == 2 ? (z) : (other)))

#define get_local_size(d) CLREF_PICK(d, CLREF_LOCAL_X, CLREF_LOCAL_Y, CLREF_LOCAL_Z, 1)
#define get_enqueued_local_size(d) get_local_size(d)
#define get_local_id(d) (get_local_id(0) / CLREF_PICK(d, 1, CLREF_LOCAL_X, CLREF_LOCAL_X * CLREF_LOCAL_Y, 1) % get_local_size(d))
#define get_global_size(d) (get_num_groups(d) * get_local_size(d))
// Not by get_group_id: Intel's CPU runtime gets blocks of ushort wrong in a kernel that asks for no work-item's id.
#define get_global_id(d) (get_global_id(d) / ((d) == 0 ? CLREF_ROW : 1) * get_local_size(d) + get_local_id(d))
#define get_global_linear_id() ((get_global_id(2) * get_global_size(1) + get_global_id(1)) * get_global_size(0) + get_global_id(0))

// A kernel that requires another local size than it is given must still be refused.
#define reqd_work_group_size(x, y, z) \
    reqd_work_group_size((x) == CLREF_LOCAL_X && (y) == CLREF_LOCAL_Y && (z) == CLREF_LOCAL_Z ? CLREF_ROW : 2 * CLREF_ROW, 1, 1)
