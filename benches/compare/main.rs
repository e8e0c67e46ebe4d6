//! cuprobe against its peers, in one run: `cargo bench -- [GROUP]...`, by default those that need
//! no GPU and no large download.
//! It uses the nvcc on `PATH`, and prints a Markdown table.

mod candle;
mod compiling;
mod inspect;
mod kernel;
mod measure;
mod occupancy;
mod race;
mod search;
mod sweep;
mod tune;

use race::{Track, race};
use serde_json::Value;

const RECIPE: &str = "nvcc -arch=sm_90a recipe.cu -o recipe";
const SM_COUNT: &str = "cuprobe sm-count --device 0 --arch 90a --via nvcc";

fn gpu() {
    let track = Track::new();
    let run = |line: &str| drop(track.run(line));
    track.write("recipe.cu", include_str!("peers/recipe.cu"));
    track.write("driver.c", include_str!("peers/driver.c"));
    track.write("footprint.c", include_str!("peers/footprint.c"));
    run("cc -O2 -std=gnu11 driver.c -o driver -ldl");
    run("cc -O2 footprint.c -o footprint");
    assert_eq!(track.run(SM_COUNT), track.run("./driver"));

    race(
        7,
        ("`sm-count`, empty cache", &|| track.run_cold(SM_COUNT)),
        ("CUTLASS-style recipe", &|| [RECIPE, "./recipe"].into_iter().for_each(run)),
    );
    race(
        101,
        ("`sm-count`, cached", &|| run(SM_COUNT)),
        ("`nvidia-smi --query-gpu=compute_cap`", &|| {
            run("nvidia-smi --query-gpu=compute_cap --format=csv")
        }),
    );
    race(
        21,
        ("`sm-count --refresh`", &|| run(&format!("{SM_COUNT} --refresh"))),
        ("bare `cuInit` program", &|| run("./driver")),
    );
    race(
        21,
        ("`devices --refresh`", &|| run("cuprobe devices --refresh")),
        ("program that reads free memory in a context", &|| run("./driver context")),
    );
    track.write("kernel.cu", include_str!("peers/kernel.cu"));
    race(
        7,
        ("`doctor`", &|| run("cuprobe doctor")),
        ("building and running one kernel by hand", &|| {
            ["nvcc -arch=sm_90 kernel.cu -o kernel", "./kernel"].into_iter().for_each(run);
        }),
    );
    let measured =
        SM_COUNT.replace("cuprobe", &format!("./footprint '{}'", race::cuprobe().display()));
    println!("\nCached `sm-count`: {}", track.run(&measured));
    println!("With `--refresh`: {}", track.run(&format!("{measured} --refresh")));
    println!("{}\n", track.run("cuprobe"));
}

/// It needs a `python3` that can import the package.
fn python() {
    let track = Track::new();
    track.write("recipe.cu", include_str!("peers/recipe.cu"));
    track.write(
        "call.py",
        "import cuprobe, statistics, timeit\n\
        call = cuprobe.KernelHardwareInfo.query_device_multiprocessor_count\n\
        print(call(), statistics.median(timeit.repeat(call, number=1, repeat=1001)) * 1e3)",
    );
    let round = |_| {
        let started = std::time::Instant::now();
        let [_, count] = [RECIPE, "./recipe"].map(|line| track.run(line));
        let recipe_ms = started.elapsed().as_secs_f64() * 1e3;
        let said = track.run("python3 call.py");
        [
            said.strip_prefix(&format!("{count} ")).expect("one count").parse().expect("a time"),
            recipe_ms,
        ]
    };
    race::report_rounds(
        &(0..3).map(round).collect::<Vec<_>>(),
        "a cached call from Python",
        "CUTLASS-style recipe",
    );
}

fn simulated() {
    let mut track = Track::new();
    track.write("recipe.cu", include_str!("peers/recipe.cu"));
    track.write("sim.h", include_str!("../../tests/sim/sim.h"));
    track.write("driver.c", include_str!("../../tests/sim/driver.c"));
    track.write("nvml.c", include_str!("../../tests/sim/nvml.c"));
    track.run("cc -shared -fPIC driver.c -o libcuda.so.1");
    track.run("cc -shared -fPIC nvml.c -o libnvidia-ml.so.1");
    track.vars.extend([
        ("LD_LIBRARY_PATH", track.path("").display().to_string()),
        ("SIM_GPUS", "H100".into()),
    ]);

    race(
        11,
        ("`sm-count`, empty cache, simulated driver", &|| track.run_cold(SM_COUNT)),
        ("the recipe's compile alone", &|| drop(track.run(RECIPE))),
    );
    let devices = |count: usize| {
        let mut command = track.command("cuprobe devices --refresh --json");
        let output = command.env("SIM_GPUS", vec!["H100"; count].join(";")).output();
        assert!(output.is_ok_and(|output| output.status.success()));
    };
    race(
        51,
        ("`devices`, 16 simulated GPUs", &|| devices(16)),
        ("1 simulated GPU", &|| devices(1)),
    );
}

fn recorded() {
    let track = Track::new();
    let run = |line: &str| drop(track.run(line));
    track.write("empty.rs", "fn main() {}");
    run("rustc -O -C strip=symbols empty.rs");
    for name in ["h100-sxm", "a100"] {
        let line = format!("cuprobe sm-count --gpu {name}");
        race(
            501,
            (&format!("`sm-count --gpu {name}`"), &|| run(&line)),
            ("empty Rust program", &|| run("./empty")),
        );
    }

    let fixture = include_str!("../../tests/fixtures/snapshot-format-1.json");
    let mut node: Value = serde_json::from_str(fixture).expect("the fixture is JSON");
    node["devices"] = vec![node["devices"][0].clone(); 8].into();
    for number in 0..1000 {
        for gpu in 0..8 {
            node["devices"][gpu]["ordinal"] = gpu.into();
            node["devices"][gpu]["uuid"] = format!("GPU-{number:04x}{gpu:04x}").into();
            node["devices"][gpu]["pcie_width"] = if number % 50 == gpu { 8 } else { 16 }.into();
        }
        track.write(&format!("{number}.json"), &format!("{node:#}"));
    }
    let diff = |count: usize| {
        let output =
            track.command("cuprobe diff").args((0..count).map(|n| format!("{n}.json"))).output();
        assert!(
            output.is_ok_and(|output| output.status.code() == Some(1) && output.stderr.is_empty())
        );
    };
    race(
        11,
        ("`diff` of 1,000 eight-GPU snapshots", &|| diff(1000)),
        ("`diff` of 100", &|| diff(100)),
    );
}

/// The CPU time of a clean build of an empty crate with one build dependency.
fn dependency() {
    let mut track = Track::new();
    // Cargo builds a path dependency incrementally, which it never does to one from a registry.
    track.vars.push(("CARGO_INCREMENTAL", "0".into()));
    let ours = format!(
        "cuprobe = {{ path = {:?}, default-features = false }}",
        env!("CARGO_MANIFEST_DIR")
    );
    track.write("empty.rs", "fn main() {}");
    let cpu_ms = |dependency: &str| {
        let package = "[package]\nname = 'user'\nedition = '2024'\nbuild = 'empty.rs'\n[[bin]]\nname = 'user'\npath = 'main.rs'";
        track.write("main.rs", "fn main() {}");
        track.write(
            "Cargo.toml",
            &format!("{package}\n[workspace]\n[build-dependencies]\n{dependency}"),
        );
        track.run("sh -c 'rm -rf target Cargo.lock; cargo fetch'");
        let times = track.run("bash -c 'TIMEFORMAT=\"%U %S\"; { time cargo build --offline --target-dir target 2>log; } 2>&1'");
        times.split(' ').map(|seconds| seconds.parse::<f64>().expect("a time") * 1e3).sum::<f64>()
    };
    let rounds: Vec<_> = (0..3).map(|_| [cpu_ms(&ours), cpu_ms("cudaforge = '=0.1.6'")]).collect();
    race::report_rounds(
        &rounds,
        "clean build as a build dependency, CPU time",
        "`cudaforge` 0.1.6",
    );
}

fn main() {
    let groups: [(&str, fn()); 21] = [
        ("gpu", gpu),
        ("measure", measure::against_peers),
        ("python", python),
        ("simulated", simulated),
        ("recorded", recorded),
        ("compiling", compiling::features_and_sweeps),
        ("cache", compiling::the_cache),
        ("occupancy", occupancy::against_the_header),
        ("dependency", dependency),
        ("candle", candle::against_cudaforge),
        ("inspect", inspect::against_peers),
        ("instances", kernel::instances),
        ("library", kernel::library),
        ("nvrtc", tune::against_nvrtc),
        ("tuner", tune::against_kernel_tuner),
        ("race", tune::search_against_kernel_tuner),
        ("launch", tune::launching),
        ("search", search::against_kernel_tuner),
        ("starts", search::with_starts),
        ("clock", sweep::against_nsight),
        ("points", sweep::choosing_points),
    ];
    let named: Vec<String> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    for name in &named {
        assert!(groups.iter().any(|(known, _)| known == name), "there is no group {name}");
    }
    println!("| cuprobe | ms | Peer | ms | Time, as a ratio | Runs |\n|---|--:|---|--:|--:|--:|");
    for (name, group) in groups {
        if named.iter().any(|wanted| wanted == name)
            || (named.is_empty()
                && ![
                    "gpu",
                    "measure",
                    "python",
                    "candle",
                    "inspect",
                    "instances",
                    "library",
                    "tuner",
                    "race",
                    "launch",
                    "search",
                    "starts",
                    "clock",
                ]
                .contains(&name))
        {
            group();
        }
    }
}
