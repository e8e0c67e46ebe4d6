// Times y += x on 16-byte elements. With the argument `plain` it only launches, for a profiler.
// cuprobe-param BYTES: int
#include <cuprobe.cuh>

__global__ void fill(float4 *x, float4 *y) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    x[i] = y[i] = make_float4(i % 7, i % 11, i % 13, i);
}

__global__ void add(const float4 *x, float4 *y) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    const float4 a = x[i], b = y[i];
    y[i] = make_float4(a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w);
}

int main(int count, char **) {
    const unsigned block = 256, grid = BYTES / sizeof(float4) / block;
    float4 *x, *y;
    CUPROBE_CHECK(cudaMalloc(&x, BYTES));
    CUPROBE_CHECK(cudaMalloc(&y, BYTES));
    fill<<<grid, block>>>(x, y);
    auto launch = [&] { add<<<grid, block>>>(x, y); };
    if (count > 1) {
        for (int i = 0; i < 24; i++) launch();
        return cudaDeviceSynchronize();
    }
    cuprobe::report("warm_us", 1e3 * cuprobe::time_ms(launch));
    cuprobe::report("cold_us", 1e3 * cuprobe::cold_time_ms(launch));
}
