// Every kernel is sound with FAULT = 0, and has one subtle fault with FAULT = 1.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#if FAULT
#define PICK(sound, faulty) faulty
#else
#define PICK(sound, faulty) sound
#endif

#define KERNEL_OF(name) kernel void name(global const INPUT0_TYPE *in, global OUTPUT_TYPE *out, int n)
#define ROW get_global_id(0)
#define EACH(i) for (int i = 0; i < n; i++)
#define X(i) in[ROW * n + (i)]
#define Y(i) out[ROW * n + (i)]

// One work-item for each element, which is x.
#define MAP(name, type, result) \
    KERNEL_OF(name) { const type x = in[get_global_id(0)]; out[get_global_id(0)] = result; }
