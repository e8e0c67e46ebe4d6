// Calls the tuned kernel at a size that it was not tuned for.
#include <cstdio>

#include "winners.h"

int main() {
    const int rows = 3000, columns = 777;
    float *in, *out;
    if (cudaMallocManaged(&in, 4 * rows * columns) || cudaMallocManaged(&out, 4 * rows * columns))
        return puts("there is no GPU"), 1;
    for (int i = 0; i < rows * columns; i++) in[i] = i;
    if (const char *error = launch_transpose(out, in, rows, columns, nullptr)) return puts(error), 1;
    bool is_right = cudaDeviceSynchronize() == cudaSuccess;
    for (int i = 0; i < rows * columns; i++) is_right &= out[i % columns * rows + i / columns] == in[i];
    puts(is_right ? "right" : "wrong");
}
