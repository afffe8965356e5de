// Empty tasks under StarPU's `dmda`, with a history-based cost model that is calibrated before the
// clock starts. Dependencies follow from the data that tasks read and write, as they do in Hetra.
#include <starpu.h>

#include "overhead.h"

constexpr long CALIBRATION_TASKS = 1024;

static void empty(void**, void*) {}

static void check(int status, const char* call) {
    if (status == 0) return;
    std::fprintf(stderr, "%s gave %d\n", call, status);
    std::exit(1);
}

// Two steps of the stencil's ring. The chain uses the first cell alone.
static starpu_data_handle_t cells[2][CELLS];

static void run(starpu_codelet& codelet, Pattern pattern, long tasks) {
    for (long index = 0; index < tasks; index++) {
        // Filling the task in is quicker than `starpu_task_insert`.
        starpu_task* task = starpu_task_create();
        task->cl = &codelet;
        if (pattern == Pattern::Chain) task->handles[0] = cells[0][0];
        if (pattern == Pattern::Stencil) {
            const long step = index / CELLS, cell = index % CELLS;
            for (long read = 0; read < 3; read++) {
                task->handles[read] = cells[(step + 1) % 2][(cell + CELLS - 1 + read) % CELLS];
            }
            task->handles[3] = cells[step % 2][cell];
        }
        check(starpu_task_submit(task), "starpu_task_submit");
    }
    check(starpu_task_wait_for_all(), "starpu_task_wait_for_all");
}

int main(int count, char** words) {
    const Arguments arguments = parse(count, words);
    starpu_conf settings;
    starpu_conf_init(&settings);
    settings.sched_policy_name = "dmda";
    settings.ncpus = WORKERS;
    settings.ncuda = settings.nopencl = 0;
    check(starpu_init(&settings), "starpu_init");

    // A handle with no bytes costs least to track.
    for (auto& step : cells) {
        for (auto& cell : step) starpu_void_data_register(&cell);
    }
    static starpu_perfmodel model;
    model.type = STARPU_HISTORY_BASED;
    model.symbol = words[1];
    starpu_codelet codelet;
    starpu_codelet_init(&codelet);
    codelet.cpu_funcs[0] = empty;
    codelet.model = &model;
    if (arguments.pattern == Pattern::Chain) codelet.modes[codelet.nbuffers++] = STARPU_RW;
    if (arguments.pattern == Pattern::Stencil) {
        for (auto mode : {STARPU_R, STARPU_R, STARPU_R, STARPU_W}) codelet.modes[codelet.nbuffers++] = mode;
    }

    run(codelet, arguments.pattern, CALIBRATION_TASKS);
    print_time_per_task(arguments.tasks, [&] { run(codelet, arguments.pattern, arguments.tasks); });

    for (auto& step : cells) {
        for (auto& cell : step) starpu_data_unregister(cell);
    }
    starpu_shutdown();
}
