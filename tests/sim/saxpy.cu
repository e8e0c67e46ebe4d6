// A kernel for the driver that `tuner.cpp` simulates, which does what `script` says.
#define TEXT(words) #words
#define SCRIPT(fault, ms) TEXT(SIM fault ms)
__constant__ char script[32] = SCRIPT(FAULT, MS);
__constant__ float scale[2];

__global__ void saxpy(float *y, const float *x, float a, int n) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) y[i] += a * x[i];
}
