//! `run --kernel`: one probe, and a cubin for each point.

#[path = "../../oracle/shared_code.rs"]
mod shared_code;

use super::*;
use serde_json::json;

#[test]
fn the_probe_starts_once_and_rows_have_the_figures_of_their_launch() {
    let machine = tuner(H100);
    let answer = machine.json(&format!("{SWEEP} --sweep N=1,2,3,40 --min cost"));
    assert_eq!(each(&answer, "/values/cost"), json!([1, 0, 1, 38]));
    assert_eq!(each(&answer, "/stderr"), json!(["at 1\n", "at 2\n", "at 3\n", "at 40\n"]));
    assert_eq!((machine.calls("probe started"), &answer["best"]), (1, &json!(1)));

    let alone = machine.json("kernel fill.cu --sweep N=1,2,3,40 --block 64");
    for figure in ["registers", "static_smem_bytes", "block", "occupancy", "persistent_grid"] {
        let expected = alone["results"].as_array().unwrap().iter().map(|row| row[figure].clone());
        assert_eq!(each(&answer, &format!("/kernel/{figure}")), json!(Vec::from_iter(expected)));
    }
    assert_eq!(machine.run(&format!("{SWEEP} --sweep N=1,2,3,40 -v")).compiles(), 0);
}

#[test]
fn a_variant_that_is_ruled_out_never_reaches_the_gpu() {
    let machine = tuner(H100);
    let answer = machine.json(&format!(
        "{SWEEP} --sweep N=1,2,3,4 --where 'N > 1' --where 'static_smem_bytes < 4096'"
    ));
    assert_eq!(each(&answer, "/params/N"), json!([2, 3]));
    assert_eq!(machine.calls("cuModuleLoad"), 2);
}

#[test]
fn a_failing_variant_is_recorded_and_the_probe_goes_on_at_the_next() {
    let faults = ["wrong", "spoils", "crashes", "hangs", "refused", "double", "integer", "few"];
    let mut machine = tuner(H100);
    for (index, fault) in faults.iter().enumerate() {
        machine = machine.var(&format!("FAULT_{}", index + 2), fault);
    }
    // The last N needs too much shared memory to compile.
    let run =
        machine.run(&format!("{SWEEP} --sweep N=1,2,3,4,5,6,7,8,9,10,400 --timeout 3 --json"));
    let answer = run.json();
    let expected = json!([
        null,
        "variant-failed",
        "probe-failed",
        "probe-failed",
        "timeout",
        "probe-failed",
        "bad-param",
        "bad-param",
        "bad-param",
        null,
        "compile-failed"
    ]);
    assert_eq!((run.status, each(&answer, "/error/code")), (1, expected), "{run:#?}");
    let runs = &answer["runs"];
    assert_eq!(
        (&runs[0]["values"], &runs[9]["values"]),
        (&json!({"cost": 1}), &json!({"cost": 8}))
    );
    assert_eq!(runs[2]["error"]["cuda"]["number"], 700);
    assert!(mentions(&runs[6]["error"], "argument 2 is a real number of 8 bytes"));
    assert!(mentions(&runs[8]["error"], "takes 2 arguments, and got 1"));
    // Only the first four faults can spoil the inputs or the context.
    assert_eq!((machine.calls("probe started"), machine.calls("variant started")), (5, 10));
    assert!(machine.processes().is_empty());
}

#[test]
fn a_mistake_in_the_probe_is_named() {
    let machine = tuner(H100);
    let sweep = format!("{SWEEP} --sweep N=1,2");
    let with_probe = |text: &str| {
        machine.file("probe.cu", text);
        &machine
    };
    assert!(machine.run("run probe.cu").stderr.contains("--kernel FILE"));
    machine.without(sim::DRIVER).fails(&format!("{sweep} --arch 90"), "no-driver", 4);
    machine.fails("run probe.cu --kernel none.cu", "bad-param", 2);

    let error =
        with_probe(&PROBE.replace("param(\"N\")", "param(\"M\")")).fails(&sweep, "bad-param", 2);
    assert!(mentions(&error, "no parameter M"));
    let error =
        with_probe(&format!("// cuprobe-param N: int\n{PROBE}")).fails(&sweep, "bad-param", 2);
    assert!(mentions(&error, "N cannot vary"));
    let error = with_probe("int main() {}").fails(&sweep, "probe-failed", 1);
    assert!(mentions(&error, "without calling cuprobe::each_variant"));
    let run = with_probe(&PROBE.replace("\"fill\"", "\"full\"")).run(&sweep);
    assert!(run.status == 1 && run.stderr.contains("name one of these: fill("), "{run:#?}");
}

#[test]
fn a_variable_is_called_missing_only_if_the_driver_says_so() {
    let (machine, sweep) = (tuner(H100), format!("{SWEEP} --sweep N=1,2"));
    let error = machine.var("FAULT_1", "looks").fails(&sweep, "bad-param", 2);
    assert!(mentions(&error, "no variable missing"));
    let answer = machine.var("FAULT_1", "spoils, looks").run(&format!("{sweep} --json")).json();
    assert_eq!(each(&answer, "/error/cuda/number"), json!([700, null]), "{answer:#}");
}

#[test]
fn no_variant_runs_as_a_stub_whichever_compile_finds_the_specific_code() {
    let machine = tuner(H100);
    let stub = "__global__ void fill(unsigned *, float) {}";
    machine.file(
        "fill.cu",
        format!("#ifdef __CUDA_ARCH_FEAT_SM90_ALL\n{KERNEL}\n#else\n{stub}\n#endif"),
    );
    // From the cache, the first point finds that code while the others are being compiled.
    machine.json(&format!("{SWEEP} --sweep N=1"));
    let answer = machine.json(&format!("{SWEEP} --sweep N=1,2,3,4 --jobs 4"));
    assert_eq!(each(&answer, "/kernel/static_smem_bytes"), json!([1024, 2048, 3072, 4096]));
}

#[test]
fn under_a_launcher_a_batch_is_one_job() {
    let machine = tuner(H100);
    let count = "case $* in *CUPROBE_VARIANTS=*) echo batch >>\"$SIM_LOG\";; esac; exec \"$@\"";
    script(machine.path("cwd/launch"), count);
    let answer = machine.json(&format!("{SWEEP} --sweep N=1,2,3 --launcher ./launch"));
    assert_eq!((each(&answer, "/values/cost"), machine.calls("batch")), (json!([1, 0, 1]), 1));
}

/// How many of the six variants of `kernel` were compiled alone. Each must have the code that it
/// gets alone.
fn lone_compiles(kernel: &str) -> usize {
    let machine = tuner(H100);
    machine.file("fill.cu", kernel);
    fs::create_dir(machine.path("kept")).unwrap();
    script(machine.path("cwd/keep"), shared_code::KEEPER);
    let keeping = machine.var("KEEP", machine.path("kept"));
    let run = keeping.run(&format!("{SWEEP} --sweep N=1,2,3,4,5,6 --launcher ./keep --json -v"));
    let nvcc = || {
        let mut command = machine.command("nvcc");
        command.args(["-arch=sm_90", "fill.cu"]);
        command
    };
    shared_code::compare(&machine.path("kept"), run.json()["runs"].as_array().unwrap(), &nvcc);
    run.lone_compiles()
}

#[test]
fn variants_that_share_a_compile_have_the_code_that_they_get_alone() {
    let start = "#include <cuda_fp16.h>\n#ifndef ONCE\n#define ONCE N\n#endif\nextern \"C\"";
    assert_eq!(lone_compiles(&format!("{start} {KERNEL}").replace("* N;", "* ONCE;")), 1);
    assert_eq!(lone_compiles(&KERNEL.replace("* N;", "* __COUNTER__;")), 6);
}

#[test]
fn a_template_runs_as_its_instances_and_a_parameter_of_the_launch_costs_no_compile() {
    let machine = tuner(H100);
    machine.file("fill.cu", format!("template <int N> {KERNEL}"));
    machine.file("probe.cu", PROBE.replace("note(\"variant", "v.param(\"GRID\"); note(\"variant"));
    let run = machine.run(&format!(
        "{SWEEP} --instantiate fill<N> --sweep GRID=1,2 --sweep N=1,2,3 --jobs 1 --json -v"
    ));
    let bytes = each(&run.json(), "/kernel/static_smem_bytes");
    assert_eq!(bytes, json!([1024, 2048, 3072, 1024, 2048, 3072]), "{run:#?}");
    // One for each instance, and one for the control.
    assert_eq!(run.stderr.lines().filter(|line| line.contains("/ptxas ")).count(), 4);
}
