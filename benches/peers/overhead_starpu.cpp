// Empty tasks under StarPU's `dmda`, with a history-based cost model that is calibrated before the
// clock starts. Dependencies can follow from data, as in Hetra, or be declared. The quicker counts.
#include <starpu.h>

#include <algorithm>
#include <vector>

#include "overhead.h"

constexpr long CALIBRATION_TASKS = 1024;

static void check(int status, const char* call) {
    if (status == 0) return;
    std::fprintf(stderr, "%s gave %d\n", call, status);
    std::exit(1);
}

static starpu_codelet empty_codelet(starpu_perfmodel& model, const std::vector<starpu_data_access_mode>& modes) {
    starpu_codelet codelet;
    starpu_codelet_init(&codelet);
    codelet.cpu_funcs[0] = [](void**, void*) {};
    codelet.model = &model;
    for (auto mode : modes) codelet.modes[codelet.nbuffers++] = mode;
    return codelet;
}

// Calibrates and then times. `connect` gives the task of each index its dependencies.
template <typename Connect>
static double measure(starpu_codelet codelet, long tasks, Connect connect) {
    const auto run = [&](long count) {
        for (long index = 0; index < count; index++) {
            starpu_task* task = starpu_task_create();
            task->cl = &codelet;
            connect(task, index);
            check(starpu_task_submit(task), "starpu_task_submit");
        }
        check(starpu_task_wait_for_all(), "starpu_task_wait_for_all");
    };
    run(CALIBRATION_TASKS);
    return time_per_task(tasks, [&] { run(tasks); });
}

static double through_data(starpu_perfmodel& model, Arguments arguments) {
    // Two steps of the stencil's ring, as handles with no bytes. The chain uses the first alone.
    starpu_data_handle_t cells[2][CELLS];
    for (auto& step : cells) {
        for (auto& cell : step) starpu_void_data_register(&cell);
    }
    const bool chain = arguments.pattern == Pattern::Chain;
    const auto modes = chain ? std::vector{STARPU_RW} : std::vector{STARPU_R, STARPU_R, STARPU_R, STARPU_W};
    const double time = measure(empty_codelet(model, modes), arguments.tasks, [&](starpu_task* task, long index) {
        task->handles[0] = cells[0][0];
        if (chain) return;
        const long step = index / CELLS, cell = index % CELLS;
        for (long read = 0; read < 3; read++) {
            task->handles[read] = cells[(step + 1) % 2][(cell + CELLS - 1 + read) % CELLS];
        }
        task->handles[3] = cells[step % 2][cell];
    });
    for (auto& step : cells) {
        for (auto& cell : step) starpu_data_unregister(cell);
    }
    return time;
}

static double declared(starpu_perfmodel& model, Arguments arguments) {
    // A task must outlive the submission of those that name it, so all are freed after the clock stops.
    std::vector<starpu_task*> all;
    all.reserve(CALIBRATION_TASKS + arguments.tasks);
    const double time = measure(empty_codelet(model, {}), arguments.tasks, [&](starpu_task* task, long index) {
        if (arguments.pattern == Pattern::Indep) return;
        if (arguments.pattern == Pattern::Chain && index > 0) starpu_task_declare_deps_array(task, 1, &all.back());
        if (arguments.pattern == Pattern::Stencil && index >= CELLS) {
            const long cell = index % CELLS;
            const auto before = all.end() - cell - CELLS;
            starpu_task* reads[] = {before[(cell + CELLS - 1) % CELLS], before[cell], before[(cell + 1) % CELLS]};
            starpu_task_declare_deps_array(task, 3, reads);
        }
        task->destroy = 0;
        all.push_back(task);
    });
    for (auto task : all) starpu_task_destroy(task);
    return time;
}

int main(int count, char** words) {
    const Arguments arguments = parse(count, words);
    starpu_conf settings;
    starpu_conf_init(&settings);
    settings.sched_policy_name = "dmda";
    settings.ncpus = arguments.workers;
    settings.ncuda = settings.nopencl = 0;
    check(starpu_init(&settings), "starpu_init");

    static starpu_perfmodel model;
    model.type = STARPU_HISTORY_BASED;
    model.symbol = "empty";
    double time = declared(model, arguments);
    if (arguments.pattern != Pattern::Indep) time = std::min(time, through_data(model, arguments));
    std::printf("%.0f\n", time);
    starpu_shutdown();
}
