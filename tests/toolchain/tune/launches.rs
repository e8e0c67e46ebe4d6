//! Launches, sizes, and what is compiled and timed for them.

use super::*;

#[test]
fn sizes_and_launches_share_one_compile_and_equal_launches_one_timing() {
    let changes = [
        ("[{ n = 1000 }]", "[{ n = 1000 }, { n = 300 }]"),
        ("BLOCK = [128]", "BLOCK = [64, 128]\nSPARE = [1, 2]"),
        with_key("where = [\"SPARE > 0\"]\nflops = \"2e6 * n\"\nbytes = \"12e3 * n\""),
    ];
    let machine = tuner(H100, &spec("none", "5", &changes));
    let run = machine.run("tune k.toml --json -v");
    let results = run.json()["results"].clone();
    // The harness, and the source's front end.
    let compiles = run.stderr.lines().filter(|line| is_compile(line) && line.contains("probe.cu "));
    assert_eq!(compiles.count(), 2, "{run:#?}");
    assert_eq!(each(&results[1], "/ms"), json!([7.5, 7.5, 5.0, 5.0]));
    let expected = json!({
        "params": {"BLOCK": 128, "FAULT": "none", "MS": 5, "SPARE": 1}, "ms": 5.0, "spread": 0.0,
        "grid": [3, 1, 1], "block": [128, 1, 1], "cluster": null, "dynamic_smem_bytes": 0,
        "checked_by": "agreement", "gflop_per_s": 120.0, "peak_gflop_per_s": 66908.0,
        "gb_per_s": 0.72, "peak_gb_per_s": 3352.3
    });
    assert_eq!(
        (&results[1]["best"], &results[1]["ties"][0]["params"]["SPARE"]),
        (&expected, &json!(2))
    );
    assert_eq!(results[0]["best"]["grid"], json!([8, 1, 1]));
}

#[test]
fn a_launch_past_a_limit_is_reported_and_never_made() {
    let changes = [
        ("\"BLOCK\"", "\"CASE == 1 ? 2048 : 128, 1, CASE == 2 ? 65 : 1\""),
        ("\"ceil_div(n, BLOCK)\"", "\"CASE == 3 ? 0 : 6, CASE == 4 ? 65536 : 1\""),
        with_key(
            "dynamic_smem = \"CASE == 5 ? 300000 : 0\"\ncluster = \"CASE == 6 ? 4 : CASE == 7 ? 32 : 1\"",
        ),
        ("BLOCK = [128]", "CASE = [1, 2, 3, 4, 5, 6, 7]"),
    ];
    let machine = tuner(H100, &spec("none", "1", &changes));
    let (result, status) = tune(&machine, "--compile-only --gpu h100-sxm");
    let causes = [
        "2048 in x",
        "65 in z",
        "0 in x",
        "65536 in y",
        "on shared memory",
        "clusters of [4, 1, 1]",
        "on cluster",
    ];
    for (run, cause) in causes.iter().enumerate() {
        assert!(message(&result, run).contains(cause), "{}", message(&result, run));
    }
    assert_eq!((status, tune(&machine, "").1, machine.calls("variant")), (1, 1, 0));
}

#[test]
fn a_persistent_grid_is_what_the_gpu_holds_in_whole_clusters() {
    let changes = [EXPECT, ("\"ceil_div(n, BLOCK)\"", "\"persistent\"")];
    let machine = tuner(H100, &spec("none", "1", &changes));
    assert_eq!(tune(&machine, "").0["best"]["grid"], json!([132 * 16, 1, 1]));
    let with_clusters = [changes[0], changes[1], with_key("cluster = [2, 2]")];
    machine.file("k.toml", spec("none", "1", &with_clusters));
    // The simulated GPU has 7 groups of 18 SMs and one of 6, each SM with 8 such blocks.
    assert_eq!(tune(&machine, "").0["best"]["grid"], json!([2 * (7 * 36 + 12), 2, 1]));
}

#[test]
fn compile_only_needs_no_gpu_and_fills_the_cache_for_the_real_one() {
    let template = ("kernel = \"saxpy\"", "kernel = \"saxpy<TILE>\"");
    let conditions = with_key("where = [\"TILE != 2\", \"static_smem_bytes < 16\"]");
    let machine = tuner(
        H100,
        &spec(
            "none",
            "1, 2",
            &[template, conditions, ("BLOCK = ", "TILE = [1, 2, 3, 4]\nBLOCK = ")],
        ),
    );
    let source = read(&machine, "saxpy.cu").replace("__global__", "template <int TILE> __global__");
    machine.file(
        "saxpy.cu",
        source.replace("    for", "__shared__ volatile float tile[TILE]; tile[n] = a; for"),
    );
    let (result, status) = tune(&machine.var("SIM_GPUS", ""), "--compile-only --gpu h100-sxm");
    assert_eq!(each(&result, "/kernel/static_smem_bytes"), json!([4, 12, 4, 12]));
    assert_eq!(
        (each(&result, "/ms"), &result["points"], status),
        (json!([null, null, null, null]), &json!(6), 0)
    );

    let run = machine.run("tune k.toml -v --jobs 1");
    // Only the winner is compiled, alone.
    assert!(run.status == 0 && run.compiles() <= 2 && !run.stderr.contains("/ptxas "), "{run:#?}");
    let error = machine.without(sim::DRIVER).fails("tune k.toml", "no-driver", 4);
    assert!(mentions(&error, "--compile-only"));
}

#[test]
fn gpus_of_one_model_share_the_points_and_each_model_has_a_winner() {
    let machine =
        tuner(&format!("{H100};A4000,cc=86,sms=48;{H100}"), &spec("none", "1, 2, 3, 4", &[]));
    let results = machine.json("tune k.toml --device all")["results"].clone();
    let summary = |result: &Value| {
        json!([result["arch"], result["runs"].as_array().unwrap().len(), result["best"]["ms"]])
    };
    assert_eq!(
        json!([summary(&results[0]), summary(&results[1]), results[2]]),
        json!([["sm_90a", 4, 1.0], ["sm_86", 4, 1.0], null])
    );
    assert_eq!(machine.calls("cuDevicePrimaryCtxRetain"), 3);
}

#[test]
fn under_a_launcher_the_whole_tuning_is_one_job() {
    let machine =
        tuner(H100, &spec("none", "1, 2", &[("[{ n = 1000 }]", "[{ n = 1000 }, { n = 9 }]")]));
    script(machine.path("cwd/launch"), "exec \"$@\"");
    assert_eq!(tune(&machine, "--launcher ./launch").0["best"]["ms"], 1.0);
    assert_eq!(machine.calls("cuDevicePrimaryCtxRetain"), 1);
    script(machine.path("cwd/launch"), "exec \"$@\" </dev/null");
    assert!(mentions(
        &machine.fails("tune k.toml --launcher ./launch", "launcher-failed", 1),
        "stdin"
    ));
}

#[test]
fn kernel_holds_a_grid_against_the_same_limits() {
    let machine = tuner(H100, "");
    let start = "kernel saxpy.cu --set FAULT=none --set MS=1 --gpu h100-sxm --block 256 --json";
    assert_eq!(machine.run(&format!("{start} --grid 1056x3")).json()["results"][0]["waves"], 3);
    for (options, cause) in
        [("--grid 1,70000", "70000 in y"), ("--grid 6 --cluster 2x2", "clusters of 4")]
    {
        let run = machine.run(&format!("{start} {options}"));
        assert!(run.status == 1 && mentions(&run.json()["violations"], cause), "{run:#?}");
    }
}
