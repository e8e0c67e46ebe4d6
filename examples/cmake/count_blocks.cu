// Launches one block on each SM of the GPU that the project was configured for.
#include "cuprobe.h"
#include <cstdio>

#ifndef CUPROBE_SM_COUNT
#error "No one SM count holds for these targets: configure with -DCUPROBE_GPU or -DCUPROBE_SNAPSHOT"
#endif

__device__ unsigned blocks_run;

__global__ void count_blocks() { atomicAdd(&blocks_run, 1); }

int main() {
    unsigned counted = 0;
    printf("%d blocks for %s\n", CUPROBE_SM_COUNT, CUPROBE_TARGETS);
    count_blocks<<<CUPROBE_SM_COUNT, 1>>>();
    cudaError_t status = cudaGetLastError();
    if (!status) status = cudaMemcpyFromSymbol(&counted, blocks_run, sizeof counted);
    printf("%u ran: %s\n", counted, cudaGetErrorString(status));
    return counted != CUPROBE_SM_COUNT;
}
