//! `tune` against Kernel Tuner, and shared compiles against NVRTC.

use crate::race::{self, Track, report_rounds};
use serde_json::{Value, json};
use std::{collections::BTreeMap, time::Instant};

const HEADERS: &str =
    "#include <cuda_fp16.h>\n#include <cuda_bf16.h>\n#include <cooperative_groups.h>\n";
const SOURCES: [(&str, &str); 2] = [("plain.cu", "no header"), ("headers.cu", "three headers")];

const NAMES: [&str; 5] = ["block_size_x", "block_size_y", "ROWS", "COLUMNS", "DEPTH"];
const SPACE: &str = "--sweep block_size_x=16,32 --sweep block_size_y=4,8,16 \
    --sweep ROWS=1,2,4,8 --sweep COLUMNS=1,2,4 --sweep DEPTH=8,16";

fn label(params: &Value) -> String {
    NAMES.map(|name| params[name].to_string()).join(",")
}

/// One number of each run, by its point.
fn by_point(answer: &str, pointer: &str) -> BTreeMap<String, Value> {
    let answer: Value = serde_json::from_str(answer).expect("JSON");
    let runs = answer["runs"].as_array().expect("runs").iter();
    runs.map(|run| (label(&run["params"]), json!(run.pointer(pointer)))).collect()
}

fn fastest(times: &BTreeMap<String, Value>) -> &String {
    times.keys().min_by(|a, b| ms(times, a).total_cmp(&ms(times, b))).expect("a point")
}

fn ms(times: &BTreeMap<String, Value>, point: &str) -> f64 {
    times[point].as_f64().expect("a time")
}

fn with_sources() -> Track {
    let (track, matmul) = (Track::new(), include_str!("../../examples/kernel_tuner/matmul.cu"));
    track.write("plain.cu", matmul);
    track.write("headers.cu", &format!("{HEADERS}{matmul}"));
    track
}

/// The CPU time of each variant. It downloads NVRTC with pip.
pub fn against_nvrtc() {
    let track = with_sources();
    track.write("nvrtc.py", include_str!("peers/nvrtc.py"));
    track.run("python3 -m pip install --quiet --no-deps --target . nvidia-cuda-nvrtc==13.0.88");
    let nvcc = track.run("sh -c 'command -v nvcc'");
    let peer =
        "env LD_LIBRARY_PATH=nvidia/cu13/lib CUDA_CACHE_DISABLE=1 python3 nvrtc.py libnvrtc.so.13";
    for ((source, what), skipped) in SOURCES.into_iter().zip([0, 6]) {
        let round = |round| {
            let ours = format!(
                "bash -c 'TIMEFORMAT=\"%U %S\"; {{ time CUPROBE_CACHE_DIR=cache-{source}-{round} \"{}\" \
                kernel {source} --gpu h100-sxm {SPACE} >/dev/null; }} 2>&1'",
                race::cuprobe().display()
            );
            let seconds: f64 =
                track.run(&ours).split(' ').map(|it| it.parse::<f64>().expect("a time")).sum();
            let theirs = track.run(&format!(
                "{peer} {source} {}include {skipped}",
                nvcc.trim_end_matches("bin/nvcc")
            ));
            [seconds * 1e3 / 144.0, theirs.parse().expect("a time")]
        };
        let rounds: Vec<_> = (0..3).map(round).collect();
        report_rounds(&rounds, &format!("CPU time for each of 144 variants, {what}"), "NVRTC");
    }
}

/// It needs a GPU, and a `python3` with cuprobe, Kernel Tuner and CuPy.
pub fn against_kernel_tuner() {
    let track = with_sources();
    track.write("tune.py", include_str!("peers/tune.py"));
    track.write("tuner.py", include_str!("peers/tuner.py"));
    let grids = by_point(&track.run("python3 tune.py plain.cu"), "/kernel/persistent_grid");
    track.write("grids.json", &json!(grids).to_string());
    let time = |line: String| {
        let started = Instant::now();
        let said = track.run(&line);
        (started.elapsed().as_secs_f64() * 1e3, said)
    };
    for (source, what) in SOURCES {
        // It takes minutes and uses one core, so one run of it serves for all of ours.
        let (peer_ms, said) =
            time(format!("env CUPY_CACHE_DIR=cupy CUDA_CACHE_PATH=cuda python3 tuner.py {source}"));
        let theirs = serde_json::from_str(said.lines().last().expect("a line")).expect("JSON");
        let mut losses = Vec::new();
        for (cores, limit) in [("all cores", ""), ("2 cores", "taskset -c 0,1")] {
            let round = |round| {
                let cache = format!("CUPROBE_CACHE_DIR=cache-{source}-{}-{round}", limit.len());
                let (our_ms, said) = time(format!("env {cache} {limit} python3 tune.py {source}"));
                let best = label(&serde_json::from_str::<Value>(&said).expect("JSON")["best"]);
                losses.push(format!("{:.3}", ms(&theirs, &best) / ms(&theirs, fastest(&theirs))));
                [our_ms, peer_ms]
            };
            let rounds: Vec<_> = (0..3).map(round).collect();
            report_rounds(
                &rounds,
                &format!("`tune` of 144 variants, {what}, {cores}"),
                "Kernel Tuner",
            );
        }
        println!(
            "\nBy Kernel Tuner's own times, our winners take {} of its best.\n",
            losses.join(", ")
        );
    }
}

/// It needs the same, and takes six minutes.
pub fn search_against_kernel_tuner() {
    let track = with_sources();
    track.write("race.py", include_str!("peers/race.py"));
    let cold = "env CUPROBE_CACHE_DIR=cache CUPY_CACHE_DIR=cupy CUDA_CACHE_PATH=cuda";
    println!("\n{}\n", track.run(&format!("{cold} python3 race.py")));
}

/// It needs a GPU, and a `python3` with cuprobe, PyTorch and CuPy.
pub fn launching() {
    let track = Track::new();
    track.write("transpose.cu", include_str!("../../examples/tutorial/transpose.cu"));
    track.write("transpose.toml", include_str!("../../examples/tutorial/transpose.toml"));
    track.write("launch.py", include_str!("peers/launch.py"));
    let rounds: Vec<[f64; 2]> =
        serde_json::from_str(&track.run("python3 launch.py")).expect("JSON");
    report_rounds(&rounds, "500 launches through `cuprobe.load`", "CuPy's `RawKernel`");
}
