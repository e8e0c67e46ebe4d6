//! Points that share a compile have the figures and the errors that they have alone.

use super::*;
use serde_json::json;
use std::fs;

/// Sweeps `N` in `source`, and holds each point against a compile of its own. Gives the answer, and
/// how many points the sweep compiled alone.
fn sweep(machine: &Machine, source: &str, values: &[u32], options: &str) -> (Value, usize) {
    machine.file("k.cu", source);
    let list = values.iter().map(u32::to_string).collect::<Vec<_>>().join(",");
    let start = "kernel k.cu --gpu h100-sxm --json";
    let run = machine.run(&format!("{start} --sweep N={list} --jobs 1 -v {options}"));
    let answer = run.json();
    for value in values {
        let alone = machine.run(&format!("{start} --set N={value} {options}")).json();
        let own = |list: &str| -> Vec<_> {
            let rows = answer[list].as_array().unwrap_or_else(|| panic!("{run:#?}"));
            rows.iter().filter(|row| row["params"]["N"] == *value).cloned().collect()
        };
        match alone.get("error") {
            Some(error) => assert_eq!(own("failures")[0]["error"]["message"], error["message"]),
            None => assert_eq!(json!(own("results")), alone["results"], "N={value}"),
        }
    }
    (answer, run.lone_compiles())
}

#[test]
fn headers_functions_constants_and_templates_share_a_compile() {
    let machine = Machine::without_gpu();
    machine.file("sum.cuh", "#pragma once\n__device__ float sum(float *p) { return p[N] + p[1]; }");
    let source = r#"#include <cuda_fp16.h>
        #include "sum.cuh"
        struct Params { float scale; int at; };
        __constant__ float filter[N] = {1};
        __device__ __noinline__ float wave(float x) { return sin((double)x); }
        __device__ float2 max(float2 a, float2 b) { return make_float2(max(a.x, b.x), 0); }
        extern "C" __global__ void first(float *p, Params q) {
            __shared__ float tile[N * 64];
        #pragma unroll N
            for (int i = 0; i < q.at; i++) tile[i] = wave(filter[i]) + sum(p);
            __syncthreads();
            p[0] = tile[threadIdx.x];
        }
        template <class T> __global__ void second(T *x, Params q, const Params *r) { x[r->at] = x[N]; }
        template __global__ void second(__half *, Params, const Params *);"#;
    let (answer, alone) = sweep(&machine, source, &[1, 2, 8], "");
    // With 12.0, `wave` and its call of `sin` give other code in a shared file, as the control finds.
    let is_old = *kit::RELEASE == "12.0";
    assert_eq!(answer["results"].as_array().unwrap().len(), 6);
    assert_eq!(alone, if is_old { 3 } else { 1 });
    if is_old {
        let inlined = source.replace("__noinline__", "");
        assert_eq!(sweep(&machine, &inlined, &[1, 2, 8], "").1, 1);
    }
    let again = machine.run("kernel k.cu --gpu h100-sxm --sweep N=8,1,2 --jobs 2 -v");
    assert!(!again.stderr.contains(" -ptx ") && again.lone_compiles() == 0, "{again:#?}");
}

#[test]
fn one_variant_s_error_does_not_cost_its_group() {
    let source = r#"static_assert(N % 3, "not by three");
        __global__ void k(float *p) {
            __shared__ float tile[N * 1000];
            tile[threadIdx.x] = p[0];
            __syncthreads();
            p[1] = tile[1];
        }"#;
    let (answer, alone) = sweep(&Machine::without_gpu(), source, &[3, 1, 70, 6, 80, 9, 2, 4], "");
    // The control, and one for each kind of error.
    assert_eq!((answer["failures"].as_array().unwrap().len(), alone), (5, 3));
}

#[test]
fn a_parameter_that_a_header_tests_reaches_that_header() {
    let machine = Machine::without_gpu();
    fs::create_dir(machine.path("library")).unwrap();
    machine.file(
        "../library/size.h",
        "#pragma once\n#if N == 1\nenum { SIZE = 8 };\n#else\nenum { SIZE = 64 };\n#endif",
    );
    let source = "#include <size.h>\n__global__ void k(int *p) {\n\
        __shared__ int tile[SIZE]; tile[p[0]] = N; __syncthreads(); p[1] = tile[1]; }";
    let machine = machine.var("CPATH", machine.path("library"));
    let (answer, _) = sweep(&machine, source, &[1, 2, 3], "");
    let rows = answer["results"].as_array().unwrap().iter();
    assert_eq!(Vec::from_iter(rows.map(|row| &row["static_smem_bytes"])), [32, 256, 256]);
}

#[test]
fn an_error_within_a_header_is_only_that_of_the_point_that_causes_it() {
    let machine = Machine::without_gpu();
    machine.file("f.h", "#pragma once\ninline int on_host() { return 1; }\n\
        template <int V> __device__ int f() { if constexpr (V == 1) return on_host(); else return V; }");
    let source = "#include \"f.h\"\n__global__ void k(int *p) { p[0] = f<N>(); }";
    let (answer, _) = sweep(&machine, source, &[2, 1, 3, 4], "");
    assert_eq!(answer["failures"].as_array().unwrap().len(), 1);
}

#[test]
fn a_function_that_the_source_overloads_and_a_macro_of_the_flags_still_reach_their_header() {
    let machine = Machine::without_gpu();
    let header = "#pragma once\n__device__ constexpr int size(long) { return 64; }";
    let source = "#include <size.h>\n__device__ constexpr int size(int) { return 8; }\n\
        template <int V> struct Of { using Type = int; };\ntemplate <> struct Of<1> { using Type = long; };\n\
        __global__ void k(int *p) { __shared__ int t[size(Of<N>::Type())]; t[p[0]] = 1; __syncthreads(); p[1] = t[1]; }";
    machine.file("size.h", header);
    assert_eq!(sweep(&machine, source, &[1, 2, 3], "").1, 1);
    // As a system's header, it cannot be copied for each variant.
    fs::create_dir(machine.path("library")).unwrap();
    fs::rename(machine.path("cwd/size.h"), machine.path("library/size.h")).unwrap();
    assert_eq!(sweep(&machine.var("CPATH", machine.path("library")), source, &[1, 2, 3], "").1, 3);

    machine
        .file("pad.h", "#pragma once\n#if TILE > 4\n#define PAD 8\n#else\n#define PAD 2\n#endif");
    let source = "#include \"pad.h\"\n__global__ void k(int *p) { __shared__ int t[PAD + N]; t[p[0]] = 1; __syncthreads(); p[1] = t[1]; }";
    sweep(&machine, source, &[4, 3, 1], "-- -DTILE=N*2");
}

#[test]
fn a_source_that_means_something_else_in_a_namespace_is_compiled_alone() {
    let source = "__global__ void k(int *p) { p[0] = N; }\nvoid *address = (void *)::k;";
    assert_eq!(sweep(&Machine::without_gpu(), source, &[1, 2, 3], "").1, 3);
}

#[test]
fn a_macro_of_the_source_in_pragma_unroll_gets_a_fix() {
    let machine = Machine::without_gpu();
    machine.file("k.cu", "#define TWICE 2\n__global__ void k(int *p) {\n#pragma unroll TWICE\nfor (int i = 0; i < p[0]; i++) p[i]++; }");
    let error = machine.fails("kernel k.cu --gpu a100", "compile-failed", 1);
    assert!(error["fix"].as_str().unwrap().contains("constexpr"), "{error}");
}
