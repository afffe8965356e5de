// The kernel language of docs/kernels.md, in CUDA C++.

#define HETRA_CUDA
#define KERNEL extern "C" __global__
#define DEVICE static __device__ __forceinline__
#define GLOBAL
#define SHARED __shared__
#define IN_SHARED
#define CONSTANT static __constant__ const
#define RESTRICT __restrict__
#define UNROLL _Pragma("unroll")

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef float f32;
typedef double f64;
typedef uint2 u32x2;
typedef uint4 u32x4;

#define make_u32x2 make_uint2
#define make_u32x4 make_uint4

#define thread_x() (threadIdx.x)
#define thread_y() (threadIdx.y)
#define threads_x() (blockDim.x)
#define threads_y() (blockDim.y)
#define block_x() (blockIdx.x)
#define block_y() (blockIdx.y)
#define blocks_x() (gridDim.x)
#define blocks_y() (gridDim.y)
#define global_x() (blockIdx.x * blockDim.x + threadIdx.x)
#define global_y() (blockIdx.y * blockDim.y + threadIdx.y)

#define sync_block() __syncthreads()

// As in OpenCL, atomics take volatile addresses too.
#define HETRA_ATOMIC(name, builtin, T) \
    DEVICE T name(volatile T* address, T value) { return builtin((T*)address, value); }
#define HETRA_ATOMICS(T)                                          \
    HETRA_ATOMIC(atomic_add, atomicAdd, T)                        \
    HETRA_ATOMIC(atomic_sub, atomicSub, T)                        \
    HETRA_ATOMIC(atomic_min, atomicMin, T)                        \
    HETRA_ATOMIC(atomic_max, atomicMax, T)                        \
    HETRA_ATOMIC(atomic_and, atomicAnd, T)                        \
    HETRA_ATOMIC(atomic_or, atomicOr, T)                          \
    HETRA_ATOMIC(atomic_xchg, atomicExch, T)                      \
    DEVICE T atomic_cas(volatile T* address, T expected, T value) { \
        return atomicCAS((T*)address, expected, value);           \
    }
HETRA_ATOMICS(u32)
HETRA_ATOMICS(i32)
HETRA_ATOMIC(atomic_add64, atomicAdd, u64)

DEVICE u32 popcount32(u32 bits) { return __popc(bits); }
DEVICE u32 popcount64(u64 bits) { return __popcll(bits); }
DEVICE u32 clz32(u32 bits) { return __clz(bits); }
DEVICE u32 clz64(u64 bits) { return __clzll(bits); }
DEVICE u32 ctz32(u32 bits) { return __clz(__brev(bits)); }
DEVICE u32 ctz64(u64 bits) { return __clzll(__brevll(bits)); }
DEVICE u32 mul_hi32(u32 a, u32 b) { return __umulhi(a, b); }
