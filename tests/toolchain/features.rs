//! Feature tests, with the real assembler.

use crate::support::*;
use serde_json::{Value, json};

fn names(target: &Value, field: &str, value: impl Into<Value>) -> String {
    let (features, value) = (target["features"].as_object().unwrap().iter(), value.into());
    let found: Vec<_> =
        features.filter(|(_, one)| one[field] == value).map(|(name, _)| &**name).collect();
    found.join(" ")
}

#[test]
fn each_target_has_what_the_ptx_manual_says() {
    let (machine, is_old) = (Machine::new(""), *kit::RELEASE == "12.0");
    let archs = if is_old { "75,80,90,90a" } else { "75,80,90,90a,100a,120a" };
    let answer = machine.json(&format!("features --arch {archs}"));
    let expected = [
        "ldmatrix",
        "cp_async ldmatrix mma_bf16 mma_tf32",
        "clusters cp_async ldmatrix mma_bf16 mma_fp8 mma_tf32 stmatrix tma",
        "clusters cp_async ldmatrix mma_bf16 mma_fp8 mma_tf32 setmaxnreg stmatrix tma wgmma",
        "clusters cp_async ldmatrix mma_bf16 mma_fp8 mma_tf32 setmaxnreg stmatrix tcgen05 tma",
        "clusters cp_async ldmatrix mma_bf16 mma_block_scale mma_fp8 mma_tf32 setmaxnreg stmatrix tma",
    ];
    for (index, expected) in expected.iter().enumerate().take(archs.split(',').count()) {
        let target = &answer["targets"][index];
        let expected = if is_old { expected.replace(" mma_fp8", "") } else { (*expected).into() };
        assert_eq!(names(target, "compiles", true), expected);
        assert_eq!(names(target, "runs", true), "");
        let too_new = if is_old { "mma_block_scale mma_fp8 tcgen05" } else { "" };
        assert_eq!(names(target, "reason", "toolkit-too-old"), too_new);
    }
    assert_eq!(answer["targets"][2]["features"]["wgmma"]["reason"], "target-lacks-it");
    assert!(!machine.run(&format!("features --arch {archs} -v")).stderr.contains("ptxas -arch"));
}

#[test]
fn a_gpu_that_can_run_the_target_checks_each_result() {
    let machine = Machine::new("A,cc=75;B,cc=86");
    let answer = machine.json("features --arch 80,90");
    let targets = &answer["targets"];
    assert_eq!(names(&targets[0], "runs", true), "cp_async ldmatrix mma_bf16 mma_tf32");
    assert_eq!((&targets[0]["ordinal"], names(&targets[1], "runs", true)), (&json!(1), "".into()));

    let wrong = machine.var("SIM_WRONG", "mma_tf32").run("features --arch 80 --json");
    assert_eq!(
        (wrong.status, names(&wrong.json()["targets"][0], "runs", false)),
        (1, "mma_tf32".into())
    );
    // A GPU that fails the control, or has no room for a context, says nothing about features.
    for faulty in
        [machine.var("SIM_WRONG", "control"), machine.var("SIM_FAULTS", "cuMemAlloc_v2=2")]
    {
        let answer = faulty.json("features --arch 86");
        assert!(answer["targets"][0]["features"]["ldmatrix"]["runs"].is_null());
        assert!(mentions(&answer["warnings"], "were not run"));
    }
    let before = machine.calls("cu");
    machine.json("features --arch 80 --compile-only");
    machine.json("features --gpu a10");
    assert_eq!(machine.calls("cu"), before);
}

#[test]
fn a_broken_assembler_is_an_error_and_never_a_row_of_no() {
    let machine = Machine::new("");
    // A clone of a conda toolkit would still find the original's ptxas.
    let wheel = kit::root("13.0");
    let machine = machine.var("NVCC", kit::clone_of(&wheel, &machine.path("kit")));
    let (ptxas, real) = (machine.path("kit/bin/ptxas"), wheel.join("bin/ptxas"));
    for fault in [
        "exit 1",
        "grep -qs entry $2 && echo 'ptxas feature.ptx, line 1; error' >&2 && exit 1",
        "grep -qs wgmma $2 && kill -SEGV $$",
        "grep -qs wgmma $2 && exit 0",
    ] {
        std::fs::remove_file(&ptxas).unwrap();
        script(&ptxas, &format!("{fault}\nexec {} \"$@\"", real.display()));
        machine.fails("features --arch 90a", "toolkit-broken", 3);
    }
    machine.fails("features --arch 290", "arch-unsupported", 3);
}
