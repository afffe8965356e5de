// Runs a kernel on the host, with a fibre for each of a block's threads.
//
// The order is legal but unkind: the last block goes first, each warp runs as far as it can before
// the next one starts, and shared memory starts out poisoned.

#include "grid.h"

#include <link.h>
#include <setjmp.h>
#include <ucontext.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <memory>
#include <thread>
#include <vector>

__thread uint3 threadIdx, blockIdx, blockDim, gridDim;

namespace grid {
namespace {

constexpr size_t STACK_BYTES = 64 << 10;

enum class State { Ready, AtBlock, AtWarp, Paused, Done };

struct Fibre {
    State state;
    unsigned mask;
    Word word;
    jmp_buf resume;
    std::unique_ptr<char[]> stack;
};

// Runs one block at a time on the calling thread. It switches with _longjmp, because swapcontext
// makes a system call.
struct Multiprocessor {
    std::deque<Fibre> fibres;
    Fibre* running;
    jmp_buf scheduler;
    const Kernel* kernel;
    const Word* arguments;
    unsigned threads, votes;
    Word exchanged[32];

    void run_block();
    void run_warp(unsigned first);
    bool release_lanes(unsigned first, unsigned lanes);
    void enter(unsigned thread);
    void leave(State state);
};

thread_local Multiprocessor unit;

void Multiprocessor::leave(State state) {
    running->state = state;
    if (!_setjmp(running->resume)) _longjmp(scheduler, 1);
}

void fibre_main() {
    for (;;) {
        unit.kernel->call(unit.arguments);
        unit.leave(State::Done);
    }
}

void start(Fibre& fibre) {
    fibre.stack.reset(new char[STACK_BYTES]);
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {fibre.stack.get(), 0, STACK_BYTES};
    makecontext(&context, fibre_main, 0);
    setcontext(&context);
}

void Multiprocessor::enter(unsigned thread) {
    threadIdx = {thread % blockDim.x, thread / blockDim.x, 0};
    running = &fibres[thread];
    if (_setjmp(scheduler)) return;
    if (running->stack) _longjmp(running->resume, 1);
    start(*running);
}

// Releases one group of lanes that has met in full, if there is one.
bool Multiprocessor::release_lanes(unsigned first, unsigned lanes) {
    for (unsigned leader = 0; leader < lanes; leader++) {
        if (fibres[first + leader].state != State::AtWarp) continue;
        unsigned mask = fibres[first + leader].mask, absent = 0;
        for (unsigned lane = 0; lane < lanes; lane++) {
            const Fibre& fibre = fibres[first + lane];
            bool arrived = fibre.state == State::AtWarp && fibre.mask == mask;
            absent += mask >> lane & 1 && !arrived && fibre.state != State::Done;
        }
        if (absent) continue;
        std::fill_n(exchanged, 32, 0);
        for (unsigned lane = 0; lane < lanes; lane++) {
            Fibre& fibre = fibres[first + lane];
            if (!(mask >> lane & 1) || fibre.state == State::Done) continue;
            exchanged[lane] = fibre.word;
            fibre.state = State::Ready;
        }
        return true;
    }
    return false;
}

void Multiprocessor::run_warp(unsigned first) {
    unsigned lanes = std::min(32u, threads - first);
    do {
        for (unsigned thread = first; thread < first + lanes; thread++) {
            if (fibres[thread].state == State::Ready) enter(thread);
        }
    } while (release_lanes(first, lanes));
}

void Multiprocessor::run_block() {
    auto begin = fibres.begin(), end = begin + threads;
    auto any = [&](State state) {
        return std::any_of(begin, end, [&](auto& fibre) { return fibre.state == state; });
    };
    for (State woken = State::Done;;) {
        for (auto fibre = begin; fibre != end; fibre++) {
            if (fibre->state == woken) fibre->state = State::Ready;
        }
        // Odd blocks take their warps backwards, so that a missing barrier shows in one or the other.
        unsigned warps = (threads + 31) / 32;
        for (unsigned turn = 0; turn < warps; turn++) {
            run_warp(32 * ((blockIdx.x + blockIdx.y) % 2 ? warps - 1 - turn : turn));
        }
        if (any(State::Paused)) {
            std::this_thread::yield();
            woken = State::Paused;
        } else if (any(State::AtWarp)) {
            violation("a lane waits for others that never reach the same warp function");
        } else if (any(State::AtBlock)) {
            auto yes = [](auto& fibre) { return fibre.state == State::AtBlock && fibre.word; };
            votes = std::count_if(begin, end, yes);
            woken = State::AtBlock;
        } else {
            return;
        }
    }
}

// A module's shared memory is its thread-local storage.
void poison_shared_memory(const Kernel& kernel) {
    auto poison = [](dl_phdr_info* module, size_t, void* address) {
        for (auto* part = module->dlpi_phdr; part < module->dlpi_phdr + module->dlpi_phnum; part++) {
            size_t offset = (size_t)address - (size_t)module->dlpi_tls_data;
            if (part->p_type != PT_TLS || offset >= part->p_memsz) continue;
            memset(module->dlpi_tls_data, POISON, part->p_memsz);
            return 1;
        }
        return 0;
    };
    dl_iterate_phdr(poison, kernel.shared_memory());
}

}  // namespace

void run(const Kernel& kernel, const Word* arguments, uint3 blocks, uint3 threads, bool co_resident) {
    auto run_block = [&](uint3 block) {
        gridDim = blocks, blockDim = threads, blockIdx = block;
        unit.kernel = &kernel, unit.arguments = arguments, unit.threads = threads.x * threads.y;
        while (unit.fibres.size() < unit.threads) unit.fibres.emplace_back().state = State::Done;
        poison_shared_memory(kernel);
        unit.run_block();
    };
    std::vector<std::jthread> resident;
    for (unsigned y = blocks.y; y-- > 0;) {
        for (unsigned x = blocks.x; x-- > 0;) {
            if (co_resident) resident.emplace_back(run_block, uint3{x, y, 0});
            else run_block({x, y, 0});
        }
    }
}

unsigned meet_block(bool vote) {
    unit.running->word = vote;
    unit.leave(State::AtBlock);
    return unit.votes;
}

const Word* meet_warp(unsigned mask, Word word) {
    unsigned lane = (threadIdx.y * blockDim.x + threadIdx.x) % 32;
    if (!(mask >> lane & 1)) violation("a lane calls a warp function but is not in its mask");
    unit.running->mask = mask, unit.running->word = word;
    unit.leave(State::AtWarp);
    return unit.exchanged;
}

void pause() { unit.leave(State::Paused); }

void violation(const char* what) {
    fprintf(stderr, "CUDA double: %s\n", what);
    abort();
}

}  // namespace grid
