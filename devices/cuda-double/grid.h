// What the driver's double and the kernels that it compiles know of each other.

#pragma once

struct uint3 {
    unsigned x, y, z;
};

extern __thread uint3 threadIdx, blockIdx, blockDim, gridDim;

namespace grid {

using Word = unsigned long long;

struct Parameter {
    unsigned bytes;
    bool is_pointer;
};

struct Kernel {
    // Takes a word for each parameter.
    void (*call)(const Word* arguments);
    // Ends with one of no bytes.
    const Parameter* parameters;
    // Some address in the calling thread's copy of the module's shared memory.
    void* (*shared_memory)();
};

// A byte that no correct program depends on.
constexpr int POISON = 0xCD;

// Reports something that a real driver or GPU would refuse or leave undefined, and aborts.
[[noreturn]] void violation(const char* what);

void run(const Kernel& kernel, const Word* arguments, uint3 blocks, uint3 threads, bool co_resident);

// Waits for the block, and returns how many of its threads voted yes.
unsigned meet_block(bool vote);

// Waits for the lanes in `mask`, and returns the word that each lane brought.
const Word* meet_warp(unsigned mask, Word word);

// Lets other threads run.
void pause();

}  // namespace grid
