// The kernels with which `cuprobe tune` fills buffers, checks them and empties L2.
//
// Each works with any grid, and each argument has 64 bits. A report's slots start as all ones.
typedef unsigned long long number;

// In the order of `DataType` in `src/tune/spec/data_type.rs`.
enum Type { BOOL, INT8, UINT8, INT16, UINT16, INT32, UINT32, INT64, UINT64, HALF, BFLOAT16, FLOAT, DOUBLE };

#define EACH(i, count) \
    for (number i = blockIdx.x * (number)blockDim.x + threadIdx.x; i < (count); i += gridDim.x * (number)blockDim.x)

struct __align__(16) Chunk {
    number low, high;
};

// The last step of SplitMix64.
__device__ number scrambled(number x) {
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9ull;
    x = (x ^ x >> 27) * 0x94d049bb133111ebull;
    return x ^ x >> 31;
}

// cuda_fp16.h would take longer to compile than all of this file.
__device__ double from_half(unsigned bits) {
    const int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double size = exponent ? (1024 + fraction) * (double)(1u << exponent) / (1 << 25) : fraction / 16777216.0;
    if (exponent == 31) size = __uint_as_float(0x7f800000u | fraction);
    return bits >> 15 ? -size : size;
}

// Rounds toward zero, so that a random value stays within its range.
__device__ unsigned short to_half(double value) {
    const unsigned bits = __float_as_uint((float)value), sign = bits >> 16 & 0x8000;
    const int exponent = (int)(bits >> 23 & 255) - 112;
    if (exponent >= 31) return sign | 0x7c00;
    return sign | (exponent > 0 ? exponent << 10 | (bits >> 13 & 1023) : (unsigned)(fabs(value) * 16777216.0));
}

__device__ long long whole_at(const void *data, number type, number i) {
    switch (type) {
    case INT8: return ((const signed char *)data)[i];
    case INT16: return ((const short *)data)[i];
    case UINT16: return ((const unsigned short *)data)[i];
    case INT32: return ((const int *)data)[i];
    case UINT32: return ((const unsigned *)data)[i];
    case INT64: case UINT64: return ((const long long *)data)[i];
    default: return ((const unsigned char *)data)[i];
    }
}

__device__ double real_at(const void *data, number type, number i) {
    switch (type) {
    case HALF: return from_half(((const unsigned short *)data)[i]);
    case BFLOAT16: return __uint_as_float((unsigned)((const unsigned short *)data)[i] << 16);
    case FLOAT: return ((const float *)data)[i];
    case DOUBLE: return ((const double *)data)[i];
    case UINT64: return (double)((const number *)data)[i];
    default: return (double)whole_at(data, type, i);
    }
}

__device__ void store(void *data, number type, number i, double value) {
    const long long whole = (long long)floor(value);
    switch (type) {
    case INT16: case UINT16: ((short *)data)[i] = (short)whole; break;
    case INT32: case UINT32: ((int *)data)[i] = (int)whole; break;
    case INT64: case UINT64: ((long long *)data)[i] = whole; break;
    case HALF: ((unsigned short *)data)[i] = to_half(value); break;
    case BFLOAT16: ((unsigned short *)data)[i] = __float_as_uint((float)value) >> 16; break;
    case FLOAT: ((float *)data)[i] = (float)value; break;
    case DOUBLE: ((double *)data)[i] = value; break;
    default: ((char *)data)[i] = (char)whole;
    }
}

__device__ void keep_least(number *slot, number value) {
    if (value < *(volatile number *)slot) atomicMin(slot, value);
}

// Uniform values from `low` up to `high`, which depend only on the seed and the index.
extern "C" __global__ void fill(void *data, number type, number count, number seed, double low, double high) {
    EACH(i, count) {
        const double share = (scrambled(scrambled(seed) + i) >> 11) / 9007199254740992.0;
        store(data, type, i, low + (high - low) * share);
    }
}

// Reports the first byte that differs before `start`, from there up to `end`, and after that.
extern "C" __global__ void find_changes(const Chunk *now, const Chunk *before, number chunks, number start,
                                        number end, number *report) {
    number seen_up_to = 0;
    EACH(i, chunks) {
        const Chunk a = now[i], b = before[i];
        if ((a.low == b.low && a.high == b.high) || 16 * i + 16 <= seen_up_to) continue;
        for (number at = 16 * i; at < 16 * i + 16; at++) {
            if (at < seen_up_to || ((const char *)now)[at] == ((const char *)before)[at]) continue;
            const int part = (at >= start) + (at >= end);
            keep_least(report + part, at);
            seen_up_to = part == 0 ? start : part == 1 ? end : ~0ull;
        }
    }
}

// Reports the first element that is not close, and one less than the number of those.
extern "C" __global__ void compare(const void *got, number type, const void *wanted, number wanted_type,
                                   number count, double rtol, double atol, number *report) {
    const bool is_exact = type < HALF && wanted_type < HALF && rtol == 0 && atol == 0;
    number wrong = 0;
    EACH(i, count) {
        const double a = real_at(got, type, i), b = real_at(wanted, wanted_type, i);
        // An infinity is close only to itself, and a NaN to any NaN.
        const bool is_close = a == b || (a != a && b != b) || (b - b == 0 && fabs(a - b) <= atol + rtol * fabs(b));
        if (is_exact ? whole_at(got, type, i) == whole_at(wanted, wanted_type, i) : is_close) continue;
        if (!wrong++) keep_least(report, i);
    }
    if (wrong) atomicAdd(report + 1, wrong);
}

// Counts every `step`th element by its exponent as a double: the first bin has zeros, the last NaNs.
extern "C" __global__ void count_exponents(const void *data, number type, number count, number step, unsigned *bins) {
    EACH(i, (count + step - 1) / step) atomicAdd(bins + (__double_as_longlong(real_at(data, type, i * step)) >> 52 & 2047), 1u);
}

// Adds a checksum to the report.
extern "C" __global__ void add_checksum(const void *data, number bytes, number *report) {
    number sum = 0;
    EACH(i, bytes / 8) sum += scrambled(((const number *)data)[i] + scrambled(i));
    EACH(i, bytes % 8) sum += scrambled(((const unsigned char *)data)[bytes - 1 - i] + scrambled(~i));
    // Most threads of a small buffer have nothing to add.
    if (sum) atomicAdd(report, sum);
}

// Fills L2 with zeros that need not be written back.
extern "C" __global__ void empty_l2(Chunk *zeros, number chunks) {
    number seen = 0;
    EACH(i, chunks) seen |= zeros[i].low | zeros[i].high;
    if (seen == 1) zeros[0].low = 0;
}

// Leaves `word` all over the shared memory of each SM, for the next kernel to find.
extern "C" __global__ void fill_shared(number word, number count) {
    extern __shared__ unsigned shared_words[];
    for (number i = threadIdx.x; i < count; i += blockDim.x) ((volatile unsigned *)shared_words)[i] = (unsigned)word;
}

// Keeps the GPU busy while the host queues what is to be timed.
extern "C" __global__ void hold(number cycles) {
    for (const long long start = clock64(); (number)(clock64() - start) < cycles;) {}
}
