//! `tune` with real kernels.

use super::*;
use serde_json::json;
use std::fs;

/// The first result of a spec for the kernel `k` in `source`.
fn tune(source: &str, spec: &str, options: &str) -> Value {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("k.cu"), source).unwrap();
    fs::write(dir.path().join("k.toml"), format!("source = \"k.cu\"\n{spec}")).unwrap();
    let answer = ask_with(&format!("tune {}/k.toml{options}", dir.path().display()), &[]);
    assert!(answer["error"].is_null(), "{answer:#}");
    answer["results"][0].clone()
}

fn codes(result: &Value) -> Value {
    result["runs"].as_array().unwrap().iter().map(|run| run["error"]["code"].clone()).collect()
}

#[test]
#[ignore = "needs a real GPU"]
fn with_no_expected_output_no_faulty_variant_wins() {
    let source = r#"enum Fault { none, skips, overruns, crashes, hangs, reorders, unrolls };
        __global__ void k(float *y, const float *x, int n) {
            const int i = blockIdx.x * blockDim.x + threadIdx.x;
            if (FAULT == crashes) y = (float *)64;
            while (FAULT == hangs && *(volatile float *)y != 7777) {}
            if (i >= n + (FAULT == overruns)) return;
            float sum = 0;
            constexpr int terms = FAULT == skips ? 8 : 256, factor = FAULT == unrolls ? 16 : 1;
        #pragma unroll factor
            for (int j = 0; j < terms; j++) sum += x[(i + (FAULT == reorders ? terms - 1 - j : j)) % n];
            y[i] += sum;
        }"#;
    let spec = r#"kernel = "k"
        block = 256
        grid = "ceil_div(1000000, 256)"
        args = [{ type = "float", len = 1000000 }, { type = "float", len = 1000000 }, { value = 1000000 }]
        space.FAULT = ["skips", "none", "overruns", "crashes", "reorders", "hangs", "unrolls"]"#;
    let result = tune(source, spec, " --timeout 3");
    println!("{result:#}");
    let expected =
        json!(["wrong-result", null, "out-of-bounds", "probe-failed", null, "timeout", null]);
    assert_eq!(codes(&result), expected);
    let winner = result["best"]["params"]["FAULT"].as_str().unwrap();
    assert!(["none", "reorders", "unrolls"].contains(&winner));
}

#[test]
#[ignore = "needs a real GPU"]
fn a_read_of_unwritten_shared_memory_shows_even_after_a_kernel_that_left_zeros() {
    let source = r#"enum Fault { none, adds, maxes };
        __global__ void k(float *y) {
            extern __shared__ float tile[];
            volatile float *own = tile + WORDS - 1 - threadIdx.x;
            if (FAULT == none) *own = 0;
            y[blockIdx.x * 32 + threadIdx.x] = FAULT == maxes ? fmaxf(*own, 1) : *own + 1;
            *own = 0;
        }
        __global__ void right(float *y) { y[blockIdx.x * 32 + threadIdx.x] = 1; }"#;
    for words in [32, 3000, 24000] {
        let spec = format!(
            r#"kernel = "k"
            block = 32
            grid = 16
            dynamic_smem = "4 * WORDS"
            warm_l2 = true
            reference = "right"
            args = [{{ type = "float", len = 512, fill = 0 }}]
            space = {{ WORDS = {words}, FAULT = ["none", "adds", "maxes"] }}"#
        );
        let result = tune(source, &spec, "");
        assert_eq!(result["runs"][1]["error"]["code"], "wrong-result", "{result:#}");
        assert_eq!(
            (&result["best"]["params"]["FAULT"], &result["ties"]),
            (&json!("none"), &json!([]))
        );
    }
}

#[test]
#[ignore = "needs a real GPU"]
fn one_wrong_element_shows_in_each_type() {
    let source = r#"#include <cuda_fp16.h>
        #include <cuda_bf16.h>
        #include <stdint.h>
        using bfloat16 = __nv_bfloat16;
        __global__ void k(T *y, const T *x) {
            const int i = blockIdx.x * blockDim.x + threadIdx.x;
            if (i < 1001) y[i] = WRONG && i == 1000 ? T(double(x[i]) + 1) : x[i];
        }
        __global__ void right(T *y, const T *x) { for (int i = 0; i < 1001; i++) y[i] = x[i]; }"#;
    for name in ["half", "bfloat16", "double", "int8_t", "uint16_t", "int64_t"] {
        let spec = format!(
            r#"kernel = "k"
            block = 128
            grid = 8
            reference = {{ kernel = "right", grid = 1, block = 1 }}
            args = [{{ type = "{name}", len = 1001, fill = 0 }}, {{ type = "{name}", len = 1001 }}]
            space = {{ T = "{name}", WRONG = [0, 1] }}"#
        );
        let result = tune(source, &spec, "");
        assert_eq!(codes(&result), json!([null, "wrong-result"]), "{result:#}");
        let message = result["runs"][1]["error"]["message"].as_str().unwrap();
        assert!(message.starts_with("y[1000] is") && message.contains("1 of 1001"), "{message}");
    }
}

#[test]
#[ignore = "needs a real GPU"]
fn clusters_shared_memory_constants_and_a_grid_that_synchronizes_all_launch() {
    let source = r#"#include <cooperative_groups.h>
        namespace cg = cooperative_groups;
        struct Pair { int low, high; };
        __constant__ int table[4];
        template <int CLUSTER> __global__ void k(int *out, Pair pair) {
            extern __shared__ int tile[];
            tile[25000] = table[3] + pair.high;
            if (CLUSTER == 1) cg::this_grid().sync();
            else cg::this_cluster().sync();
            if (blockIdx.x + blockIdx.y + threadIdx.x == 0) *out = tile[25000] * cg::this_cluster().num_blocks() / CLUSTER;
        }
        __global__ void right(int *out, Pair) { *out = 7 + 2; }"#;
    let spec = r#"kernel = "k<CLUSTER>"
        block = "32, 2, 2"
        grid = "persistent"
        cluster = "min(CLUSTER, 2), ceil_div(CLUSTER, 2)"
        dynamic_smem = "100KiB"
        reference = { kernel = "right", grid = 1, block = 1 }
        constants = [{ name = "table", type = "int", len = 4, fill = 7 }]
        args = [{ type = "int", len = 1, fill = 0 }, { bytes = [1, 0, 0, 0, 2, 0, 0, 0] }]
        space.CLUSTER = [1, 2, 8, 16, 32]"#;
    let result = tune(source, spec, "");
    assert_eq!(codes(&result), json!([null, null, null, null, "bad-param"]), "{result:#}");
}

#[test]
#[ignore = "needs a real GPU"]
fn a_dispatch_file_launches_clusters_with_constants_from_a_new_thread() {
    let source = r#"#include <cooperative_groups.h>
        struct Pair { int low, high; };
        namespace own { __constant__ int table[4]; }
        template <int CLUSTER> __global__ void k(int *out, Pair pair, int n, int share) {
            extern __shared__ int tile[];
            tile[20000 + n] = own::table[3] + pair.high + n;
            cooperative_groups::this_cluster().sync();
            if (blockIdx.x + threadIdx.x == 0) *out = tile[20000 + n] + cooperative_groups::this_cluster().num_blocks() - share;
        }"#;
    let spec = r#"source = "k.cu"
        kernel = "k<CLUSTER>"
        block = 32
        grid = "CLUSTER * n"
        cluster = "CLUSTER"
        dynamic_smem = "80004 + 4 * n"
        sizes = [{ n = 4 }]
        constants = [{ name = "own::table", type = "int", len = 4, fill = 7 }]
        args = [{ type = "int", len = 1, fill = 0 }, { bytes = [1, 0, 0, 0, 2, 0, 0, 0] }, { value = "n" }, { value = "CLUSTER" }]
        space.CLUSTER = [15, 16]"#;
    let main = r#"#include "winners.cu"
        #include <thread>
        int main() {
            int *out, table[] = {0, 0, 0, 100}, pair[] = {0, 20};
            cudaMallocManaged(&out, 4);
            if (const char *error = set_k_own__table(table, sizeof table)) puts(error);
            for (int n : {3, 9000, 900000}) {
                std::thread([&] { printf("%d ", launch_k(out, pair, n, nullptr) ? -1 : (cudaDeviceSynchronize(), *out)); }).join();
            }
        }"#;
    let dir = tempfile::tempdir().unwrap();
    for (name, text) in [("k.cu", source), ("k.toml", spec), ("main.cu", main)] {
        fs::write(dir.path().join(name), text).unwrap();
    }
    let at = dir.path().display();
    let answer = ask_with(&format!("tune {at}/k.toml --save {at}/t.json"), &[]);
    assert!(answer["results"][0]["best"].is_object(), "{answer:#}");
    let answer =
        ask_with(&format!("emit --tuned {at}/t.json --format dispatch -o {at}/winners.cu"), &[]);
    assert!(answer["error"].is_null(), "{answer:#}");
    let mut shell = std::process::Command::new("sh");
    let output = shell
        .args(["-c", "nvcc main.cu -o main && ./main"])
        .current_dir(dir.path())
        .output()
        .unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "123 9120 -1 ", "{output:?}");
}
