// Runs cuprobe.cuh's timing on a virtual clock, and prints each case's microseconds.
// It shows which waits are counted, and nothing about hardware.
#include <algorithm>
#include <stddef.h>

// What the header takes from CUDA. A cycle is half a nanosecond.
#define __CUDACC__
#define __global__
enum cudaError_t { cudaSuccess, cudaErrorNotReady };
enum cudaDeviceAttr { cudaDevAttrMultiProcessorCount, cudaDevAttrMaxThreadsPerMultiProcessor, cudaDevAttrL2CacheSize };
struct uint4 { unsigned x, y, z, w; };
const struct { unsigned x; } gridDim = {1}, blockDim = {1}, blockIdx = {0}, threadIdx = {0};
typedef long long Cycles;
typedef Cycles *cudaEvent_t;
const Cycles microsecond = 2000, call_time = 1 * microsecond, latency = 5 * microsecond, event_time = 1 * microsecond;

// The host's time, and when each stream will be idle.
Cycles now, default_stream, other_stream;

Cycles queue(Cycles &stream, Cycles work) {
    now += call_time;
    return stream = std::max(stream, now + latency) + work;
}
cudaError_t wait_until(Cycles end) { return now = std::max(now, end), cudaSuccess; }
cudaError_t query(Cycles end) { return end <= now ? cudaSuccess : cudaErrorNotReady; }

// The header's own kernel runs as a plain function, and spends the default stream's time.
#define LAUNCH(kernel) queue(default_stream, 0), kernel
Cycles clock64() { return default_stream += 100; }
void __syncthreads() {}

cudaError_t cudaGetLastError() { return cudaSuccess; }
cudaError_t cudaGetDevice(int *ordinal) { return *ordinal = 0, cudaSuccess; }
cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr, int) { return *value = 256, cudaSuccess; }
cudaError_t cudaMalloc(uint4 **buffer, size_t bytes) { return *buffer = new uint4[bytes / sizeof(uint4)](), cudaSuccess; }
cudaError_t cudaMemset(uint4 *, int, size_t) { return cudaSuccess; }
cudaError_t cudaFree(uint4 *buffer) { return delete[] buffer, cudaSuccess; }
cudaError_t cudaEventCreate(cudaEvent_t *event) { return *event = new Cycles, cudaSuccess; }
cudaError_t cudaEventDestroy(cudaEvent_t event) { return delete event, cudaSuccess; }
cudaError_t cudaEventRecord(cudaEvent_t event) { return *event = queue(default_stream, event_time), cudaSuccess; }
cudaError_t cudaEventQuery(cudaEvent_t event) { return query(*event); }
cudaError_t cudaStreamQuery(int) { return query(default_stream); }
cudaError_t cudaEventSynchronize(cudaEvent_t event) { return wait_until(*event); }
cudaError_t cudaEventElapsedTime(float *ms, cudaEvent_t start, cudaEvent_t stop) {
    return *ms = (*stop - *start) / (1000.0f * microsecond), cudaSuccess;
}

#include "timing.h"

template <class Launch> void print(const char *name, Launch launch) {
    printf("%s %.0f %.0f\n", name, 1000 * cuprobe::time_ms(launch), 1000 * cuprobe::cold_time_ms(launch));
}

int main() {
    const Cycles work = 100 * microsecond;
    print("short_kernel", [&] { queue(default_stream, 2 * microsecond); });
    print("slow_host", [&] { now += 300 * microsecond, queue(default_stream, work); });
    print("synchronizes", [&] { wait_until(queue(default_stream, work)); });
    print("synchronizes_halfway", [&] { wait_until(queue(default_stream, work / 2)), queue(default_stream, work / 2); });
    print("other_stream", [&] { wait_until(queue(other_stream, work)); });
}
