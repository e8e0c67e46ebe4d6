/* Loads, launches and times kernels for `cuprobe tune`, as the commands on stdin say.
 *
 * A command is a word and numbers. What it gives is held until `finish`, which waits for the GPU
 * and answers with one record. After a call that fails, the harness reports it and exits. */
#include "context.h"
#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#endif

typedef unsigned long long number;

enum { MOST_EVENTS = 256, CHUNK_BYTES = 1 << 22, MOST_PARAMETER_BYTES = 1 << 15 };
enum { COOPERATIVE = 2, CLUSTER_DIMENSION = 4 };

/* CUlaunchAttribute and CUlaunchConfig. */
typedef struct { int id, padding; unsigned value[16]; } attribute;
typedef struct {
    unsigned grid[3], block[3], shared;
    void *stream;
    attribute *attributes;
    unsigned attribute_count;
} config;

static record answer;
static void *events[MOST_EVENTS];
static int event_count;

#define REQUIRE(name, ...) \
    if (!DRIVER(name, __VA_ARGS__)) exit(1)

/* cuprobe ends the harness by closing stdin. */
static number next_number(void) {
    number value;
    if (scanf("%llu", &value) != 1) exit(2);
    return value;
}

static void *next_handle(void) { return (void *)(size_t)next_number(); }

/* Bytes follow their count, after one space. */
static size_t next_count(void) {
    size_t count = (size_t)next_number();
    getchar();
    return count;
}

static void read_bytes(void *to, size_t count) {
    if (!to || fread(to, 1, count, stdin) != count) exit(2);
}

/* With a NUL after them. The caller frees them. */
static char *next_bytes(void) {
    size_t count = next_count();
    char *bytes = (char *)calloc(count + 1, 1);
    read_bytes(bytes, count);
    return bytes;
}

static void give(number value) { record_printf(&answer, "%llu,", value); }

static void begin_answer(void) {
    record_begin(&answer, "answer");
    record_printf(&answer, ",\"values\":[");
    event_count = 0;
}

static void free_memory(void) {
    ENTRY(driver, cuMemGetInfo_v2, size_t *, size_t *);
    size_t available, total;
    REQUIRE(cuMemGetInfo_v2, &available, &total);
    give(available);
}

static void allocate(void) {
    ENTRY(driver, cuMemAlloc_v2, number *, size_t);
    number address;
    REQUIRE(cuMemAlloc_v2, &address, (size_t)next_number());
    give(address);
}

static void release(void) {
    ENTRY(driver, cuMemFree_v2, number);
    REQUIRE(cuMemFree_v2, next_number());
}

static void upload(void) {
    ENTRY(driver, cuMemcpyHtoD_v2, number, const void *, size_t);
    static char chunk[CHUNK_BYTES];
    number address = next_number();
    for (size_t count = next_count(), done = 0, part; done < count; done += part) {
        part = count - done < sizeof chunk ? count - done : sizeof chunk;
        read_bytes(chunk, part);
        REQUIRE(cuMemcpyHtoD_v2, address + done, chunk, part);
    }
}

/* Gives the bytes at an address, eight to a number. */
static void download(void) {
    ENTRY(driver, cuMemcpyDtoH_v2, void *, number, size_t);
    number address = next_number(), words[2048] = {0};
    size_t count = (size_t)next_number();
    if (count > sizeof words) exit(2);
    REQUIRE(cuMemcpyDtoH_v2, words, address, count);
    for (size_t i = 0; i < (count + 7) / 8; i++) give(words[i]);
}

static void copy(void) {
    ENTRY(driver, cuMemcpyDtoDAsync_v2, number, number, size_t, void *);
    number to = next_number(), from = next_number();
    REQUIRE(cuMemcpyDtoDAsync_v2, to, from, (size_t)next_number(), 0);
}

static void set_bytes(void) {
    ENTRY(driver, cuMemsetD8Async, number, unsigned char, size_t, void *);
    number address = next_number(), value = next_number();
    REQUIRE(cuMemsetD8Async, address, (unsigned char)value, (size_t)next_number(), 0);
}

static void load(void) {
    ENTRY(driver, cuModuleLoadData, void **, const void *);
    char *cubin = next_bytes();
    void *module;
    REQUIRE(cuModuleLoadData, &module, cubin);
    give((size_t)module);
    free(cubin);
}

static void unload(void) {
    ENTRY(driver, cuModuleUnload, void *);
    REQUIRE(cuModuleUnload, next_handle());
}

static void find_kernel(void) {
    ENTRY(driver, cuModuleGetFunction, void **, void *, const char *);
    void *module = next_handle(), *kernel;
    char *symbol = next_bytes();
    REQUIRE(cuModuleGetFunction, &kernel, module, symbol);
    give((size_t)kernel);
    free(symbol);
}

/* Gives its address and its size. */
static void find_variable(void) {
    ENTRY(driver, cuModuleGetGlobal_v2, number *, size_t *, void *, const char *);
    void *module = next_handle();
    char *symbol = next_bytes();
    number address;
    size_t size;
    REQUIRE(cuModuleGetGlobal_v2, &address, &size, module, symbol);
    give(address);
    give(size);
    free(symbol);
}

static void set_attribute(void) {
    ENTRY(driver, cuFuncSetAttribute, void *, int, int);
    void *kernel = next_handle();
    int id = (int)next_number();
    REQUIRE(cuFuncSetAttribute, kernel, id, (int)next_number());
}

/* The grid, the block, the dynamic shared memory, the cluster or zeros, and whether it is cooperative. */
static config next_config(attribute attributes[2]) {
    config launch = {{0}, {0}, 0, 0, attributes, 0};
    attribute cluster = {CLUSTER_DIMENSION, 0, {0}}, cooperative = {COOPERATIVE, 0, {1}};
    for (int i = 0; i < 3; i++) launch.grid[i] = (unsigned)next_number();
    for (int i = 0; i < 3; i++) launch.block[i] = (unsigned)next_number();
    launch.shared = (unsigned)next_number();
    for (int i = 0; i < 3; i++) cluster.value[i] = (unsigned)next_number();
    if (cluster.value[0]) attributes[launch.attribute_count++] = cluster;
    if (next_number()) attributes[launch.attribute_count++] = cooperative;
    return launch;
}

static void launch(void) {
    ENTRY(driver, cuLaunchKernelEx, const config *, void *, void **, void **);
    static char bytes[MOST_PARAMETER_BYTES];
    static void *arguments[MOST_PARAMETER_BYTES];
    attribute attributes[2];
    void *kernel = next_handle();
    config launch = next_config(attributes);
    for (size_t count = (size_t)next_number(), used = 0, i = 0; i < count; i++) {
        size_t size = next_count();
        if (!size || used + size > sizeof bytes) exit(2);
        read_bytes(arguments[i] = bytes + used, size);
        used += size;
    }
    REQUIRE(cuLaunchKernelEx, &launch, kernel, arguments, 0);
}

/* Starts or stops the clock. */
static void mark(void) {
    ENTRY(driver, cuEventCreate, void **, unsigned);
    ENTRY(driver, cuEventRecord, void *, void *);
    if (event_count == MOST_EVENTS) exit(2);
    if (!events[event_count]) REQUIRE(cuEventCreate, &events[event_count], 0);
    REQUIRE(cuEventRecord, events[event_count++], 0);
}

/* Ends the answer with the nanoseconds between each pair of marks, and their count. */
static void finish(void) {
    ENTRY(driver, cuCtxSynchronize, void);
    ENTRY(driver, cuEventElapsedTime, float *, void *, void *);
    if (!succeeded("driver", "cuCtxSynchronize", cuCtxSynchronize ? cuCtxSynchronize() : NO_ENTRY_POINT)) exit(1);
    for (int i = 0; i + 1 < event_count; i += 2) {
        float ms;
        REQUIRE(cuEventElapsedTime, &ms, events[i], events[i + 1]);
        give((number)(ms * 1e6 + 0.5));
    }
    record_printf(&answer, "%d]", event_count / 2);
    record_send(&answer);
    begin_answer();
}

static const struct {
    const char *word;
    void (*run)(void);
} commands[] = {
    {"memory", free_memory}, {"allocate", allocate},   {"release", release},         {"upload", upload},
    {"download", download},  {"copy", copy},           {"set", set_bytes},           {"load", load},
    {"unload", unload},      {"kernel", find_kernel},  {"variable", find_variable},  {"attribute", set_attribute},
    {"launch", launch},      {"mark", mark},           {"finish", finish},
};

int main(void) {
    char word[16];
#ifdef _WIN32
    _setmode(_fileno(stdin), _O_BINARY);
#endif
    if (start_driver() < 1 || !enter_context(handles[current_device = 0])) return 1;
    begin_answer();
    while (scanf("%15s", word) == 1) {
        size_t i = 0;
        while (strcmp(word, commands[i].word))
            if (++i == sizeof commands / sizeof *commands) return 2;
        commands[i].run();
    }
    leave_context(handles[0]);
    return report_end();
}
