/* A simulated libcuda.so.1. Device handles are not ordinals, so that mixing them up shows. */
#include "sim.h"
#include <dlfcn.h>

enum { HANDLE_BASE = 100 };
#define HANDLE(handle) DEVICE(handle - HANDLE_BASE)
static gpu *current;

int cuInit(unsigned flags) { ENTER(); return start_cuda(); }
int cuDriverGetVersion(int *version) { *version = setting("SIM_VERSION", 13050); return 0; }
int cuDeviceGetCount(int *count) { ENTER(); *count = visible_count; return 0; }
int cuDeviceGet(int *handle, int ordinal) { ENTER(); *handle = HANDLE_BASE + ordinal; return 0; }
int cuDeviceGetAttribute(int *value, int id, int h) { ENTER(); HANDLE(h); return attribute(value, id, g); }
int cuDeviceGetName(char *name, int size, int h) { ENTER(); HANDLE(h); snprintf(name, size, "%s", g->name); return 0; }
int cuDeviceGetUuid(char *uuid, int h) { ENTER(); HANDLE(h); memset(uuid, g->parent ? g->parent : g->id, 16); return 0; }
int cuDeviceGetUuid_v2(char *uuid, int h) { ENTER(); HANDLE(h); memset(uuid, g->id, 16); return 0; }
int cuDeviceGetPCIBusId(char *id, int size, int h) { ENTER(); HANDLE(h); snprintf(id, size, "0000:%02llX:00.0", g->bus); return 0; }
int cuDeviceTotalMem(unsigned *bytes, int h) { ENTER(); HANDLE(h); *bytes = (unsigned)g->memory; return 0; }
int cuDeviceTotalMem_v2(size_t *bytes, int h) { ENTER(); HANDLE(h); *bytes = g->memory; return 0; }

int cuDeviceCanAccessPeer(int *can, int h, int peer) {
    ENTER();
    HANDLE(h);
    *can = g->cc == visible[peer - HANDLE_BASE]->cc;
    return 0;
}

int cuDevicePrimaryCtxRetain(void **context, int h) { ENTER(); HANDLE(h); *context = g; return g->context; }
int cuDevicePrimaryCtxRelease_v2(int h) { ENTER(); return 0; }
int cuCtxSetCurrent(void *context) { ENTER(); current = context; return 0; }
int cuMemGetInfo(unsigned *free, unsigned *total) { *free = current->free; *total = current->memory; return 0; }
int cuMemGetInfo_v2(size_t *free, size_t *total) { ENTER(); *free = current->free; *total = current->memory; return 0; }

/* Kernels run no code. A feature's kernel reports success, unless SIM_WRONG names its file. */
static int is_wrong;
int cuMemAlloc_v2(void **memory, size_t size) { ENTER(); *memory = malloc(size); return 0; }
int cuMemcpyHtoD_v2(void *to, const void *from, size_t size) { memcpy(to, from, size); return 0; }
int cuMemcpyDtoH_v2(void *to, const void *from, size_t size) { memcpy(to, from, size); return 0; }
int cuModuleLoadData(void **module, const void *image) { ENTER(); return 0; }
int cuModuleGetFunction(void **kernel, void *module, const char *name) { return 0; }
int cuModuleGetGlobal(void **address, size_t *bytes, void *module, const char *name) { return setting("SIM_SPOILED", 500); }
int cuModuleUnload(void *module) { return 0; }
int cuFuncSetAttribute(void *kernel, int id, int value) { return 0; }

int cuModuleLoad(void **module, const char *file) {
    ENTER();
    is_wrong = getenv("SIM_WRONG") && strstr(file, getenv("SIM_WRONG"));
    return access(file, R_OK) ? 301 : 0;
}

int cuLaunchKernel(void *kernel, unsigned blocks, unsigned y, unsigned z, unsigned threads, unsigned ty,
                   unsigned tz, unsigned shared, void *stream, unsigned ***arguments, void **extra) {
    if (threads * ty * tz > 1024) return 1;
    for (unsigned i = 0; i < blocks * threads; i++) (*arguments[0])[i] = !is_wrong || i;
    return 0;
}

int cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, void *kernel, int threads, size_t shared) {
    *blocks = 233472 / (shared + 1024);
    return 0;
}

/* The SMs come in groups of 18, and one of what is left. An SM holds 8 blocks of clusters. */
int cuOccupancyMaxActiveClusters(int *clusters, void *kernel, const unsigned *config) {
    ENTER();
    int blocks, size = config[0];
    cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, 32, config[6]);
    if (blocks > 8) blocks = 8;
    *clusters = current->sms / 18 * (18 * blocks / size) + current->sms % 18 * blocks / size;
    return size > 14 ? 912 : 0;
}

/* Enough for the real runtime to reach its start-up errors. */
int cuGetProcAddress_v2(const char *name, void **entry, int version, unsigned long long flags, int *found) {
    const char *symbol = strcmp(name, "cuGetProcAddress") || version < 12000 ? name : "cuGetProcAddress_v2";
    *entry = dlsym(dlopen("libcuda.so.1", RTLD_LAZY), symbol);
    if (found) *found = !*entry;
    return 0;
}
int cuGetProcAddress(const char *name, void **entry, int version, unsigned long long flags) {
    return cuGetProcAddress_v2(name, entry, version, flags, 0);
}
