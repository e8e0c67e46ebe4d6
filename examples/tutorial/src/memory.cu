// A crate that already has its memory from cudarc or the like needs none of this.
extern "C" float *allocate_managed(size_t count) {
    float *memory;
    return cudaMallocManaged(&memory, count * sizeof(float)) ? nullptr : memory;
}

extern "C" bool synchronize() { return cudaDeviceSynchronize() == cudaSuccess; }
