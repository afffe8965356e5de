// As much of CUDA C++ as Hetra's kernels use, for the host's compiler.

#include <type_traits>
#include <utility>

#include "grid.h"

#define __CUDA_ARCH__ 900
#define __device__
#define __constant__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __shared__ static __thread

struct alignas(8) uint2 {
    unsigned x, y;
};
struct alignas(16) uint4 {
    unsigned x, y, z, w;
};
inline uint2 make_uint2(unsigned x, unsigned y) { return {x, y}; }
inline uint4 make_uint4(unsigned x, unsigned y, unsigned z, unsigned w) { return {x, y, z, w}; }

namespace grid {

template <class T> T from_word(Word word) {
    T value;
    __builtin_memcpy(&value, &word, sizeof value);
    return value;
}

template <class T> Word to_word(T value) {
    Word word = 0;
    __builtin_memcpy(&word, &value, sizeof value);
    return word;
}

inline unsigned lane() { return (threadIdx.y * blockDim.x + threadIdx.x) % 32; }

template <class T> T shuffle(unsigned mask, T value, unsigned source) {
    return from_word<T>(meet_warp(mask, to_word(value))[source < 32 ? source : lane()]);
}

template <class T, class Change> T atomically(T* address, Change change) {
    T old = __atomic_load_n(address, __ATOMIC_RELAXED);
    while (!__atomic_compare_exchange_n(address, &old, change(old), true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {}
    return old;
}

static __thread char in_shared_memory;

template <auto function, class... Parameters> Kernel describe(void (*)(Parameters...)) {
    static const Parameter parameters[] = {{sizeof(Parameters), std::is_pointer_v<Parameters>}..., {}};
    auto call = [](const Word* arguments) {
        [&]<std::size_t... index>(std::index_sequence<index...>) {
            function(from_word<Parameters>(arguments[index])...);
        }(std::index_sequence_for<Parameters...>());
    };
    return {call, parameters, []() -> void* { return &in_shared_memory; }};
}

}  // namespace grid

#define ENTRY(name) extern "C" const grid::Kernel entry_##name = grid::describe<name>(name);

template <class A, class B> auto min(A a, B b) -> decltype(a + b) { return a < b ? a : b; }
template <class A, class B> auto max(A a, B b) -> decltype(a + b) { return a < b ? b : a; }
template <class T> auto abs(T value) { return value < 0 ? -value : value; }
inline float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
inline float sqrt(float value) { return __builtin_sqrtf(value); }
inline float fabs(float value) { return __builtin_fabsf(value); }
inline float floor(float value) { return __builtin_floorf(value); }
inline float rint(float value) { return __builtin_rintf(value); }
inline float exp(float value) { return __builtin_expf(value); }
inline float log(float value) { return __builtin_logf(value); }
inline float fmin(float a, float b) { return __builtin_fminf(a, b); }
inline float fmax(float a, float b) { return __builtin_fmaxf(a, b); }
inline double sqrt(double value) { return __builtin_sqrt(value); }

#define HOST_ATOMIC(name, result) \
    template <class T> T name(T* address, std::type_identity_t<T> value) { \
        return grid::atomically(address, [=](T old) -> T { return result; }); \
    }
HOST_ATOMIC(atomicAdd, old + value)
HOST_ATOMIC(atomicSub, old - value)
HOST_ATOMIC(atomicMin, min(old, value))
HOST_ATOMIC(atomicMax, max(old, value))
HOST_ATOMIC(atomicAnd, old & value)
HOST_ATOMIC(atomicOr, old | value)
HOST_ATOMIC(atomicExch, value)
template <class T> T atomicCAS(T* address, T expected, T value) {
    return grid::atomically(address, [=](T old) { return old == expected ? value : old; });
}

inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __popcll(grid::Word bits) { return __builtin_popcountll(bits); }
inline int __clz(unsigned bits) { return bits ? __builtin_clz(bits) : 32; }
inline int __clzll(grid::Word bits) { return bits ? __builtin_clzll(bits) : 64; }
inline grid::Word __brevll(grid::Word bits) {
    grid::Word reversed = 0;
    for (int bit = 0; bit < 64; bit++) reversed = reversed << 1 | (bits >> bit & 1);
    return reversed;
}
inline unsigned __brev(unsigned bits) { return __brevll(bits) >> 32; }
inline unsigned __umulhi(unsigned a, unsigned b) { return (grid::Word)a * b >> 32; }
inline unsigned __vminu4(unsigned a, unsigned b) {
    unsigned least = 0;
    for (unsigned byte = 0xFF; byte; byte <<= 8) least |= min(a & byte, b & byte);
    return least;
}
inline unsigned __vmaxu4(unsigned a, unsigned b) { return a ^ b ^ __vminu4(a, b); }

inline void __syncthreads() { grid::meet_block(false); }
inline int __syncthreads_or(int vote) { return grid::meet_block(vote) > 0; }
inline void __nanosleep(unsigned) { grid::pause(); }

template <class T> T __shfl_sync(unsigned mask, T value, unsigned source) {
    return grid::shuffle(mask, value, source % 32);
}
template <class T> T __shfl_up_sync(unsigned mask, T value, unsigned distance) {
    return grid::shuffle(mask, value, grid::lane() - distance);
}
template <class T> T __shfl_down_sync(unsigned mask, T value, unsigned distance) {
    return grid::shuffle(mask, value, grid::lane() + distance);
}
template <class T> T __shfl_xor_sync(unsigned mask, T value, unsigned flipped) {
    return grid::shuffle(mask, value, grid::lane() ^ flipped);
}
inline unsigned __ballot_sync(unsigned mask, int vote) {
    const grid::Word* votes = grid::meet_warp(mask, vote != 0);
    unsigned ballot = 0;
    for (int lane = 0; lane < 32; lane++) ballot |= votes[lane] << lane;
    return ballot;
}
