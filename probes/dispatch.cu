// This part chooses and launches a winner. It is host code, and loads the driver when it runs, so
// it needs no CUDA header or library, and no flag for a target.
#include <atomic>
#include <math.h>
#include <mutex>
#include <stdio.h>
#include <string.h>
#ifdef _WIN32
#define NOMINMAX
#include <windows.h>
#else
#include <dlfcn.h>
#endif

namespace {
namespace cuprobe {

// Arithmetic on sizes. What would overflow or divide by zero clears `ok`.
struct Math {
    typedef long long Whole;
    bool ok = true, is_exact = true;

    Whole fail() { return ok = false; }
    Whole add(Whole a, Whole b) { return fabs((double)a + b) < 9e18 ? a + b : fail(); }
    Whole subtract(Whole a, Whole b) { return fabs((double)a - b) < 9e18 ? a - b : fail(); }
    Whole multiply(Whole a, Whole b) { return fabs((double)a * b) < 9e18 ? a * b : fail(); }
    Whole divide(Whole a, Whole b) { return b && fabs((double)a) < 9e18 ? a / b : fail(); }
    Whole remainder(Whole a, Whole b) { return a - divide(a, b) * b; }
    Whole divide_exactly(Whole a, Whole b) { return is_exact &= !remainder(a, b), divide(a, b); }
    Whole ceil_div(Whole a, Whole b) { return divide(a, b) + (remainder(a, b) && (a < 0) == (b < 0)); }
    Whole power_of_two(Whole bits) { return bits >= 0 && bits < 63 ? 1LL << bits : fail(); }
    Whole shift_right(Whole a, Whole bits) { return bits >= 0 && bits < 64 ? a >> bits : fail(); }
    Whole min(Whole a, Whole b) { return a < b ? a : b; }
    Whole max(Whole a, Whole b) { return a > b ? a : b; }
    double ratio(double a, double b) { return b != 0 ? a / b : fail(); }
    unsigned count(double a) { return (unsigned)(a >= 0 && a < 2147483648.0 && a == floor(a) ? a : fail()); }

    // Stores a scalar argument, unless its type does not hold that whole number.
    template <class T, class Value> void store(unsigned long long &to, Value value) {
        T own = (T)value;
        if ((T)0.5 == 0 && (double)own != (double)value) fail();
        memcpy(&to, &own, sizeof own);
    }
};

struct Dimensions {
    unsigned x, y, z;
    double product() const { return (double)x * y * z; }
};

struct Launch {
    Dimensions grid, block, cluster, shared_bytes;
    // For a kernel that synchronizes its grid, how many blocks run at once.
    unsigned cooperative_blocks;

    bool is_possible() const {
        return grid.product() > 0 && grid.y < 65536 && grid.z < 65536 && block.product() > 0 &&
               block.product() <= 1024 && block.z <= 64 && cluster.product() > 0 &&
               grid.x % cluster.x + grid.y % cluster.y + grid.z % cluster.z == 0 &&
               (!cooperative_blocks || grid.product() <= cooperative_blocks);
    }
};

const int MOST_DEVICES = 256;

// One variant's machine code, which is loaded when it is first needed.
struct Code {
    const unsigned long long *image;
    const char *symbol;
    // The symbols of the kernel's constants.
    const char *const *constants;
    void *library;
    std::atomic<void *> kernel;
    // For each device, one more than the shared memory that it has been allowed.
    std::atomic<unsigned> allowed[MOST_DEVICES];
};

struct Winner {
    const char *gpu;
    int sm_count;
    const long long *size;
    Code *code;
    // Gives the launch and the tuned scalars for a size, or false if it cannot serve that.
    bool (*plan)(const long long *size, Launch &launch, unsigned long long *tuned);
};

struct Kernel {
    const char *name;
    int size_count;
    const char *const *size_names;
    int constant_count;
    const char *const *constant_names;
    int winner_count;
    const Winner *winners;
    // For each constant, and each device within it.
    std::atomic<bool> *is_set;
};

struct Attribute {
    int id;
    union {
        unsigned values[16];
        void *alignment;
    };
};

struct Config {
    Dimensions grid, block;
    unsigned shared_bytes;
    void *stream;
    Attribute *attributes;
    unsigned attribute_count;
};

struct Driver {
    int (*cuInit)(unsigned);
    int (*cuGetErrorName)(int, const char **);
    int (*cuCtxGetDevice)(int *);
    int (*cuCtxSetCurrent)(void *);
    int (*cuCtxSynchronize)();
    int (*cuDevicePrimaryCtxRetain)(void **, int);
    int (*cuPointerGetAttribute)(void *, int, const void *);
    int (*cuDeviceGet)(int *, int);
    int (*cuDeviceGetName)(char *, int, int);
    int (*cuDeviceGetAttribute)(int *, int, int);
    int (*cuLibraryLoadData)(void **, const void *, void *, void *, unsigned, void *, void *, unsigned);
    int (*cuLibraryGetKernel)(void **, void *, const char *);
    int (*cuLibraryGetGlobal)(void **, size_t *, void *, const char *);
    int (*cuKernelSetAttribute)(int, int, void *, int);
    int (*cuMemcpy)(void *, const void *, size_t);
    int (*cuLaunchKernelEx)(const Config *, void *, void **, void **);
    bool is_complete = true;

    template <class Function> void find(Function &function, const char *name) {
#ifdef _WIN32
        static HMODULE library = LoadLibraryExA("nvcuda.dll", NULL, LOAD_LIBRARY_SEARCH_SYSTEM32);
        function = library ? (Function)GetProcAddress(library, name) : nullptr;
#else
        static void *library = dlopen("libcuda.so.1", RTLD_NOW);
        function = library ? (Function)dlsym(library, name) : nullptr;
#endif
        is_complete = is_complete && function;
    }

    Driver() {
        find(cuInit, "cuInit");
        find(cuGetErrorName, "cuGetErrorName");
        find(cuCtxGetDevice, "cuCtxGetDevice");
        find(cuCtxSetCurrent, "cuCtxSetCurrent");
        find(cuCtxSynchronize, "cuCtxSynchronize");
        find(cuDevicePrimaryCtxRetain, "cuDevicePrimaryCtxRetain");
        find(cuPointerGetAttribute, "cuPointerGetAttribute");
        find(cuDeviceGet, "cuDeviceGet");
        find(cuDeviceGetName, "cuDeviceGetName");
        find(cuDeviceGetAttribute, "cuDeviceGetAttribute");
        find(cuLibraryLoadData, "cuLibraryLoadData");
        find(cuLibraryGetKernel, "cuLibraryGetKernel");
        find(cuLibraryGetGlobal, "cuLibraryGetGlobal");
        find(cuKernelSetAttribute, "cuKernelSetAttribute");
        find(cuMemcpy, "cuMemcpy");
        find(cuLaunchKernelEx, "cuLaunchKernelEx");
    }
};

Driver &driver() {
    static Driver one;
    return one;
}

struct Gpu {
    std::atomic<bool> is_known;
    char name[256];
    int sm_count, most_shared_bytes;

    bool suits(const Winner &winner) const { return winner.sm_count == sm_count && !strcmp(winner.gpu, name); }
};

Gpu gpus[MOST_DEVICES];
std::mutex loading;
thread_local char message[1024];

template <class... Values> const char *fail(const char *format, Values... values) {
    snprintf(message, sizeof message, format, values...);
    return message;
}

const char *failed_call(const char *call, int status) {
    const char *name = nullptr;
    driver().cuGetErrorName(status, &name);
    return fail("%s gave %s (%d)", call, name ? name : "an error", status);
}

#define CUPROBE_CALL(function, ...) \
    if (int status = driver().function(__VA_ARGS__)) return failed_call(#function, status)

// Finds the thread's device. A thread that has yet to call CUDA takes that of `buffer`.
const char *find_device(const void *buffer, int &device) {
    enum { SM_COUNT = 16, MOST_SHARED_BYTES = 97, DEVICE_OF_POINTER = 9 };
    if (!driver().is_complete) return "there is no driver for CUDA 12 or later";
    if (driver().cuCtxGetDevice(&device)) {
        void *context;
        int ordinal;
        CUPROBE_CALL(cuInit, 0);
        if (!buffer || driver().cuPointerGetAttribute(&ordinal, DEVICE_OF_POINTER, buffer)) ordinal = 0;
        CUPROBE_CALL(cuDeviceGet, &device, ordinal);
        CUPROBE_CALL(cuDevicePrimaryCtxRetain, &context, device);
        CUPROBE_CALL(cuCtxSetCurrent, context);
    }
    if (device >= MOST_DEVICES) return "there are too many devices";
    Gpu &gpu = gpus[device];
    if (gpu.is_known) return nullptr;
    std::lock_guard<std::mutex> lock(loading);
    if (gpu.is_known) return nullptr;
    CUPROBE_CALL(cuDeviceGetName, gpu.name, sizeof gpu.name, device);
    CUPROBE_CALL(cuDeviceGetAttribute, &gpu.sm_count, SM_COUNT, device);
    CUPROBE_CALL(cuDeviceGetAttribute, &gpu.most_shared_bytes, MOST_SHARED_BYTES, device);
    gpu.is_known = true;
    return nullptr;
}

// Loads the code, and lets it have that much shared memory and any cluster.
const char *prepare(Code &code, int device, unsigned shared_bytes, bool has_cluster) {
    enum { MAX_DYNAMIC_SMEM = 8, ANY_CLUSTER_SIZE = 14 };
    if (code.allowed[device] > shared_bytes && !has_cluster) return nullptr;
    std::lock_guard<std::mutex> lock(loading);
    if (!code.library) {
        CUPROBE_CALL(cuLibraryLoadData, &code.library, code.image, nullptr, nullptr, 0, nullptr, nullptr, 0);
    }
    if (!code.kernel) {
        void *kernel;
        CUPROBE_CALL(cuLibraryGetKernel, &kernel, code.library, code.symbol);
        code.kernel = kernel;
    }
    if (has_cluster) {
        CUPROBE_CALL(cuKernelSetAttribute, ANY_CLUSTER_SIZE, 1, code.kernel, device);
    }
    if (code.allowed[device] <= shared_bytes) {
        CUPROBE_CALL(cuKernelSetAttribute, MAX_DYNAMIC_SMEM, shared_bytes, code.kernel, device);
        code.allowed[device] = shared_bytes + 1;
    }
    return nullptr;
}

const char *not_tuned(const Kernel &kernel, const Gpu &gpu) {
    return fail("%s was not tuned for %s with %d SMs; run `cuprobe tune --save` on that GPU", kernel.name,
                gpu.name, gpu.sm_count);
}

const char *not_served(const Kernel &kernel, const long long *size) {
    char text[512] = "";
    for (int at = 0; at < kernel.size_count; at++) {
        size_t used = strlen(text);
        snprintf(text + used, sizeof text - used, " %s=%lld", kernel.size_names[at], size[at]);
    }
    return fail("no winner of %s can serve%s, by its conditions and its grid; tune it for that size",
                kernel.name, text);
}

// Of two sizes, by the ratios of their values.
double distance(const Kernel &kernel, const long long *a, const long long *b) {
    double product = 1;
    for (int at = 0; at < kernel.size_count; at++) {
        double one = (double)a[at], other = (double)b[at];
        product *= 1 + fabs(one - other) / fmax(1.0, fmin(fabs(one), fabs(other)));
    }
    return product;
}

// `args` point to the values of the arguments, which for the tuned ones are to be in `tuned`.
const char *launch(const Kernel &kernel, const long long *size, void **args, unsigned long long *tuned,
                   const void *buffer, void *stream) {
    enum { COOPERATIVE = 2, CLUSTER = 4, PORTABLE_CLUSTER = 8 };
    int device;
    if (const char *error = find_device(buffer, device)) return error;
    const Winner *nearest = nullptr;
    double least = HUGE_VAL;
    bool is_tuned = false;
    Launch shape;
    for (const Winner *winner = kernel.winners; winner < kernel.winners + kernel.winner_count; winner++) {
        if (!gpus[device].suits(*winner)) continue;
        is_tuned = true;
        double own = distance(kernel, size, winner->size);
        if (own < least && winner->plan(size, shape, tuned) && shape.is_possible() &&
            shape.shared_bytes.x <= (unsigned)gpus[device].most_shared_bytes) {
            nearest = winner;
            least = own;
        }
    }
    if (!nearest) return is_tuned ? not_served(kernel, size) : not_tuned(kernel, gpus[device]);
    for (int at = 0; at < kernel.constant_count; at++) {
        if (!kernel.is_set[at * MOST_DEVICES + device])
            return fail("the constant %s of %s has not been set", kernel.constant_names[at], kernel.name);
    }
    nearest->plan(size, shape, tuned);
    bool has_large_cluster = shape.cluster.product() > PORTABLE_CLUSTER;
    if (const char *error = prepare(*nearest->code, device, shape.shared_bytes.x, has_large_cluster)) return error;

    Attribute attributes[2] = {};
    Config config = {shape.grid, shape.block, shape.shared_bytes.x, stream, attributes, 0};
    if (shape.cluster.product() > 1) {
        attributes[config.attribute_count].id = CLUSTER;
        memcpy(attributes[config.attribute_count++].values, &shape.cluster, sizeof shape.cluster);
    }
    if (shape.cooperative_blocks) {
        attributes[config.attribute_count].id = COOPERATIVE;
        attributes[config.attribute_count++].values[0] = 1;
    }
    CUPROBE_CALL(cuLaunchKernelEx, &config, nearest->code->kernel, args, nullptr);
    return nullptr;
}

// Gives the constant that is `number` to each winner of the thread's device, between launches.
inline const char *set_constant(const Kernel &kernel, int number, const void *data, size_t bytes) {
    int device;
    if (const char *error = find_device(data, device)) return error;
    CUPROBE_CALL(cuCtxSynchronize);
    bool is_tuned = false;
    for (const Winner *winner = kernel.winners; winner < kernel.winners + kernel.winner_count; winner++) {
        if (!gpus[device].suits(*winner)) continue;
        is_tuned = true;
        if (const char *error = prepare(*winner->code, device, 0, false)) return error;
        void *address;
        size_t room;
        CUPROBE_CALL(cuLibraryGetGlobal, &address, &room, winner->code->library, winner->code->constants[number]);
        if (room < bytes) return fail("%s has %zu bytes, and gets %zu", kernel.constant_names[number], room, bytes);
        CUPROBE_CALL(cuMemcpy, address, data, bytes);
    }
    if (!is_tuned) return not_tuned(kernel, gpus[device]);
    CUPROBE_CALL(cuCtxSynchronize);
    kernel.is_set[number * MOST_DEVICES + device] = true;
    return nullptr;
}

#undef CUPROBE_CALL

}  // namespace cuprobe
}  // namespace
