//! The build API, where it needs a toolkit.

use crate::support::{build_script::*, *};
use std::fs;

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
    assert!(files.contains(&kit::nvcc().to_str().unwrap()), "{files:?}");
    assert_has(&script_says(&machine, "link-search"), &["cargo:rustc-link-search=native=/"], &[]);
}

#[test]
fn cc_gets_the_toolkit_s_flags_and_no_device_debugging() {
    let machine = under_cargo(H100).without_toolkit().var("CUDA_HOME", &*kit::ROOT);
    let first_on_path = format!("PATH=\"{}:", kit::ROOT.join("bin").display());
    assert_has(
        &script_says(&machine, "cc"),
        &[&first_on_path, "code=sm_90a\"", "\"-g\""],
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
    let machine = under_cargo("").var("CUPROBE_GPU", "h100-sxm").var("CUPROBE_ARCH", "90");
    machine.file(
        "k.cu",
        "__global__ void dynamic(int *p) { extern __shared__ int s[]; *p = s[*p]; }\n\
        __global__ void stub(int *p) {\n#ifdef __CUDA_ARCH_FEAT_SM90_ALL\n*p = 1;\n#endif\n}",
    );
    assert_has(
        &script_says(&machine, "launch"),
        &["DYNAMIC_GRID: Option<u32> = None", "dynamic shared memory", "arch-specific-code"],
        &["CUPROBE_DYNAMIC_GRID"],
    );
}
