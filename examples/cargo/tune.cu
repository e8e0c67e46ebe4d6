// Checks and times each variant of the kernel. tune.sh runs it.
#include <cuprobe.cuh>

constexpr unsigned COUNT = 1 << 22;
static float on_host[COUNT];

int main() {
    float *x, *y;
    CUPROBE_CHECK(cudaMalloc(&x, sizeof on_host));
    CUPROBE_CHECK(cudaMalloc(&y, sizeof on_host));
    for (unsigned i = 0; i < COUNT; i++) on_host[i] = i;
    CUPROBE_CHECK(cudaMemcpy(x, on_host, sizeof on_host, cudaMemcpyHostToDevice));

    cuprobe::each_variant("saxpy_kernel", [&](cuprobe::Variant &v) {
        const unsigned block = v.param("BLOCK"), grid = v.persistent_grid(block);
        auto launch = [&] { v.launch(grid, block, 0, 2.f, x, y, COUNT); };
        CUPROBE_CHECK(cudaMemset(y, 0, sizeof on_host));
        launch();
        CUPROBE_CHECK(cudaMemcpy(on_host, y, sizeof on_host, cudaMemcpyDeviceToHost));
        for (unsigned i = 0; i < COUNT; i++)
            if (on_host[i] != 2.f * i) return v.fail("wrong result");
        cuprobe::report("ms", cuprobe::cold_time_ms(launch));
    });
}
