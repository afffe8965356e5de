// The kernel language of docs/kernels.md, in OpenCL C 1.2.

#pragma OPENCL FP_CONTRACT OFF
#ifdef cl_khr_int64_base_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#endif
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double f64;
#endif

#define HETRA_OPENCL
#define KERNEL __kernel
#define DEVICE static inline __attribute__((always_inline))
#define GLOBAL __global
#define SHARED __local
#define IN_SHARED __local
#define CONSTANT __constant
#define RESTRICT restrict
#define UNROLL _Pragma("unroll")

typedef uchar u8;
typedef ushort u16;
typedef uint u32;
typedef ulong u64;
typedef char i8;
typedef short i16;
typedef int i32;
typedef long i64;
typedef float f32;
typedef uint2 u32x2;
typedef uint4 u32x4;

#define make_u32x2(x, y) ((u32x2)((u32)(x), (u32)(y)))
#define make_u32x4(x, y, z, w) ((u32x4)((u32)(x), (u32)(y), (u32)(z), (u32)(w)))

#define thread_x() ((u32)get_local_id(0))
#define thread_y() ((u32)get_local_id(1))
#define threads_x() ((u32)get_local_size(0))
#define threads_y() ((u32)get_local_size(1))
#define block_x() ((u32)get_group_id(0))
#define block_y() ((u32)get_group_id(1))
#define blocks_x() ((u32)get_num_groups(0))
#define blocks_y() ((u32)get_num_groups(1))
#define global_x() ((u32)get_global_id(0))
#define global_y() ((u32)get_global_id(1))

#define sync_block() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)

// The other 32-bit atomics, min and max are built in under the same names.
#define atomic_cas atomic_cmpxchg
#define atomic_add64(address, value) atom_add(address, (u64)(value))

DEVICE u32 popcount32(u32 bits) { return popcount(bits); }
DEVICE u32 popcount64(u64 bits) { return (u32)popcount(bits); }
DEVICE u32 clz32(u32 bits) { return clz(bits); }
DEVICE u32 clz64(u64 bits) { return (u32)clz(bits); }
DEVICE u32 ctz32(u32 bits) { return popcount32(~bits & (bits - 1)); }
DEVICE u32 ctz64(u64 bits) { return popcount64(~bits & (bits - 1)); }
DEVICE u32 mul_hi32(u32 a, u32 b) { return mul_hi(a, b); }
