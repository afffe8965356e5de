// Empty tasks as Taskflow's dynamic tasks. It takes the cheapest form of each, which has no future
// and no result.
#include <array>
#include <taskflow/taskflow.hpp>

#include "overhead.h"

static void submit(tf::Executor& executor, Arguments arguments) {
    const auto empty = [] {};
    switch (arguments.pattern) {
        case Pattern::Indep:
            for (long task = 0; task < arguments.tasks; task++) executor.silent_async(empty);
            break;
        case Pattern::Chain: {
            tf::AsyncTask last = executor.silent_dependent_async(empty);
            for (long task = 1; task < arguments.tasks; task++) {
                last = executor.silent_dependent_async(empty, last);
            }
            break;
        }
        case Pattern::Stencil: {
            std::array<tf::AsyncTask, CELLS> steps[2];
            for (long task = 0; task < arguments.tasks; task++) {
                const long step = task / CELLS, cell = task % CELLS;
                auto& before = steps[(step + 1) % 2];
                steps[step % 2][cell] =
                    step == 0 ? executor.silent_dependent_async(empty)
                              : executor.silent_dependent_async(empty, before[(cell + CELLS - 1) % CELLS],
                                                                before[cell], before[(cell + 1) % CELLS]);
            }
            break;
        }
    }
}

int main(int count, char** words) {
    const Arguments arguments = parse(count, words);
    tf::Executor executor(arguments.workers);
    const double time = time_per_task(arguments.tasks, [&] {
        submit(executor, arguments);
        executor.wait_for_all();
    });
    std::printf("%.0f\n", time);
}
