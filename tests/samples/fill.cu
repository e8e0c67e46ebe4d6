// Two kernels, a call and a variable, so that each kind of symbol is in what nvcc builds.
__device__ int base = 40;

__device__ __noinline__ int plus(int step) { return base + step; }

extern "C" __global__ void fill(int *out) { *out = plus(2); }

namespace demo {
template <int N> __global__ void scale(int *out) { *out *= N; }
template __global__ void scale<3>(int *);
}
