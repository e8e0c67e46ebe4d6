// A block turns one square of TILE by TILE elements around in shared memory.
__global__ void transpose(float *out, const float *in, int rows, int columns) {
    __shared__ float tile[TILE][TILE + PADDING];
    const size_t top = blockIdx.y * TILE, left = blockIdx.x * TILE;
    const int x = threadIdx.x;
#pragma unroll
    for (int step = 0; step < TILE; step += LINES) {
        const int y = threadIdx.y + step;
        if (top + y < rows && left + x < columns) tile[y][x] = in[(top + y) * columns + left + x];
    }
    __syncthreads();
#pragma unroll
    for (int step = 0; step < TILE; step += LINES) {
        const int y = threadIdx.y + step;
        if (left + y < columns && top + x < rows) out[(left + y) * rows + top + x] = tile[x][y];
    }
}

// Slow, and plainly right.
__global__ void plain(float *out, const float *in, int rows, int columns) {
    for (size_t row = blockIdx.x; row < rows; row += gridDim.x)
        for (size_t column = threadIdx.x; column < columns; column += blockDim.x)
            out[column * rows + row] = in[row * columns + column];
}
