// What the peers' overhead programs share. Each takes `PATTERN TASKS WORKERS` and prints the wall
// nanoseconds for each empty task, from the first submission until the last task has ended.
#pragma once

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string_view>

// The cells of the stencil's ring.
constexpr long CELLS = 16;

enum class Pattern { Indep, Chain, Stencil };

struct Arguments {
    Pattern pattern;
    long tasks;
    int workers;
};

inline Arguments parse(int count, char** words) {
    const std::string_view name = count == 4 ? words[1] : "";
    const long tasks = count == 4 ? std::atol(words[2]) : 0;
    const int workers = count == 4 ? std::atoi(words[3]) : 0;
    const bool valid = tasks > 0 && workers > 0;
    if (valid && name == "indep") return {Pattern::Indep, tasks, workers};
    if (valid && name == "chain") return {Pattern::Chain, tasks, workers};
    if (valid && name == "stencil") return {Pattern::Stencil, tasks, workers};
    std::fprintf(stderr, "usage: %s indep|chain|stencil TASKS WORKERS\n", words[0]);
    std::exit(2);
}

template <typename Run>
double time_per_task(long tasks, Run run) {
    const auto start = std::chrono::steady_clock::now();
    run();
    const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
    return time.count() / tasks;
}
