// A kernel's variants, for `cuprobe run PROBE --kernel FILE`. Probes get this as the second half
// of cuprobe.cuh, and it uses the first.
#ifndef CUPROBE_VARIANTS_CUH
#define CUPROBE_VARIANTS_CUH

namespace cuprobe {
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
