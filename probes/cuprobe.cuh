// For probes that cuprobe runs: typed values, checked calls, and timing.
#ifndef CUPROBE_CUH
#define CUPROBE_CUH

// These are C's headers because C++'s would double the time of a compile.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Ends the probe with the name and number of a runtime call that fails.
#define CUPROBE_CHECK(...) cuprobe::check((__VA_ARGS__), #__VA_ARGS__, __FILE__, __LINE__)

namespace cuprobe {
namespace json {

inline void put(const char *text) {
    putchar('"');
    for (; text && *text; text++) {
        unsigned char c = (unsigned char)*text;
        printf(c < ' ' || c == '"' || c == '\\' ? "\\u%04x" : "%c", c);
    }
    putchar('"');
}

// With the fewest digits, from 6 on, that read back as the same number.
template <class Real> void put_real(Real number) {
    char text[40] = "null";  // JSON has no NaN or infinity.
    for (int digits = 6; digits <= 17 && number - number == 0; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, (double)number);
        if ((Real)strtod(text, 0) == number) break;
    }
    for (char *c = text; *c; c++) putchar(*c == ',' ? '.' : *c);  // in any locale
}

inline void put(bool flag) { fputs(flag ? "true" : "false", stdout); }
inline void put(long long number) { printf("%lld", number); }
inline void put(long number) { printf("%ld", number); }
inline void put(int number) { printf("%d", number); }
inline void put(unsigned long long number) { printf("%llu", number); }
inline void put(unsigned long number) { printf("%lu", number); }
inline void put(unsigned number) { printf("%u", number); }
inline void put(double number) { put_real(number); }
inline void put(float number) { put_real(number); }
// Any other pointer would pass for a bool.
void put(const void *) = delete;
template <class Text> auto put(const Text &text) -> decltype(void(text.c_str())) { put(text.c_str()); }

inline void begin(const char *name) {
    fputs("@cuprobe {\"record\":\"value\",\"name\":", stdout);
    put(name);
    fputs(",\"value\":", stdout);
}

inline void end() {
    fputs("}\n", stdout);
    fflush(stdout);
}

}  // namespace json

// Reports a number, a bool or a string.
template <class Value> void report(const char *name, const Value &value) {
    json::begin(name);
    json::put(value);
    json::end();
}

// Reports a list of them.
template <class Value> void report(const char *name, const Value *values, size_t count) {
    json::begin(name);
    putchar('[');
    for (size_t i = 0; i < count; i++) {
        if (i) putchar(',');
        json::put(values[i]);
    }
    putchar(']');
    json::end();
}

namespace detail {

inline void report_failure(const char *api, int status, const char *call, const char *place) {
    printf("@cuprobe {\"record\":\"failure\",\"api\":\"%s\",\"status\":%d,\"call\":", api, status);
    json::put(call);
    fputs(",\"detail\":", stdout);
    json::put(place);
    json::end();
}

}  // namespace detail

inline void check(cudaError_t status, const char *call, const char *file, int line) {
    if (status == cudaSuccess) return;
    char place[1024];
    snprintf(place, sizeof place, "%s:%d", file, line);
    detail::report_failure("runtime", (int)status, call, place);
    exit(1);
}

// ---- Timing

namespace detail {

inline int attribute(cudaDeviceAttr which) {
    int ordinal, number;
    CUPROBE_CHECK(cudaGetDevice(&ordinal));
    CUPROBE_CHECK(cudaDeviceGetAttribute(&number, which, ordinal));
    return number;
}

#ifdef __CUDACC__
// Keeps the GPU busy while the host queues a timed launch. Before a cold one it reads a buffer of
// zeros, which pushes all else out of L2 and, unlike a write, leaves nothing to write back.
template <bool is_cold> __global__ void hold(long long cycles, uint4 *zeros, size_t count) {
    const size_t stride = (size_t)gridDim.x * blockDim.x;
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; is_cold && i < count; i += stride) {
        const uint4 four = zeros[i];
        if (four.x | four.y | four.z | four.w) zeros[0].x = 0;  // or the load would be left out
    }
    if (threadIdx.x == 0)
        for (const long long first = clock64(); clock64() - first < cycles;) {}
    __syncthreads();
}
#endif

// What comes before each timed launch. It is a template so that only a probe that times gets a kernel.
template <bool is_cold> class Hold {
    // About 50 us and 3 ms. Names in capitals are left to the author's -D flags.
    enum { fewest_cycles = 100000, most_cycles = 6400000, hold_threads = 256 };
    long long cycles;
    bool has_given_up;
    int blocks;
    uint4 *zeros;
    size_t count;

  public:
    Hold() : cycles(0), has_given_up(false), zeros(0), count(0) {
        // It fills every SM, so that a kernel on another stream cannot run before the clock starts.
        blocks = attribute(cudaDevAttrMultiProcessorCount) * (attribute(cudaDevAttrMaxThreadsPerMultiProcessor) / hold_threads);
        if (!is_cold) return;
        count = 4 * (size_t)attribute(cudaDevAttrL2CacheSize) / sizeof *zeros;
        CUPROBE_CHECK(cudaMalloc(&zeros, count * sizeof *zeros));
        CUPROBE_CHECK(cudaMemset(zeros, 0, count * sizeof *zeros));
    }

    ~Hold() {
        if (zeros) cudaFree(zeros);
    }

    void start_clock(cudaEvent_t before, cudaEvent_t start, bool is_warm_up) {
#ifdef __CUDACC__
        if (cycles || is_cold) hold<is_cold><<<blocks, hold_threads>>>(cycles, zeros, count);
#else
        static_assert(!is_cold, "cold_time_ms needs nvcc");
#endif
        CUPROBE_CHECK(cudaEventRecord(before));
        CUPROBE_CHECK(cudaEventRecord(start));
        // A warm-up must find the default stream idle, to show what it queues there, and a cold
        // launch must not overlap the emptying of L2.
        if (!cycles && (is_warm_up || is_cold)) CUPROBE_CHECK(cudaEventSynchronize(start));
    }

    // Chooses the next hold. If the clock started before the launch returned, the GPU may have
    // waited for the host.
    void adjust(cudaEvent_t start) {
        const bool may_need_more = !has_given_up && cudaEventQuery(start) == cudaSuccess;
        if (may_need_more && !cycles) {
            // Only work on the default stream waits for a hold. A copy on another would hide behind it.
            if (cudaStreamQuery(0) == cudaErrorNotReady) cycles = fewest_cycles;
        } else if (may_need_more) {
            // Code that outlasts even the longest hold waits for the GPU itself, and no hold can help it.
            has_given_up = cycles >= most_cycles;
            cycles = has_given_up ? 0 : 4 * cycles;
        }
        cudaGetLastError();  // "not ready" is no fault
    }
};

template <bool is_cold, class Launch> float median_ms(Launch &launch, int repeats, int warm_ups) {
    Hold<is_cold> hold;
    cudaEvent_t before, start, stop;
    CUPROBE_CHECK(cudaEventCreate(&before));
    CUPROBE_CHECK(cudaEventCreate(&start));
    CUPROBE_CHECK(cudaEventCreate(&stop));
    if (repeats < 1) repeats = 1;
    float *sorted = new float[repeats];
    // Two events with nothing between them are over a microsecond apart, which is none of the launch's.
    float events_ms = 0;
    for (int i = -warm_ups; i < repeats; i++) {
        float ms, empty_ms;
        hold.start_clock(before, start, i < 0);
        launch();
        check(cudaGetLastError(), "the timed launch", __FILE__, __LINE__);
        hold.adjust(start);
        CUPROBE_CHECK(cudaEventRecord(stop));
        check(cudaEventSynchronize(stop), "the timed kernel", __FILE__, __LINE__);
        CUPROBE_CHECK(cudaEventElapsedTime(&ms, start, stop));
        CUPROBE_CHECK(cudaEventElapsedTime(&empty_ms, before, start));
        if (i == -warm_ups || empty_ms < events_ms) events_ms = empty_ms;
        if (i < 0) continue;
        int at = i;
        for (; at > 0 && sorted[at - 1] > ms; at--) sorted[at] = sorted[at - 1];
        sorted[at] = ms;
    }
    const float median = sorted[repeats / 2];
    delete[] sorted;
    CUPROBE_CHECK(cudaEventDestroy(before));
    CUPROBE_CHECK(cudaEventDestroy(start));
    CUPROBE_CHECK(cudaEventDestroy(stop));
    return median > events_ms ? median - events_ms : 0;
}

}  // namespace detail

// The median time that the GPU takes for what `launch` queues on the default stream, after a
// warm-up. Each launch finds in L2 what the one before left there.
template <class Launch> float time_ms(Launch launch, int repeats = 21, int warm_ups = 3) {
    return detail::median_ms<false>(launch, repeats, warm_ups);
}

// The same, but each launch starts with none of its data in L2.
template <class Launch> float cold_time_ms(Launch launch, int repeats = 21, int warm_ups = 3) {
    return detail::median_ms<true>(launch, repeats, warm_ups);
}

}  // namespace cuprobe

#endif
