//! Variants and the clock, with real kernels.

#[path = "../oracle/shared_code.rs"]
mod shared_code;

use crate::{ask_with, stdout};
use cuprobe::{Code, Cuprobe, Probe, RunOptions};
use std::{fs, process::Command, time::Duration};

const PROBE: &str = r#"#include <cuprobe.cuh>
int main() {
    const int COUNT = 4096;
    static float in[COUNT], out[COUNT];
    float *x, *y, two = 2;
    for (int i = 0; i < COUNT; i++) in[i] = i + 1;
    CUPROBE_CHECK(cudaMalloc(&x, sizeof in));
    CUPROBE_CHECK(cudaMalloc(&y, sizeof in));
    CUPROBE_CHECK(cudaMemcpy(x, in, sizeof in, cudaMemcpyHostToDevice));
    cuprobe::each_variant("twice", [&](cuprobe::Variant &v) {
        const int block = v.param("FAULT") == 4 ? 2048 : 128;
        auto launch = [&] { v.launch(COUNT / 128, block, 90000, y, x, COUNT); };
        cudaMemcpy(v.global("factor"), &two, sizeof two, cudaMemcpyHostToDevice);
        cudaMemset(y, 0, sizeof in);
        launch();
        cudaMemcpy(out, y, sizeof in, cudaMemcpyDeviceToHost);
        for (int i = 0; i < COUNT; i++) if (out[i] != 2 * in[i]) return v.fail("wrong result");
        cuprobe::report("ms", cuprobe::time_ms(launch));
    });
}"#;

#[test]
#[ignore = "needs a real GPU"]
fn a_wrong_a_crashing_and_a_hanging_variant_leave_the_others_right() {
    let dir = tempfile::tempdir().unwrap();
    let mut options = RunOptions::default();
    options.kernel = Some(dir.path().join("faulty.cu"));
    fs::write(dir.path().join("faulty.cu"), include_str!("faulty.cu")).unwrap();
    let probe = Probe::text(PROBE).set("LOOPS", 2).sweep("FAULT", [0, 1, 0, 2, 0, 3, 0, 4, 0]);
    let sweep = Cuprobe::new().timeout(Duration::from_secs(2)).run_with(&probe, &options).unwrap();

    let errors: Vec<_> = sweep.runs.iter().filter_map(|run| run.error.as_ref()).collect();
    let causes: Vec<_> =
        errors.iter().map(|error| (error.code(), error.cuda().map(|call| call.number))).collect();
    let expected = [
        (Code::VariantFailed, None),
        (Code::ProbeFailed, Some(700)),
        (Code::Timeout, None),
        (Code::ProbeFailed, Some(1)),
    ];
    assert_eq!(causes, expected, "{sweep:#?}");
    let times: Vec<_> =
        sweep.runs.iter().step_by(2).map(|run| run.values["ms"].as_f64().unwrap()).collect();
    assert!(times.iter().all(|ms| (ms / times[0] - 1.0).abs() < 0.03), "{times:?}");
    assert_eq!(sweep.runs[0].kernel.as_ref().unwrap()["blocks_per_sm"], 2);
    println!("{times:?}");
}

#[test]
#[ignore = "needs a real GPU"]
fn the_clock_leaves_out_the_host_and_survives_code_that_synchronizes() {
    let probe = Probe::text(
        r#"#include <cuprobe.cuh>
        #include <unistd.h>
        __global__ void spin() { for (long long first = clock64(); clock64() - first < 400000;) {} }
        int main() {
            cudaStream_t other;
            cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking);
            cuprobe::report("plain", cuprobe::time_ms([&] { spin<<<1, 1>>>(); }));
            cuprobe::report("cold", cuprobe::cold_time_ms([&] { spin<<<1, 1>>>(); }));
            cuprobe::report("slow_host", cuprobe::time_ms([&] { usleep(200); spin<<<1, 1>>>(); }));
            cuprobe::report("synchronizes", cuprobe::time_ms([&] { spin<<<1, 1>>>(); cudaDeviceSynchronize(); }));
            cuprobe::report("other_stream", cuprobe::time_ms([&] { spin<<<1, 1, 0, other>>>(); cudaStreamSynchronize(other); }));
            int calls = 0;
            cuprobe::time_ms([&] { calls++; }, 5, 2);
            return calls != 7;
        }"#,
    );
    let times: std::collections::BTreeMap<String, f64> = Cuprobe::new().run_as(&probe).unwrap();
    assert!(times.values().all(|ms| (0.97..1.15).contains(&(ms / times["plain"]))), "{times:?}");
    println!("{times:?}");
}

#[test]
#[ignore = "needs a real GPU"]
fn a_copy_on_a_non_blocking_stream_does_not_run_before_the_clock() {
    let probe = Probe::text(
        r#"#include <cuprobe.cuh>
        int main() {
            const size_t bytes = 32 << 20;
            void *host, *device;
            cudaStream_t other;
            CUPROBE_CHECK(cudaMallocHost(&host, bytes));
            CUPROBE_CHECK(cudaMalloc(&device, bytes));
            CUPROBE_CHECK(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
            auto copy = [&](cudaStream_t stream) { cudaMemcpyAsync(device, host, bytes, cudaMemcpyDefault, stream); };
            auto aside = [&] { copy(other); cudaStreamSynchronize(other); };
            cuprobe::report("plain", cuprobe::time_ms([&] { copy(0); }));
            cuprobe::report("aside", cuprobe::time_ms(aside));
            cuprobe::report("cold", cuprobe::cold_time_ms(aside));
        }"#,
    );
    let times: std::collections::BTreeMap<String, f64> = Cuprobe::new().run_as(&probe).unwrap();
    assert!(times.values().all(|ms| (0.9..1.15).contains(&(ms / times["plain"]))), "{times:?}");
    println!("{times:?}");
}

#[test]
#[ignore = "needs a real GPU"]
fn all_144_variants_of_the_example_are_right_and_have_the_code_that_they_get_alone() {
    let dir = tempfile::tempdir().unwrap();
    let path = |name: &str| dir.path().join(name).display().to_string();
    fs::write(path("bench.cu"), include_str!("../../examples/kernel_tuner/bench.cu")).unwrap();
    fs::write(path("matmul.cu"), include_str!("../../examples/kernel_tuner/matmul.cu")).unwrap();
    fs::write(path("keep"), format!("#!/bin/sh\n{}", shared_code::KEEPER)).unwrap();
    stdout("chmod", &["+x", &path("keep")]);
    let sweeps = "--sweep block_size_x=16,32 --sweep block_size_y=4,8,16 --sweep ROWS=1,2,4,8 --sweep COLUMNS=1,2,4 --sweep DEPTH=8,16";
    let command = format!("run {} --kernel {} {sweeps}", path("bench.cu"), path("matmul.cu"));
    let answer = ask_with(&command, &[("KEEP", &path("")), ("CUPROBE_LAUNCHER", &path("keep"))]);
    let runs = answer["runs"].as_array().unwrap();
    assert!(runs.len() == 144 && runs.iter().all(|run| run["error"].is_null()), "{answer:#}");
    let nvcc = || {
        let mut command = Command::new("nvcc");
        command.args(["-arch=native", &path("matmul.cu")]);
        command
    };
    shared_code::compare(dir.path(), runs, &nvcc);
}
