//! Others' projects, built for release on a machine with no GPU, and then from another checkout.

use crate::support::{builds::*, *};
use std::fs;

const PROJECT: &str = env!("CARGO_MANIFEST_DIR");

#[track_caller]
fn assert_runs_on_three_gpus(machine: &Machine, path: &str) {
    assert_eq!(targets_in(machine, path), ["sm_75 sass", "sm_80 sass", "sm_90a sass"]);
    ok(machine.run(&format!("inspect {path} --gpu t4,a100,h100-sxm --require native")));
}

/// A machine that shares only the cache, and has other search paths.
fn elsewhere(second: Machine, first: &Machine) -> Machine {
    let moved = second.prepend("PATH", "/elsewhere").prepend("LD_LIBRARY_PATH", "/elsewhere");
    moved.var("CUPROBE_CACHE_DIR", first.path("cache"))
}

#[test]
#[ignore = "compiles others' kernels; .ci/release runs it"]
fn ggml_builds_with_cmake_and_another_checkout_compiles_nothing() {
    const OBJECTS: [&str; 3] = ["acc", "clamp", "scale"];
    let build = |machine: &Machine| {
        machine.file(
            "CMakeLists.txt",
            "cmake_minimum_required(VERSION 3.20)\nproject(port LANGUAGES C CXX)\n\
            find_package(cuprobe CONFIG REQUIRED)\ncuprobe_configure(FALLBACK_ARCH \"75;80;90a\" CACHE)\n\
            enable_language(CUDA)\nadd_subdirectory(ggml)\n",
        );
        let dir = "ggml/src/ggml-cuda/CMakeFiles/ggml-cuda.dir";
        let objects = OBJECTS.map(|name| format!("{dir}/{name}.cu.o"));
        ok(machine.shell(&format!(
            "cp -r '{}/llama.cpp/ggml' .
            mkdir package; cuprobe emit --format cmake-package -o package/cuprobe-config.cmake
            cmake -G Ninja -B build -Dcuprobe_DIR=$PWD/package -DCMAKE_BUILD_TYPE=Release \
                -DGGML_CUDA=ON -DGGML_CUDA_NO_VMM=ON -DGGML_CPU=OFF -DGGML_CCACHE=OFF
            cd build; ninja -j2 {1}; ar rc ../libggml-cuda.a {1}",
            kit::install("llama-cpp").display(),
            objects.join(" ")
        )));
        objects.map(|path| fs::read(machine.path("cwd/build").join(path)).unwrap())
    };
    let builder = || {
        let machine = build_machine().prepend("PATH", kit::root("13.0-cublas").join("bin"));
        machine.prepend("PATH", kit::cmake_bin()).prepend("PATH", kit::install("meson").join("bin"))
    };
    let first = builder();
    let objects = build(&first);
    assert_runs_on_three_gpus(&first, "libggml-cuda.a");
    // nvcc puts its process id into each object, so the same bytes are the same compile.
    assert!(build(&elsewhere(builder(), &first)) == objects);
}

#[test]
#[ignore = "compiles others' kernels; .ci/release runs it"]
fn candle_builds_with_cargo_and_another_checkout_compiles_nothing() {
    let example = fs::read_to_string(format!("{PROJECT}/examples/candle/build.rs")).unwrap();
    let (_, calls) = example.split_once(".configure()?;").unwrap();
    // Its quantized kernels take many minutes more.
    let calls = calls.replace(r#".dir("src/mmq_gguf").file("src/mmvq_gguf.cu")"#, "");
    let calls =
        calls.replace(r#".exclude("mmq_gguf")"#, r#".exclude("mmq_gguf").exclude("quantized.cu")"#);
    let script = format!("use cuprobe::build::Runtime;\n(|| {{{calls})()?;");
    let build = |machine: Machine| {
        let original = kit::install("candle-kernels");
        ok(machine.shell(&format!("cp -r '{}'/src .; rm src/*.rs", original.display())));
        machine.file("src/main.rs", "fn main() {}");
        let said = ok(machine.shell("cargo build --message-format=json")).stdout;
        let messages =
            said.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
        let out_dir =
            messages.filter_map(|it| Some(it["out_dir"].as_str()?.to_owned())).next_back();
        assert_runs_on_three_gpus(&machine, &format!("{}/libmoe.a", out_dir.unwrap()));
        let commands = fs::read_to_string(machine.path("commands")).unwrap();
        commands.lines().filter(|line| is_compile(line) && line.contains(" src/")).count()
    };
    let checkout = |name| package(name, &script, "").var("CUPROBE_ARCH", "75;80;90a");
    let first = checkout("candle-first");
    assert!(build(first.clone()) > 10);
    assert_eq!(build(elsewhere(checkout("candle-second"), &first)), 0);
}
