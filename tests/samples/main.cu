// Launches fill.cu's kernel through the runtime, and prints the status.
#include <stdio.h>

extern "C" __global__ void fill(int *out);

int main() {
    int *out = nullptr, result = 0;
    cudaError_t status = cudaMalloc(&out, sizeof result);
    if (!status) {
        fill<<<1, 1>>>(out);
        status = cudaGetLastError();
    }
    if (!status) status = cudaMemcpy(&result, out, sizeof result, cudaMemcpyDeviceToHost);
    printf("%d\n", status);
    return !status && result != 42;
}
