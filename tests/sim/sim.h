/* The state of a simulated machine, shared by the simulated driver, runtime and NVML.
 * It runs no kernels and proves nothing about hardware.
 *
 * SIM_GPUS     GPUs in CUDA's order, separated by `;`, each as `key=value` pairs separated by `,`
 * SIM_FAULTS   `call=what` pairs: a status number, or hang, crash, exit, flood, noise or fork
 * SIM_VERSION  the driver's CUDA version, such as 13000
 * SIM_LOG      a file that gets the name of each call
 */
#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    char name[256];
    long long cc, sms, cores, bus, id, memory, free, bus_bits;
    long long parent;       /* for a MIG instance, the id of its GPU */
    long long split;        /* a GPU in MIG mode, which only NVML lists */
    long long context;      /* the status of creating a context */
    long long lost;         /* every query fails */
    long long no_nvml_free; /* NVML cannot report memory, as on GB10 */
    long long mps;
} gpu;

static gpu gpus[64], *visible[64];
static int gpu_count, visible_count;

static long long number(const char *spec, const char *key, long long otherwise) {
    char pattern[64];
    snprintf(pattern, sizeof pattern, ",%s=", key);
    const char *at = strstr(spec, pattern);
    return at ? atoll(at + strlen(pattern)) : otherwise;
}

static long long setting(const char *name, long long otherwise) {
    return getenv(name) ? atoll(getenv(name)) : otherwise;
}

static void load_gpus(void) {
    char *all = strdup(getenv("SIM_GPUS") ? getenv("SIM_GPUS") : ""), *spec;
    for (gpu_count = 0; (spec = strsep(&all, ";")) && *spec; gpu_count++) {
        gpu *g = &gpus[gpu_count];
        sscanf(spec, "%255[^,]", g->name);
        if (getenv("SIM_NAME")) snprintf(g->name, sizeof g->name, "%s", getenv("SIM_NAME"));
        g->cc = number(spec, "cc", 90);
        g->sms = number(spec, "sms", 132);
        g->cores = number(spec, "cores", 0);
        g->bus = number(spec, "bus", gpu_count + 1);
        g->id = number(spec, "id", g->bus);
        g->memory = number(spec, "memory", 85017493504);
        g->free = number(spec, "free", g->memory - g->id);
        g->bus_bits = number(spec, "bus_bits", 5120);
        g->parent = number(spec, "parent", 0);
        g->split = number(spec, "split", 0);
        g->context = number(spec, "context", 0);
        g->lost = number(spec, "lost", 0);
        g->no_nvml_free = number(spec, "no_nvml_free", 0);
        g->mps = number(spec, "mps", 0);
    }
}

/* Logs the call and acts out its fault. Gives the status to return, or 0 to go on. */
static int enter(const char *call) {
    if (getenv("SIM_LOG")) {
        FILE *log = fopen(getenv("SIM_LOG"), "a");
        fprintf(log, "%s\n", call);
        fclose(log);
    }
    const char *fault = getenv("SIM_FAULTS") ? strstr(getenv("SIM_FAULTS"), call) : 0;
    if (!fault || fault[strlen(call)] != '=') return 0;
    fault += strlen(call) + 1;
    if (!strncmp(fault, "fork", 4) && fork()) return 0;
    if (!strncmp(fault, "hang", 4) || !strncmp(fault, "fork", 4)) {
        signal(SIGTERM, SIG_IGN);
        sleep(60);
        _exit(1);
    }
    if (!strncmp(fault, "crash", 5)) raise(SIGSEGV);
    if (!strncmp(fault, "exit", 4)) exit(0);
    if (!strncmp(fault, "noise", 5)) printf("999\n\xff\xfe{\"sm_count\": 7} no newline");
    while (!strncmp(fault, "flood", 5)) printf("%01000d\n", 0);
    return atoi(fault);
}
#define ENTER() \
    do { \
        int status = enter(__func__); \
        if (status) return status; \
    } while (0)

/* Every byte of a UUID is the GPU's id. */
static inline void uuid_text(char *text, const gpu *g) {
    text += sprintf(text, g->parent ? "MIG" : "GPU");
    for (int i = 0; i < 16; i++)
        text += sprintf(text, "%s%02x", i == 0 || (i >= 4 && i <= 10 && i % 2 == 0) ? "-" : "",
                        (unsigned char)g->id);
}

static int by_bus(const void *a, const void *b) {
    return (int)((*(gpu *const *)a)->bus - (*(gpu *const *)b)->bus);
}

/* Applies CUDA's variables as a real driver does. Gives the status of cuInit. */
static inline int start_cuda(void) {
    gpu *usable[64];
    int count = 0;
    load_gpus();
    for (int i = 0; i < gpu_count; i++)
        if (!gpus[i].split) usable[count++] = &gpus[i];
    const char *order = getenv("CUDA_DEVICE_ORDER");
    if (order && !strcmp(order, "PCI_BUS_ID")) qsort(usable, count, sizeof *usable, by_bus);

    visible_count = 0;
    if (!getenv("CUDA_VISIBLE_DEVICES")) memcpy(visible, usable, sizeof *usable * (visible_count = count));
    char *list = getenv("CUDA_VISIBLE_DEVICES") ? strdup(getenv("CUDA_VISIBLE_DEVICES")) : 0, *item;
    while ((item = strsep(&list, ",")) && *item) {
        gpu *found = 0;
        for (int i = 0; i < count; i++) {
            char uuid[64], ordinal[16];
            uuid_text(uuid, usable[i]);
            sprintf(ordinal, "%d", i);
            if (!strcmp(item, ordinal) || !strncmp(item, uuid, strlen(item))) found = usable[i];
        }
        if (!found) break;
        for (int i = 0; i < visible_count; i++)
            if (visible[i] == found) return 101;
        visible[visible_count++] = found;
    }
    return visible_count ? 0 : 100;
}

/* Points `g` at a visible device, or returns the status that a real driver would. */
#define DEVICE(ordinal) \
    if (ordinal < 0 || ordinal >= visible_count) return 101; \
    gpu *g = visible[ordinal]; \
    if (g->lost) return 999

static inline int attribute(int *value, int id, const gpu *g) {
    const long long known[][2] = {
        {10, 32}, {13, 1980000}, {16, g->sms}, {20, 0}, {36, g->bus_bits ? 2619000 : 0},
        {37, g->bus_bits}, {38, 52428800}, {39, 2048}, {75, g->cc / 10}, {76, g->cc % 10},
        {81, 233472}, {82, 65536}, {97, 232448}, {106, 32}, {111, 1024}, {131, -1}, {133, g->mps}, {250, 7}};
    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
        if (known[i][0] == id) return *value = (int)known[i][1], 0;
    return 1;
}
