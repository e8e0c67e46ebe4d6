// For probes that cuprobe runs: typed values, checked calls, timing, and a kernel's variants.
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

    void start_clock(cudaEvent_t start, bool is_warm_up) {
#ifdef __CUDACC__
        if (cycles || is_cold) hold<is_cold><<<blocks, hold_threads>>>(cycles, zeros, count);
#else
        static_assert(!is_cold, "cold_time_ms needs nvcc");
#endif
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
    cudaEvent_t start, stop;
    CUPROBE_CHECK(cudaEventCreate(&start));
    CUPROBE_CHECK(cudaEventCreate(&stop));
    if (repeats < 1) repeats = 1;
    float *sorted = new float[repeats];
    for (int i = -warm_ups; i < repeats; i++) {
        float ms;
        hold.start_clock(start, i < 0);
        launch();
        check(cudaGetLastError(), "the timed launch", __FILE__, __LINE__);
        hold.adjust(start);
        CUPROBE_CHECK(cudaEventRecord(stop));
        check(cudaEventSynchronize(stop), "the timed kernel", __FILE__, __LINE__);
        CUPROBE_CHECK(cudaEventElapsedTime(&ms, start, stop));
        if (i < 0) continue;
        int at = i;
        for (; at > 0 && sorted[at - 1] > ms; at--) sorted[at] = sorted[at - 1];
        sorted[at] = ms;
    }
    float median = sorted[repeats / 2];
    delete[] sorted;
    CUPROBE_CHECK(cudaEventDestroy(start));
    CUPROBE_CHECK(cudaEventDestroy(stop));
    return median;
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

// ---- Variants, for `cuprobe run PROBE --kernel FILE`

namespace detail {

inline void report_fault(const char *kind, const char *message) {
    printf("@cuprobe {\"record\":\"fault\",\"kind\":\"%s\",\"message\":", kind);
    json::put(message);
    json::end();
}

// For a mistake in the probe, which every variant would meet.
inline void stop_sweep(const char *format, const char *name) {
    char message[400];
    snprintf(message, sizeof message, format, name);
    report_fault("probe", message);
    exit(1);
}

// Calls the driver through the runtime, so that a probe needs no -lcuda. The runtime's own calls
// for cubins came only with CUDA 12.8.
template <class... Args> class DriverCall {
    void *entry;

  public:
    const char *const name;

    explicit DriverCall(const char *function) : entry(0), name(function) {
#if CUDART_VERSION >= 13000
        CUPROBE_CHECK(cudaGetDriverEntryPointByVersion(name, &entry, 12000, cudaEnableDefault));
#else
        CUPROBE_CHECK(cudaGetDriverEntryPoint(name, &entry, cudaEnableDefault));
#endif
        if (!entry) stop_sweep("the driver lacks %s", name);
    }

    int operator()(Args... args) const { return ((int (*)(Args...))entry)(args...); }
};

// Reads the list of variants that cuprobe wrote: words that each end in a NUL.
struct Words {
    const char *at;

    const char *next() {
        const char *word = at;
        at += strlen(word) + 1;
        return word;
    }

    int number() { return atoi(next()); }
};

// The list, which the caller frees.
inline char *read_list(const char *dir) {
    static int calls;
    if (calls++) stop_sweep("%s can be called only once", "each_variant");
    char path[4200];
    snprintf(path, sizeof path, "%s/variants", dir);
    FILE *file = fopen(path, "rb");
    if (!file || fseek(file, 0, SEEK_END)) stop_sweep("cannot read %s", path);
    const size_t size = (size_t)ftell(file);
    char *list = (char *)malloc(size);
    rewind(file);
    if (!list || fread(list, 1, size, file) != size) stop_sweep("cannot read %s", path);
    fclose(file);
    return list;
}

// The kinds of argument: `f` is a real number, `i` an integer or a pointer, `b` any other bytes.
template <class Any> char kind_of(const Any &) { return __is_class(Any) || __is_union(Any) ? 'b' : 'i'; }
inline char kind_of(const float &) { return 'f'; }
inline char kind_of(const double &) { return 'f'; }

inline const char *kind_name(char kind) {
    return kind == 'f' ? "a real number" : kind == 'i' ? "an integer or a pointer" : "a value";
}

}  // namespace detail

// One point's kernel, loaded. Once it has failed, its launches do nothing and its values are dropped.
class Variant {
  public:
    // A parameter as an int, or as another type of number, such as `param<float>("ALPHA")`.
    template <class Number = int> Number param(const char *name) const {
        const char *text = text_param(name);
        const bool is_bool = !strcmp(text, "true") || !strcmp(text, "false");
        char *end;
        const long double number = strtold(is_bool ? (*text == 't' ? "1" : "0") : text, &end);
        const bool is_whole = (Number)0.5 != 0.5;
        if (*end || !*text || (is_whole && (Number)number != number))
            detail::stop_sweep("the value of %s does not fit the type that param() gives", name);
        return (Number)number;
    }

    // Any parameter, as text.
    const char *text_param(const char *name) const {
        detail::Words words = params;
        for (int left = words.number(); left > 0; left--) {
            const char *own = words.next(), *text = words.next();
            if (!strcmp(own, name)) return text;
        }
        detail::stop_sweep("the variants have no parameter %s", name);
        return 0;
    }

    // The device address of a `__device__` or `__constant__` variable of the kernel's file.
    void *global(const char *name) const {
        static const detail::DriverCall<void **, size_t *, void *, const char *> find("cuModuleGetGlobal");
        void *address = 0;
        const int status = find(&address, 0, image, name), not_found = 500;
        if (status == not_found) detail::stop_sweep("the kernel's file has no variable %s", name);
        if (!status) return address;
        // After a kernel that crashed every call fails, and that is this variant's fault alone.
        detail::report_failure("driver", status, find.name, "the variant");
        exit(1);
    }

    // As many blocks as the GPU holds at once. If not even one fits, the launch says why.
    unsigned persistent_grid(dim3 block, size_t dynamic_smem = 0) {
        static const detail::DriverCall<int *, void *, int, size_t> ask("cuOccupancyMaxActiveBlocksPerMultiprocessor");
        int blocks = 0;
        if (allow(dynamic_smem)) call(ask, &blocks, kernel, (int)(block.x * block.y * block.z), dynamic_smem);
        return blocks ? blocks * detail::attribute(cudaDevAttrMultiProcessorCount) : 1;
    }

    // Launches it on the default stream. Each argument must have its parameter's type: none is converted.
    template <class... Args> void launch(dim3 grid, dim3 block, size_t dynamic_smem, Args... args) {
        typedef unsigned Size;
        static const detail::DriverCall<void *, Size, Size, Size, Size, Size, Size, Size, void *, void **, void **>
            start("cuLaunchKernel");
        const size_t sizes[] = {sizeof args..., 0};
        const char kinds[] = {detail::kind_of(args)..., 0};
        void *addresses[] = {(void *)&args..., 0};
        if (!accepts(sizes, kinds) || !allow(dynamic_smem)) return;
        last_block = block.x * block.y * block.z;
        last_smem = dynamic_smem;
        call(start, kernel, grid.x, grid.y, grid.z, block.x, block.y, block.z, (Size)dynamic_smem, (void *)0,
             addresses, (void **)0);
    }

    // Records that it is wrong. The probe then starts again, since its inputs may be spoiled too.
    void fail(const char *why) {
        if (has_failed) return;
        detail::report_fault("wrong", why);
        has_failed = is_wrong = true;
    }

  private:
    template <class Body> friend void each_variant(const char *, Body);

    const char *file = 0, *symbol = 0;
    detail::Words params = {0}, signature = {0};
    void *image = 0, *kernel = 0;
    size_t allowed_smem = 0, last_smem = 0;
    unsigned last_block = 0;
    bool has_failed = false, is_wrong = false;

    // Reads the next variant, and says which of its kernels have `name`.
    Variant(detail::Words &words, const char *name, int index) : file(words.next()), params(words) {
        for (int left = 2 * words.number(); left > 0; left--) words.next();
        int matches = 0, match = 0;
        for (int i = 0, kernels = words.number(); i < kernels; i++) {
            const char *loadable = words.next();  // empty if --where rules the kernel out
            bool is_named = false;
            for (int left = words.number(); left > 0; left--) is_named |= !strcmp(words.next(), name);
            if (is_named) matches++, match = i, symbol = loadable, signature = words;
            for (int left = words.number(); left > 0; left--) words.next();
        }
        if (matches != 1 || !*symbol) symbol = 0;
        printf("@cuprobe {\"record\":\"variant\",\"index\":%d,\"matches\":%d,\"kernel\":%d,\"name\":", index, matches, match);
        json::put(name);
        json::end();
    }

    Variant(const Variant &) = delete;

    template <class Call, class... Args> bool call(const Call &function, Args... args) {
        if (has_failed) return false;
        const int status = function(args...);
        if (status) detail::report_failure("driver", status, function.name, "the variant");
        has_failed = status != 0;
        return !has_failed;
    }

    bool load(const char *dir) {
        static const detail::DriverCall<void **, const char *> open("cuModuleLoad");
        static const detail::DriverCall<void **, void *, const char *> find("cuModuleGetFunction");
        char path[4200];
        snprintf(path, sizeof path, "%s/%s", dir, file);
        return symbol && call(open, &image, path) && call(find, &kernel, image, symbol);
    }

    // More than 48 KiB of dynamic shared memory must be asked for first.
    bool allow(size_t bytes) {
        static const detail::DriverCall<void *, int, int> set("cuFuncSetAttribute");
        if (bytes <= allowed_smem) return true;
        allowed_smem = bytes;
        const int most = 0x7fffffff;
        return call(set, kernel, (int)cudaFuncAttributeMaxDynamicSharedMemorySize, bytes > most ? most : (int)bytes);
    }

    // Holds the arguments against the kernel's parameters, each of which is written as `f4`.
    bool accepts(const size_t *sizes, const char *kinds) {
        if (has_failed) return false;
        detail::Words words = signature;
        const int wanted = words.number(), given = (int)strlen(kinds);
        char message[200] = "";
        if (wanted != given) snprintf(message, sizeof message, "the kernel takes %d arguments, and got %d", wanted, given);
        for (int i = 0; i < wanted && !*message; i++) {
            const char *parameter = words.next();
            const int size = atoi(parameter + 1);
            const bool kinds_agree = *parameter == kinds[i] || *parameter == 'b' || kinds[i] == 'b';
            if (size != (int)sizes[i] || !kinds_agree)
                snprintf(message, sizeof message, "argument %d is %s of %d bytes, and the kernel takes %s of %d", i + 1,
                         detail::kind_name(kinds[i]), (int)sizes[i], detail::kind_name(*parameter), size);
        }
        if (*message) detail::report_fault("arguments", message);
        has_failed = *message != 0;
        return !has_failed;
    }

    // Ends the probe if the next variant could not trust the context or the inputs.
    void finish(int index) {
        static const detail::DriverCall<void *> unload("cuModuleUnload");
        const cudaError_t status = cudaDeviceSynchronize(), unchecked = cudaGetLastError();
        if (status || unchecked)
            detail::report_failure("runtime", status ? status : unchecked, status ? "the kernel" : "an unchecked call", "the variant");
        if (image && !status) unload(image);
        fprintf(stderr, "@cuprobe {\"record\":\"stderr_end\",\"index\":%d}\n", index);
        fflush(stderr);
        const bool ends_probe = status || is_wrong;
        printf("@cuprobe {\"record\":\"variant_end\",\"block\":%u,\"dynamic_smem_bytes\":%zu,\"ends_probe\":", last_block, last_smem);
        json::put(ends_probe);
        json::end();
        if (ends_probe) exit(1);
    }
};

// Calls `body` with the kernel of this name at each point. What the probe did before is done again
// only after a variant that was wrong, crashed or hung.
template <class Body> void each_variant(const char *name, Body body) {
    const char *dir = getenv("CUPROBE_VARIANTS");
    if (!dir) {
        fputs("each_variant needs `cuprobe run PROBE --kernel FILE`\n", stderr);
        exit(1);
    }
    // This also makes the context. A fault that is already there is no variant's.
    check(cudaFree(0), "the work before each_variant", __FILE__, __LINE__);
    check(cudaDeviceSynchronize(), "the work before each_variant", __FILE__, __LINE__);
    check(cudaGetLastError(), "the work before each_variant", __FILE__, __LINE__);
    char *list = detail::read_list(dir);
    detail::Words words = {list};
    for (int index = 0, count = words.number(); index < count; index++) {
        Variant variant(words, name, index);
        if (variant.load(dir)) body(variant);
        variant.finish(index);
    }
    free(list);
}

}  // namespace cuprobe

#endif
