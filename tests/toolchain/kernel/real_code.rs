//! Code that others wrote.

use super::*;

#[test]
#[ignore = "installs CUTLASS, and compiles for a minute; .ci/release runs it"]
fn cutlass_s_hopper_gemm_is_not_taken_for_its_stub() {
    let machine = Machine::without_gpu().with_toolkit(&kit::root("13.0"));
    link(kit::install("cutlass").join("cutlass_library/source"), machine.path("cwd/cutlass"));
    let run = machine.run(
        "kernel cutlass/examples/cute/tutorial/hopper/wgmma_sm90.cu --gpu h100-sxm \
        --filter gemm_device --dynamic-smem 96KiB --json \
        -- -std=c++17 --expt-relaxed-constexpr -Icutlass/include -Icutlass/tools/util/include",
    );
    let answer = run.json();
    let row = json!(["sm_90a", 116, 128, 2, 264, false]);
    let names = "arch registers block blocks_per_sm persistent_grid upper_bound";
    assert_eq!(table(&answer["results"], names), json!([row, row]), "{run:#?}");
    assert!(mentions(&answer["results"][0]["diagnostics"], "serialized"));
    assert_ne!(answer["results"][0]["short_name"], answer["results"][1]["short_name"]);
}

#[test]
#[ignore = "downloads candle's kernels; .ci/release runs it"]
fn candle_s_sources_and_objects_agree_with_each_other_and_cuobjdump() {
    let machine = Machine::without_gpu()
        .with_toolkit(&kit::root("13.0"))
        .prepend("PATH", kit::install("cuobjdump").join("nvidia/cu13/bin"));
    link(kit::install("candle-kernels").join("src"), machine.path("cwd/src"));
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/compare-kernels");
    let cuprobe = env!("CARGO_BIN_EXE_cuprobe");
    let files = "src/sort.cu src/reduce.cu src/moe/moe_wmma.cu";
    sh(
        &machine,
        &format!("'{script}' '{cuprobe}' 90 {files} -- -std=c++17 --expt-relaxed-constexpr"),
    );
}
