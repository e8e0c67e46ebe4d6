// The parameters come from tuned.json in a build, and from the sweep while it is tuned.
#if defined(IS_TUNED)
#include "tuned.h"
#define BLOCK CUPROBE_TUNED_BLOCK
#define UNROLL CUPROBE_TUNED_UNROLL
#elif !defined(BLOCK)
#define BLOCK 256
#define UNROLL 1
#endif

// Each thread strides over the arrays, so any grid gives the right result.
__global__ void __launch_bounds__(BLOCK) saxpy_kernel(float a, const float *x, float *y, unsigned count) {
    for (size_t first = blockIdx.x * BLOCK * UNROLL + threadIdx.x; first < count; first += gridDim.x * BLOCK * UNROLL) {
        float sums[UNROLL];
        for (int i = 0; i < UNROLL; i++)
            if (first + i * BLOCK < count) sums[i] = y[first + i * BLOCK] + a * x[first + i * BLOCK];
        for (int i = 0; i < UNROLL; i++)
            if (first + i * BLOCK < count) y[first + i * BLOCK] = sums[i];
    }
}

// Computes y += a * x on the GPU, and gives CUDA's status.
extern "C" int saxpy(unsigned grid, unsigned block, float a, const float *x, float *y, unsigned count) {
    size_t bytes = count * sizeof(float);
    float *both = nullptr;
    cudaError_t status = cudaMalloc(&both, 2 * bytes);
    if (!status) status = cudaMemcpy(both, x, bytes, cudaMemcpyHostToDevice);
    if (!status) status = cudaMemcpy(both + count, y, bytes, cudaMemcpyHostToDevice);
    if (!status) saxpy_kernel<<<grid, block>>>(a, both, both + count, count);
    if (!status) status = cudaGetLastError();
    if (!status) status = cudaMemcpy(y, both + count, bytes, cudaMemcpyDeviceToHost);
    cudaFree(both);
    return status;
}
