// Times CUB's scan and a plain copy as the `operations` benchmark times Hetra's:
// cub_scan MEBIBYTES ROUNDS CALLS

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include <cub/device/device_scan.cuh>

static void check(cudaError_t status) {
    if (status == cudaSuccess) return;
    std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
    std::exit(1);
}

struct Bench {
    size_t bytes;
    int rounds, calls;
    void *input, *output;

    // One more round goes first, to load the kernels.
    template <class Call> void time(const char* name, Call call) {
        std::vector<double> times;
        for (int round = 0; round <= rounds; round++) {
            auto started = std::chrono::steady_clock::now();
            for (int i = 0; i < calls; i++) check(call());
            check(cudaDeviceSynchronize());
            std::chrono::duration<double, std::milli> taken = std::chrono::steady_clock::now() - started;
            if (round > 0) times.push_back(taken.count() / calls);
        }
        std::sort(times.begin(), times.end());
        std::printf("%-20s%.4f (%.4f to %.4f)\n", name, times[rounds / 2], times.front(), times.back());
    }

    template <class T> void scan(const char* name) {
        void* scratch = nullptr;
        size_t scratch_bytes = 0;
        auto call = [&] {
            return cub::DeviceScan::InclusiveSum(scratch, scratch_bytes, (const T*)input, (T*)output,
                                                 int(bytes / sizeof(T)));
        };
        // Without scratch, the call only says how much it needs.
        check(call());
        check(cudaMalloc(&scratch, scratch_bytes));
        time(name, call);
        check(cudaFree(scratch));
    }
};

int main(int count, char** arguments) {
    if (count != 4) return 2;
    Bench bench{size_t(std::atoi(arguments[1])) << 20, std::atoi(arguments[2]), std::atoi(arguments[3])};
    check(cudaMalloc(&bench.input, bench.bytes));
    check(cudaMalloc(&bench.output, bench.bytes));
    check(cudaMemset(bench.input, 1, bench.bytes));
    bench.scan<uint32_t>("scan_u32");
    bench.scan<uint64_t>("scan_u64");
    bench.scan<float>("scan_f32");
    bench.scan<double>("scan_f64");
    bench.time("copy", [&] {
        return cudaMemcpyAsync(bench.output, bench.input, bench.bytes, cudaMemcpyDeviceToDevice);
    });
}
