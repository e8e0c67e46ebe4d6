//! Code that only an `a` or `f` target gets.

use super::*;

/// Its kernel has shared memory only where `CONDITION` holds.
const GUARDED: &str = "__global__ void k(int *p) {\n#if CONDITION\n\
    __shared__ int s[100]; s[*p] = 1; *p = s[9];\n#endif\n}\n";

fn guarded(machine: &Machine, condition: &str) {
    machine.file("k.cu", GUARDED.replace("CONDITION", condition));
}

#[track_caller]
fn assert_rows(machine: &Machine, args: &str, rows: Value, is_said: bool) {
    let answer = machine.json(&format!("kernel k.cu {args}"));
    assert_eq!(table(&answer["results"], "arch static_smem_bytes"), rows, "{args}");
    assert_eq!(warns(&answer, "arch-specific-code"), is_said, "{args}: {answer:#}");
}

#[test]
fn a_gpu_gets_its_a_target_and_an_explicit_arch_a_warning() {
    let machine = Machine::new(H100);
    guarded(&machine, "defined(__CUDA_ARCH_FEAT_SM90_ALL)");
    for args in ["--gpu h100-sxm", "", "--arch native", "--arch 90 --specific"] {
        assert_rows(&machine, args, json!([["sm_90a", 400]]), false);
    }
    assert_rows(&machine.var("CUDA_COMPUTE_CAP", "90"), "", json!([["sm_90a", 400]]), false);
    assert_rows(&machine, "--arch 90", json!([["sm_90", 0]]), true);
    assert_rows(&machine.var("CUPROBE_ARCH", "90"), "", json!([["sm_90", 0]]), true);
    assert_rows(&machine, "--gpu a100", json!([["sm_80", 0]]), false);
}

#[test]
fn a_gate_fails_on_just_the_kernels_that_lose_code() {
    let machine = Machine::without_gpu();
    let stub = GUARDED.replace("CONDITION", "N == 2 && defined(__CUDA_ARCH_FEAT_SM90_ALL)");
    machine.file("k.cu", stub + "__global__ void whole(int *p) { *p = N; }");
    let kernel = "kernel k.cu --arch 90 --sweep N=1,2,3";
    machine.file("base.json", machine.json(kernel).to_string());
    for gate in ["--require 'spill_bytes == 0'", "--baseline base.json"] {
        let failures = failing(&machine, &format!("{kernel} {gate}"))["failures"].clone();
        assert_eq!(table(&failures, "params"), json!([[{"N": 2}]]), "{gate}");
        assert_eq!(failures[0]["error"]["code"], "arch-specific-code");
    }
    for more in ["--filter whole", "--specific"] {
        machine.json(&format!("{kernel} --require 'spill_bytes == 0' {more}"));
    }
    machine.fails(
        &format!("{kernel} --specific --require 1 --where 'registers > 300'"),
        "bad-param",
        2,
    );
}

#[test]
fn a_baseline_of_the_plain_target_still_serves_its_gpu() {
    let machine = Machine::without_gpu();
    guarded(&machine, "1");
    machine.file("base.json", machine.json("kernel k.cu --gpu h100-sxm --arch 90").to_string());
    assert_eq!(
        machine.json("kernel k.cu --gpu h100-sxm --baseline base.json")["violations"],
        json!([])
    );
}

#[test]
fn a_header_s_condition_and_our_own_macro_count() {
    let machine = Machine::without_gpu();
    machine.file("config.h", "#ifdef __CUDA_ARCH_FEAT_SM90_ALL\n#define FAST 1\n#endif\n");
    machine
        .file("k.cu", format!("#include \"config.h\"\n{}", GUARDED.replace("CONDITION", "FAST")));
    assert_rows(&machine, "--arch 90", json!([["sm_90", 0]]), true);
    guarded(&machine, "CUPROBE_ARCH_SPECIFIC");
    assert_rows(&machine, "--arch 90", json!([["sm_90", 0]]), true);
}

#[test]
fn a_family_s_code_counts() {
    let machine = Machine::without_gpu().with_toolkit(&kit::root("13.0"));
    guarded(&machine, "defined(__CUDA_ARCH_FAMILY_SPECIFIC__)");
    assert_rows(&machine, "--gpu b200", json!([["sm_100a", 400]]), false);
    assert_rows(&machine, "--arch 100f", json!([["sm_100f", 400]]), false);
    assert_rows(&machine, "--arch 100", json!([["sm_100", 0]]), true);
}

#[test]
fn code_that_no_kernel_uses_changes_nothing() {
    let machine = Machine::without_gpu();
    machine.file(
        "k.cu",
        "#ifdef __CUDA_ARCH_FEAT_SM90_ALL\n__device__ inline void unused() {}\n#endif\n\
        namespace { __global__ void k() {} }\nvoid go() { k<<<1, 1>>>(); }",
    );
    assert_rows(&machine, "--arch 90 --require 1", json!([["sm_90", 0]]), false);
    // A source that never asks is compiled once.
    guarded(&machine, "1");
    assert_eq!(machine.run("kernel k.cu --arch 90 -v").compiles(), 1);
}

#[test]
fn an_instruction_that_the_plain_target_lacks_counts_and_another_error_does_not() {
    let machine = Machine::without_gpu();
    machine.file("k.cu", r#"__global__ void k() { asm volatile("wgmma.fence.sync.aligned;"); }"#);
    assert_rows(&machine, "--gpu h100-sxm", json!([["sm_90a", 0]]), false);
    assert!(warns(&failing(&machine, "kernel k.cu --arch 90"), "arch-specific-code"));
    machine.file("k.cu", "__global__ void k() { nothing; }");
    assert!(!warns(&failing(&machine, "kernel k.cu --arch 90"), "arch-specific-code"));
}

#[test]
fn a_point_that_fits_neither_target_decides_nothing() {
    let machine = Machine::without_gpu();
    machine
        .file("k.cu", "__global__ void k(int *p) { __shared__ char s[N]; s[*p] = 1; *p = s[9]; }");
    let answer = failing(&machine, "kernel k.cu --arch 90 --sweep N=64,1000000");
    assert_eq!(answer["warnings"], json!([]), "{answer:#}");
}

#[test]
fn one_instance_with_such_code_is_enough() {
    let machine = Machine::without_gpu();
    machine.file(
        "k.cu",
        "template <int N> __global__ void k(int *p) {\n#ifdef __CUDA_ARCH_FEAT_SM90_ALL\n\
        if (N == 3) *p = 1;\n#endif\n}",
    );
    let (args, rows) = ("--arch 90 --instantiate 'k<N>' -j 1", json!([["sm_90", 0], ["sm_90", 0]]));
    assert_rows(&machine, &format!("{args} --sweep N=1,2"), rows.clone(), false);
    assert_rows(&machine, &format!("{args} --sweep N=1,3"), rows, true);
    failing(&machine, &format!("kernel k.cu {args} --sweep N=1,3 --require 1"));
}
