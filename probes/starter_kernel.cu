// y = a * x + y. Each block has BLOCK threads, and each thread takes ITEMS elements.
__global__ void saxpy(float *y, const float *x, float a, int n) {
    const int first = blockIdx.x * BLOCK * ITEMS + threadIdx.x;
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        const int i = first + item * BLOCK;
        if (i < n) y[i] = a * x[i] + y[i];
    }
}
