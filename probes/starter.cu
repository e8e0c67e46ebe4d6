// Times y = a * x + y at one block size, and checks the result.
//
//   cuprobe run FILE --sweep BLOCK=32,64,128,256,512,1024 --min ms
//
// cuprobe-param BLOCK: int = 256
// cuprobe-param COUNT: int = 16777216
#include <cuprobe.cuh>

__global__ void fill(float *x, float *y) {
    size_t i = (size_t)blockIdx.x * BLOCK + threadIdx.x;
    if (i < COUNT) x[i] = i % 7 + 1, y[i] = 1;
}

__global__ void __launch_bounds__(BLOCK) saxpy(float a, const float *x, float *y) {
    size_t i = (size_t)blockIdx.x * BLOCK + threadIdx.x;
    if (i < COUNT) y[i] += a * x[i];
}

int main() {
    const size_t count = COUNT;
    const unsigned grid = (count + BLOCK - 1) / BLOCK;
    float *x, *y, last;
    CUPROBE_CHECK(cudaMalloc(&x, count * sizeof *x));
    CUPROBE_CHECK(cudaMalloc(&y, count * sizeof *y));
    fill<<<grid, BLOCK>>>(x, y);
    saxpy<<<grid, BLOCK>>>(2, x, y);
    CUPROBE_CHECK(cudaGetLastError());
    CUPROBE_CHECK(cudaMemcpy(&last, y + count - 1, sizeof last, cudaMemcpyDeviceToHost));
    if (last != 2 * ((count - 1) % 7 + 1) + 1) {
        fprintf(stderr, "the last element is wrong: %g\n", last);
        return 1;
    }

    // cold_time_ms empties L2 first, so that the bandwidth is the memory's at any COUNT. Use time_ms
    // for a kernel whose data really is in L2, as when the kernel before it has just written it.
    float ms = cuprobe::cold_time_ms([&] { saxpy<<<grid, BLOCK>>>(2, x, y); });
    cuprobe::report("ms", ms);
    cuprobe::report("gb_per_s", 3 * count * sizeof *x / ms / 1e6f);
}
