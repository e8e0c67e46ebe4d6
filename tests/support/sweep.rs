//! A kernel to sweep, and a probe that acts out faults.

use super::*;
use std::fs;

/// Each block size and each N gives other machine code.
pub const KERNEL: &str = r#"__global__ void fill(unsigned *out, float scale) {
    __shared__ unsigned tile[N * 256];
    tile[threadIdx.x * N] = scale * N;
    __syncthreads();
    out[threadIdx.x] = tile[threadIdx.x];
}"#;

/// The simulated driver runs no kernel, so the probe acts out the fault that `FAULT_<N>` names.
/// Its best point is the N that is nearest to `BEST`.
pub const PROBE: &str = r#"#include <cuprobe.cuh>
#include <unistd.h>
void note(const char *what) {
    FILE *calls = fopen(getenv("SIM_LOG"), "a");
    fprintf(calls, "%s\n", what);
    fclose(calls);
}
int main() {
    static unsigned out[4096];
    note("probe started");
    cuprobe::each_variant("fill", [&](cuprobe::Variant &v) {
        const int n = v.param("N");
        char name[20];
        snprintf(name, sizeof name, "FAULT_%d", n);
        auto is = [&](const char *fault) { return getenv(name) && !strcmp(getenv(name), fault); };
        note("variant started");
        if (is("double")) v.launch(1, 64, 0, out, 2.0);
        else if (is("integer")) v.launch(1, 64, 0, out, 2);
        else if (is("few")) v.launch(1, 64, 0, out);
        else v.launch(1, is("refused") ? 2048 : 64, 0, out, 2.f);
        if (is("wrong")) return v.fail("wrong result");
        if (is("spoils")) setenv("SIM_SPOILED", "700", 1);
        if (is("looks")) v.global("missing");
        if (is("spoils, looks")) setenv("SIM_SPOILED", "700", 1), v.global("missing");
        if (is("crashes")) abort();
        if (is("hangs")) pause();
        if (is("edits")) system(getenv("EDIT"));
        if (is("talks")) fprintf(stderr, "%04000000d\n", n);
        fprintf(stderr, "at %d\n", n);
        cuprobe::report("cost", abs(n - atoi(getenv("BEST"))));
    });
}"#;

pub const SWEEP: &str = "run probe.cu --kernel fill.cu";

/// A machine with the kernel and its probe.
pub fn tuner(gpus: &str) -> Machine {
    let machine = Machine::new(gpus).with_simulated_runtime().var("BEST", "2");
    machine.file("fill.cu", KERNEL);
    machine.file("probe.cu", PROBE);
    machine
}

pub fn read(machine: &Machine, name: &str) -> String {
    fs::read_to_string(machine.path("cwd").join(name)).unwrap_or_default()
}
