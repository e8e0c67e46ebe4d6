// What the simulated driver needs besides for `tune`. It runs the harness's own kernels on the host.
// It runs no variant, but acts out `y += a * x` with the fault and the time that the variant's cubin
// spells out as "SIM fault milliseconds". It proves nothing about hardware.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <string>
#include <unistd.h>
#include <vector>

#define __global__
#define __device__
#define __shared__
#define __align__(bytes)
static const struct { unsigned x; } blockIdx = {0}, threadIdx = {0}, blockDim = {1}, gridDim = {1};
template <class To, class From> To bits_as(From from) { To to; memcpy(&to, &from, sizeof to); return to; }
#define __uint_as_float bits_as<float, unsigned>
#define __float_as_uint bits_as<unsigned, float>
#define __double_as_longlong bits_as<long long, double>
template <class T> void atomicMin(T *slot, T value) { if (value < *slot) *slot = value; }
template <class T> void atomicAdd(T *slot, T value) { *slot += value; }
static long long clock64() { return 0; }
#include "../../probes/harness_kernels.cu"
unsigned shared_words[1 << 16];

struct Module { char fault[32]; double ms; int launches; float scale[2]; };
struct Kernel { Module *module; std::string name; };

static double now_ms;
static int status;
static bool has_context;
static std::vector<char *> allocations;

template <class T> T arg(void **args, int i) { T value; memcpy(&value, args[i], sizeof value); return value; }

static void note(const char *what) {
    FILE *log = getenv("SIM_LOG") ? fopen(getenv("SIM_LOG"), "a") : 0;
    if (log) fprintf(log, "%s\n", what), fclose(log);
}

static void act_out(Module &variant, const unsigned *config, void **args) {
    float *y = arg<float *>(args, 0), *x = arg<float *>(args, 1);
    const int n = arg<int>(args, 3);
    const std::string fault = variant.fault;
    note(("variant " + fault).c_str());
    if (has_context) printf("%g ms, grid %u, block %u\n", variant.ms, config[0], config[3]), fflush(stdout);
    if (fault == "hangs") pause();
    if (fault == "crashes") status = 700;
    if (fault != "idles")
        for (int i = 0; i < n; i++) y[i] += arg<float>(args, 2) * variant.scale[1] * x[i];
    if (fault == "rounds") y[7] *= 1.000001f;
    if (fault == "errs" || (fault == "races" && variant.launches > 1)) y[7] += 1;
    if (fault == "varies") y[7] += variant.ms;
    if (fault == "overruns") y[n] = 0;
    if (fault == "underruns") y[-2] = 0;
    if (fault == "scribbles") x[3] = 9;
    if (fault == "strays") allocations[3][0] ^= 1;
    if (fault == "adds_unwritten") y[7] += bits_as<float>(shared_words[50000]);
    if (fault == "maxes_unwritten") y[7] = fmaxf(y[7], bits_as<float>(shared_words[50000]));
    // Like many a kernel, it leaves harmless values there.
    shared_words[50000] = 0;
    variant.launches++;
    // Blocks of 128 threads are the fastest.
    now_ms += variant.ms * (config[3] == 128 ? 1 : 1.5);
}

extern "C" {
int cuMemAlloc_v2(void **memory, size_t size) { allocations.push_back((char *)(*memory = malloc(size))); return 0; }
int cuMemFree_v2(void *memory) { free(memory); return 0; }
int cuMemcpyDtoDAsync_v2(void *to, void *from, size_t size, void *) { memcpy(to, from, size); return 0; }
int cuMemsetD8Async(void *to, unsigned char value, size_t size, void *) { if (size < 1 << 20) memset(to, value, size); return 0; }
int cuEventCreate(double **event, unsigned) { *event = new double; return 0; }
int cuEventRecord(double *event, void *) { *event = now_ms; return 0; }
int cuEventElapsedTime(float *ms, double *start, double *end) { *ms = *end - *start; return 0; }
int cuCtxSynchronize() { return status; }
int cuModuleGetFunction(Kernel **kernel, Module *module, const char *name) { *kernel = new Kernel{module, name}; return 0; }
int cuModuleGetGlobal_v2(void **address, size_t *size, Module *module, const char *) {
    *address = module->scale, *size = sizeof module->scale;
    return 0;
}

int cuModuleLoadData(Module **module, const char *cubin) {
    *module = new Module{"", 1, 0, {1, 1}};
    // The section headers follow all the data.
    const size_t size = cubin[0] == 0x7f ? *(const size_t *)(cubin + 40) : 0;
    const char *script = (const char *)memmem(cubin, size, "SIM ", 4);
    if (script) sscanf(script, "SIM %31s %lf", (*module)->fault, &(*module)->ms);
    return 0;
}

int cuLaunchKernelEx(const unsigned *config, Kernel *kernel, void **a, void **) {
    const auto n = [&](int i) { return arg<number>(a, i); };
    const auto p = [&](int i) { return arg<void *>(a, i); };
    const std::string &name = kernel->name;
    if (name == "fill") fill(p(0), n(1), n(2), n(3), arg<double>(a, 4), arg<double>(a, 5));
    else if (name == "find_changes") find_changes((Chunk *)p(0), (Chunk *)p(1), n(2), n(3), n(4), (number *)p(5));
    else if (name == "compare") compare(p(0), n(1), p(2), n(3), n(4), arg<double>(a, 5), arg<double>(a, 6), (number *)p(7));
    else if (name == "count_exponents") count_exponents(p(0), n(1), n(2), n(3), (unsigned *)p(4));
    else if (name == "add_checksum") add_checksum(p(0), n(1), (number *)p(2));
    else if (name == "fill_shared") fill_shared(n(0), n(1));
    else if (name == "empty_l2") note("emptied L2");
    else if (name != "hold") act_out(*kernel->module, config, a);
    return 0;
}

// What a dispatch file calls. Its launches are printed with their shapes.
int cuDeviceGet(int *device, int ordinal);
int cuCtxGetDevice(int *device) { return has_context ? cuDeviceGet(device, 0) : 201; }
int cuGetErrorName(int, const char **) { return 1; }
int cuPointerGetAttribute(void *, int, void *) { return 1; }
int cuLibraryLoadData(Module **module, const char *cubin) { return cuModuleLoadData(module, cubin); }
int cuLibraryGetKernel(Kernel **kernel, Module *module, const char *name) { has_context = true; return cuModuleGetFunction(kernel, module, name); }
int cuLibraryGetGlobal(void **address, size_t *size, Module *module, const char *name) { return cuModuleGetGlobal_v2(address, size, module, name); }
int cuKernelSetAttribute(int, int, Kernel *, int) { return 0; }
int cuMemcpy(void *to, void *from, size_t size) { memcpy(to, from, size); return 0; }
}
