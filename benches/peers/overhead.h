// What the peers' overhead programs share. Each takes `PATTERN TASKS` and prints the wall
// nanoseconds for each empty task, from the first submission until the last task has ended.
#pragma once

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string_view>

constexpr int WORKERS = 2;
// The cells of the stencil's ring.
constexpr long CELLS = 16;

enum class Pattern { Indep, Chain, Stencil };

struct Arguments {
    Pattern pattern;
    long tasks;
};

inline Arguments parse(int count, char** words) {
    const std::string_view name = count == 3 ? words[1] : "";
    const long tasks = count == 3 ? std::atol(words[2]) : 0;
    if (tasks > 0 && name == "indep") return {Pattern::Indep, tasks};
    if (tasks > 0 && name == "chain") return {Pattern::Chain, tasks};
    if (tasks > 0 && name == "stencil") return {Pattern::Stencil, tasks};
    std::fprintf(stderr, "usage: %s indep|chain|stencil TASKS\n", words[0]);
    std::exit(2);
}

template <typename Run>
double time_per_task(long tasks, Run run) {
    const auto start = std::chrono::steady_clock::now();
    run();
    const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
    return time.count() / tasks;
}
