//! The build API. A build script prints to stdout and `cc` reads the process's environment, so
//! these tests run this program again as the script.

use crate::support::*;
use cuprobe::build::Builder;
use std::fs;

const NATIVE: &str = "x86_64-unknown-linux-gnu";

fn act_as_build_script(options: &str) -> Result<(), cuprobe::Error> {
    let builder = match options {
        "fallback-gpu" => Builder::new().fallback_gpu("t4"),
        "fallback-targets" => Builder::new().fallback_targets("8.0+PTX".parse()?),
        _ => Builder::new().link_search(options == "link-search"),
    };
    let cuda = builder.configure()?;
    if options == "ask" {
        let half = "#include <cuda_fp16.h>\n__global__ void k(__half *) {}";
        println!(
            "{:?}",
            [
                cuda.has_feature("cp_async")?,
                cuda.has_feature("wgmma")?,
                cuda.compiles_as("half", half)?,
                cuda.compiles_as("junk", "junk")?
            ]
        );
    }
    if let Some(flags) = options.strip_prefix("launch") {
        let mut build = cc::Build::new();
        if !cuda.config.targets.is_empty() {
            cuda.set_up(&mut build)?.file("k.cu");
        }
        for word in flags.split_whitespace() {
            if word.ends_with(".cu") {
                build.file(word)
            } else {
                build.flag(word)
            };
        }
        for kernel in cuda.write_launch(&build, "k.cu", &Default::default())? {
            println!("{}: {} registers", kernel.kernel, kernel.registers);
        }
        println!(
            "{}",
            fs::read_to_string("k_launch.rs").unwrap() + &fs::read_to_string("k_launch.h").unwrap()
        );
    }
    if options == "sweep" {
        let probe = cuprobe::Probe::text("int main() {}").sweep("N", [1, 2, 3]);
        println!("{} runs", cuprobe::Cuprobe::new().jobs(3).run(&probe)?.runs.len());
    }
    if options == "tuned" {
        println!("{:?}", cuda.write_tuned("tuned.json")?.gpu);
        println!(
            "{}",
            fs::read_to_string("tuned.rs").unwrap() + &fs::read_to_string("tuned.h").unwrap()
        );
    }
    if options == "cc" {
        println!("{:?}", cuda.set_up(&mut cc::Build::new())?.get_compiler().to_command());
    }
    Ok(())
}

/// Gives what the script printed, then the Rust file that it wrote.
fn script_says(machine: &Machine, options: &str) -> String {
    let mut command = machine.command(std::env::current_exe().unwrap());
    command
        .args(["build_script::outside_cargo", "--nocapture"])
        .env("ACT_AS_BUILD_SCRIPT", options);
    let _ = fs::remove_file(machine.path("cwd/cuprobe.rs"));
    succeed(&mut command) + &fs::read_to_string(machine.path("cwd/cuprobe.rs")).unwrap_or_default()
}

fn under_cargo(gpus: &str) -> Machine {
    let machine = Machine::new(gpus).var("HOST", NATIVE).var("TARGET", NATIVE);
    machine.var("OUT_DIR", machine.path("cwd")).var("OPT_LEVEL", "0").var("DEBUG", "true")
}

#[track_caller]
fn assert_has(said: &str, wanted: &[&str], unwanted: &[&str]) {
    wanted.iter().for_each(|part| assert!(said.contains(part), "no {part} in {said}"));
    unwanted.iter().for_each(|part| assert!(!said.contains(part), "{part} in {said}"));
}

#[test]
fn outside_cargo_it_says_so() {
    if let Ok(options) = std::env::var("ACT_AS_BUILD_SCRIPT") {
        println!();
        return act_as_build_script(&options).unwrap_or_else(|error| println!("{error:?}"));
    }
    let error = Builder::new().probe(Machine::new(H100).library()).configure().unwrap_err();
    assert_eq!(error.message(), "OUT_DIR is not set");
}

#[test]
fn a_detected_gpu_gives_constants_cfgs_and_rerun_directives() {
    let machine = under_cargo(H100).recognisable();
    let said = script_says(&machine, "");
    let cfgs = [
        "rustc-cfg=cuprobe_arch=\"sm_90\"",
        "at_least=\"sm_80\"",
        "check-cfg=cfg(cuprobe_arch, values(any()))",
    ];
    assert_has(
        &said,
        &cfgs,
        &["at_least=\"sm_100\"", "link-search", "cargo:warning", "env-changed=OUT_DIR"],
    );
    assert_has(&said, &["pub const SM_COUNT: Option<u32> = Some(132);"], &[]);
    assert!(
        fs::read_to_string(machine.path("cwd/cuprobe.h"))
            .unwrap()
            .contains("#define CUPROBE_SM_COUNT 132\n")
    );
    let read = [
        "CUPROBE_GPU",
        "CUPROBE_ARCH",
        "CUPROBE_SNAPSHOT",
        "CUDAARCHS",
        "CUDA_HOME",
        "NVCC_APPEND_FLAGS",
        "DOCS_RS",
    ];
    // The variables of CUDA's view count even where no result is cached under them.
    for said in [&said, &script_says(&under_cargo(H100), "")] {
        for name in read.iter().chain(&["CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER"]) {
            assert_has(said, &[&format!("\ncargo:rerun-if-env-changed={name}\n")], &[]);
        }
    }
    let files: Vec<_> =
        said.lines().filter_map(|line| line.strip_prefix("cargo:rerun-if-changed=")).collect();
    assert_eq!(files, [kit::nvcc().to_str().unwrap()]);
    assert_has(&script_says(&machine, "link-search"), &["cargo:rustc-link-search=native=/"], &[]);
}

#[test]
fn only_compiling_needs_a_toolkit() {
    let machine = under_cargo("").without_toolkit().var("CUPROBE_ARCH", "90a");
    assert_has(
        &script_says(&machine, ""),
        &["SM_COUNT: Option<u32> = None", "arch=\"sm_90a\"", "arch=\"sm_90\""],
        &["warning"],
    );
    assert_has(&script_says(&machine, "cc"), &["error[nvcc-not-found]"], &[]);
}

#[test]
fn with_no_gpu_it_fails_unless_there_is_a_fallback() {
    let machine = under_cargo("").without(sim::DRIVER);
    assert_has(&script_says(&machine, ""), &["error[no-driver]", "CUPROBE_GPU="], &["SM_COUNT"]);
    assert_has(
        &script_says(&machine, "fallback-gpu"),
        &["Some(40)", "cargo:warning=[fallback-target]"],
        &[],
    );
    assert_has(&script_says(&machine, "fallback-targets"), &["Some(\"sm_80 compute_80\")"], &[]);
    assert_has(
        &script_says(&machine.var("CUPROBE_GPU", "l4"), "fallback-gpu"),
        &["Some(58)"],
        &["warning"],
    );
    let failing = under_cargo(H100).var("SIM_FAULTS", "cuInit=999");
    assert_has(&script_says(&failing, "fallback-gpu"), &["error[driver-unusable]"], &["SM_COUNT"]);
    assert_has(&script_says(&under_cargo(H100), "fallback-gpu"), &["Some(132)"], &["warning"]);
}

#[test]
fn a_cross_build_never_looks_at_the_build_machine_s_gpu() {
    let machine = under_cargo(H100).var("TARGET", "aarch64-unknown-linux-gnu");
    assert_has(&script_says(&machine, ""), &["cross build", "CUPROBE_GPU="], &["SM_COUNT"]);
    assert_has(
        &script_says(&machine.var("CUPROBE_ARCH", "90"), ""),
        &["SM_COUNT: Option<u32> = None"],
        &[],
    );
    assert_eq!(machine.calls(""), 0);
}

#[test]
fn docs_rs_succeeds_with_everything_unknown() {
    let machine = under_cargo(H100).var("DOCS_RS", "1").var("CUPROBE_GPU", "nonesuch");
    assert_has(
        &script_says(&machine, ""),
        &["SM_COUNT: Option<u32> = None", "check-cfg"],
        &["Some(", "rustc-cfg"],
    );
    assert_eq!(machine.calls(""), 0);
}

#[test]
fn a_named_file_is_watched_and_text_cannot_become_a_directive() {
    let machine = under_cargo("A,sms=1;B,sms=2").var("SIM_NAME", "x\ncargo:rustc-cfg=hit");
    let snapshot = machine.run("snapshot").stdout;
    let plain = write(machine.path("node.json"), &snapshot);
    let watched = format!("cargo:rerun-if-changed={}\n", plain.display());
    assert_has(
        &script_says(&machine.var("CUPROBE_SNAPSHOT", plain), ""),
        &[&watched, "devices-differ"],
        &["\ncargo:rustc-cfg=hit"],
    );
    let odd = write(machine.path("n\ncargo:rustc-cfg=hit"), &snapshot);
    assert_has(
        &script_says(&machine.var("CUPROBE_SNAPSHOT", odd), ""),
        &["TARGETS"],
        &["\ncargo:rustc-cfg=hit"],
    );
    let through_proc = format!("/proc/self/root{}", machine.path("node.json").display());
    assert_has(
        &script_says(&machine.var("CUPROBE_SNAPSHOT", through_proc), ""),
        &["TARGETS"],
        &["changed=/proc"],
    );
}

#[test]
fn cc_gets_the_toolkit_s_flags_and_no_device_debugging() {
    let machine = under_cargo(H100).without_toolkit().var("CUDA_HOME", &*kit::ROOT);
    let first_on_path = format!("PATH=\"{}:", kit::ROOT.join("bin").display());
    assert_has(
        &script_says(&machine, "cc"),
        &[&first_on_path, "code=sm_90\"", "\"-g\""],
        &["\"-G\"", "-ccbin"],
    );
    assert_has(
        &script_says(&machine.var("CXXFLAGS", "-O2 -Wp,-DX"), "cc"),
        &["error[flags-override]"],
        &[],
    );
    assert_has(
        &script_says(&machine.var("CUDAHOSTCXX", "/usr/bin/g++"), "cc"),
        &["\"-ccbin\" \"/usr/bin/g++\""],
        &[],
    );
}

#[test]
fn it_is_an_error_if_cc_would_pick_another_nvcc() {
    let machine = under_cargo(H100);
    let other = kit::clone_of(&kit::ROOT, &machine.path("other"));
    for name in ["NVCC", "HOST_NVCC"] {
        let torn = machine.var("CUPROBE_NVCC", kit::nvcc()).var(name, &other);
        assert_has(&script_says(&torn, "cc"), &["error[toolkit-conflict]"], &[]);
    }
    assert_has(&script_says(&machine.var("NVCC", &other), "cc"), &["code=sm_90"], &["error["]);
    let linked = machine.var("NVCC", link(kit::nvcc(), machine.path("linked/nvcc")));
    assert_has(&script_says(&linked, "cc"), &["error[toolkit-layout]"], &[]);
}

#[test]
fn features_and_snippets_set_cfgs_only_if_every_target_has_them() {
    let machine = under_cargo("").var("CUPROBE_ARCH", "80;90a");
    let cfgs = [
        "cfg=cuprobe_feature=\"cp_async\"",
        "cfg=cuprobe_compiles=\"half\"",
        "check-cfg=cfg(cuprobe_feature",
    ];
    let said = script_says(&machine, "ask");
    assert_has(&said, &cfgs, &["\"wgmma\"", "\"junk\""]);
    assert_has(&said, &["[true, false, true, false]"], &[]);
    assert_has(
        &script_says(&machine.var("DOCS_RS", "1"), "ask"),
        &["[false, false, false, false]"],
        &[],
    );
    let broken = machine.var("NVCC_APPEND_FLAGS", "-include missing.h");
    assert_has(&script_says(&broken, "ask"), &["error[compile-failed]"], &["false]"]);
}

#[test]
fn launch_constants_follow_the_flags_of_the_real_build() {
    let machine = under_cargo("").var("CUPROBE_GPU", "h100-sxm");
    machine.file("inc/size.h", "#define SIZE 10000");
    machine.file("k.cu", "#include \"size.h\"\n#include \"cuprobe.h\"\n\
        __noinline__ __device__ float far(float *p) { float s = 0, a[60]; for (int i = 0; i < 60; i++) a[i] = p[i]; \
            for (int i = 0; i < 3600; i++) s += a[i % 60] * p[i]; return s; }\n\
        __global__ void calls(float *p) { *p = far(p); }\n\
        template <int N> __global__ void __launch_bounds__(N) tile(int *p) { __shared__ int s[SIZE]; s[*p] = 1; *p = s[1]; }\n\
        template __global__ void tile<128>(int *);\ntemplate __global__ void tile<64>(int *);\n");
    let plain = script_says(&machine, "launch -Iinc");
    // Five blocks of 40,000 bytes fit on each of 132 SMs.
    let tile = [
        "TILE_BLOCK: u32 = 64;",
        "TILE_GRID: Option<u32> = Some(660);",
        "#define CUPROBE_TILE_GRID 660\n",
        "rerun-if-changed=k.cu",
    ];
    assert_has(&plain, &tile, &["error["]);
    let registers =
        |said: &str| said.lines().find(|line| line.starts_with("calls")).map(str::to_owned);
    for flags in ["-G", "other.cu"] {
        let said = script_says(&machine, &format!("launch -Iinc {flags}"));
        assert!(registers(&said).is_some() && registers(&said) != registers(&plain), "{said}");
    }
    let unknown = ["TILE_GRID: Option<u32> = None;", "CALLS_BLOCK: u32"];
    assert_has(
        &script_says(&machine.unset("CUPROBE_GPU").var("CUPROBE_ARCH", "80"), "launch -Iinc"),
        &unknown,
        &[],
    );
    assert_has(&script_says(&machine.var("DOCS_RS", "1"), "launch"), &unknown, &[]);
}

#[test]
fn a_sweep_in_a_build_script_compiles_no_more_at_once_than_cargo_allows() {
    let machine = under_cargo("").var("CUPROBE_ARCH", "80");
    let (lock, overlap) = (machine.path("lock"), machine.path("overlap"));
    let guard = format!(
        "case $* in *--dryrun*) ;; *-I*/product*) mkdir {0} || touch {1}; sleep 0.5; rmdir {0};; esac\nexec {2} \"$@\"",
        lock.display(),
        overlap.display(),
        kit::nvcc().display()
    );
    let machine = machine.var("NVCC", script(machine.path("bin/nvcc"), &guard));
    let fifo = machine.path("tokens");
    succeed(machine.command("mkfifo").arg(&fifo));
    let mut tokens = fs::File::options().read(true).write(true).open(&fifo).unwrap();
    let machine =
        machine.var("CARGO_MAKEFLAGS", format!("--jobserver-auth=fifo:{}", fifo.display()));

    assert_has(&script_says(&machine, "sweep"), &["3 runs"], &[]);
    assert!(!overlap.exists());
    std::io::Write::write_all(&mut tokens, b"++").unwrap();
    assert_has(&script_says(&machine.var("CUPROBE_ARCH", "75"), "sweep"), &["3 runs"], &[]);
    assert!(overlap.exists());
}

#[test]
fn a_grid_that_is_only_an_upper_bound_or_a_stub_s_is_pointed_out() {
    let machine = under_cargo("").var("CUPROBE_GPU", "h100-sxm");
    machine.file(
        "k.cu",
        "__global__ void dynamic(int *p) { extern __shared__ int s[]; *p = s[*p]; }\n\
        __global__ void stub(int *p) {\n#ifdef __CUDA_ARCH_FEAT_SM90_ALL\n*p = 1;\n#endif\n}",
    );
    assert_has(
        &script_says(&machine, "launch"),
        &["DYNAMIC_GRID: Option<u32> = None", "dynamic shared memory", "arch-specific-code"],
        &["CUPROBE_DYNAMIC_GRID", "so it is compiled for that"],
    );
}

#[test]
fn a_tuned_point_becomes_constants_and_cargo_watches_what_it_came_from() {
    let machine = under_cargo("").var("CUPROBE_GPU", "h100-sxm");
    machine.shell(concat!(
        "cp '",
        env!("CARGO_MANIFEST_DIR"),
        "'/tests/fixtures/sweep-format-1/* ."
    ));
    let constants = ["pub const TUNED_N: i64 = 2;", "#define CUPROBE_TUNED_N 2\n"];
    let watched = ["changed=tuned.json", "changed=fill.cu", "/tile.h"];
    assert_has(
        &script_says(&machine, "tuned"),
        &[&constants[..], &watched].concat(),
        &["cargo:warning"],
    );

    let on = |gpu: &str| script_says(&machine.var("CUPROBE_GPU", gpu), "tuned");
    assert_has(
        &on("h100-pcie"),
        &[constants[0], "cargo:warning", "tuned for NVIDIA H100 80GB HBM3"],
        &[],
    );
    assert_has(&on("l4"), &["not-tuned", watched[0]], &[constants[0]]);
    machine.file("tile.h", "#define TILE 512");
    assert_has(&on("h100-sxm"), &[constants[0], "fill.cu has changed"], &[]);
}
