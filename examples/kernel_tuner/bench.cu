// Checks and times each variant of matmul.cu, on one set of matrices:
//
//   cuprobe run bench.cu --kernel matmul.cu --sweep block_size_x=16,32 --sweep block_size_y=4,8,16
//       --sweep ROWS=1,2,4,8 --sweep COLUMNS=1,2,4 --sweep DEPTH=8,16 --where 'spill_bytes == 0' --min ms
//
// cuprobe-param SIDE: int = 1024
#include <cuprobe.cuh>
#include <initializer_list>

constexpr int CELLS = SIDE * SIDE, THREADS = 256, BLOCKS = (CELLS + THREADS - 1) / THREADS;

// Numbers from 0 to 1 that follow no pattern.
__global__ void fill(float *matrix, unsigned seed) {
    const unsigned i = blockIdx.x * THREADS + threadIdx.x, mixed = (i + seed) * 2654435761u;
    if (i < CELLS) matrix[i] = (mixed ^ mixed >> 15) * 2246822519u / 4294967296.f;
}

__global__ void plain_product(float *c, const float *a, const float *b) {
    const int i = blockIdx.x * THREADS + threadIdx.x;
    if (i >= CELLS) return;
    float sum = 0;
    for (int k = 0; k < SIDE; k++) sum += a[i / SIDE * SIDE + k] * b[k * SIDE + i % SIDE];
    c[i] = sum;
}

__global__ void count_wrong(unsigned *wrong, const float *c, const float *expected) {
    const int i = blockIdx.x * THREADS + threadIdx.x;
    if (i < CELLS && !(fabsf(c[i] - expected[i]) <= 1e-4f * expected[i])) atomicAdd(wrong, 1);
}

int main() {
    float *a, *b, *c, *expected;
    unsigned *wrong;
    for (float **matrix : {&a, &b, &c, &expected}) CUPROBE_CHECK(cudaMalloc(matrix, CELLS * sizeof(float)));
    CUPROBE_CHECK(cudaMalloc(&wrong, sizeof *wrong));
    fill<<<BLOCKS, THREADS>>>(a, 0);
    fill<<<BLOCKS, THREADS>>>(b, CELLS);
    plain_product<<<BLOCKS, THREADS>>>(expected, a, b);

    auto is_right = [&] {
        unsigned count;
        CUPROBE_CHECK(cudaMemset(wrong, 0, sizeof *wrong));
        count_wrong<<<BLOCKS, THREADS>>>(wrong, c, expected);
        CUPROBE_CHECK(cudaMemcpy(&count, wrong, sizeof count, cudaMemcpyDeviceToHost));
        return count == 0;
    };

    cuprobe::each_variant("matmul", [&](cuprobe::Variant &v) {
        const dim3 block(v.param("block_size_x"), v.param("block_size_y"));
        const unsigned grid = v.persistent_grid(block);
        auto launch = [&] { v.launch(grid, block, /* dynamic smem */ 0, c, a, b, SIDE); };
        // Otherwise a variant that writes nothing would pass with the result of the one before.
        CUPROBE_CHECK(cudaMemset(c, 0, CELLS * sizeof *c));
        launch();
        if (!is_right()) return v.fail("wrong result");
        cuprobe::report("ms", cuprobe::time_ms(launch, /* repeats */ 7, /* warm-ups */ 1));
    });
}
