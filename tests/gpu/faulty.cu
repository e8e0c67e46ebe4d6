// y = 2 * x, unless FAULT says otherwise. It takes LOOPS times 200,000 cycles.
__constant__ float factor;

__global__ void twice(float *y, float *x, int count) {
    extern __shared__ float staged[];
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    for (const long long first = clock64(); clock64() - first < LOOPS * 200000;) {}
    staged[20000 + threadIdx.x] = x[i];
    if (FAULT == 1) x[i] = -1;  // It spoils the input too.
    if (FAULT == 2) ((volatile float *)0)[i] = 1;
    while (FAULT == 3 && ((volatile float *)x)[0] >= 0) {}
    if (i < count) y[i] = FAULT == 1 ? 0 : factor * staged[20000 + threadIdx.x];
}
