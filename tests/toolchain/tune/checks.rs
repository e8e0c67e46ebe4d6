//! A wrong variant never wins.

use super::*;

#[test]
fn with_no_expected_output_each_fault_is_reported_and_none_wins() {
    let faults = "errs none overruns crashes rounds hangs underruns strays scribbles idles races";
    let machine = tuner(H100, &spec(faults, "1", &[]));
    // The faulty ones are the fastest.
    let slow = "#define SLOW_none 1\n#define SLOW_rounds 1\n#define PASTE(a, b) a##b\n\
        #define IS_SLOW(fault) PASTE(SLOW_, fault)\n\
        #if IS_SLOW(FAULT)\n#define TIME 2\n#else\n#define TIME MS\n#endif\n";
    machine.file("saxpy.cu", slow.to_owned() + &read(&machine, "saxpy.cu").replace("MS)", "TIME)"));
    let (result, status) = tune(&machine, "--timeout 3");
    let expected = json!([
        "wrong-result",
        null,
        "out-of-bounds",
        "probe-failed",
        null,
        "timeout",
        "out-of-bounds",
        "out-of-bounds",
        "out-of-bounds",
        "wrong-result",
        "wrong-result"
    ]);
    assert_eq!((each(&result, "/error/code"), status), (expected, 1), "{result:#}");
    assert_eq!(
        message(&result, 0),
        "y[7] is 8.0, and other variants give 7.0; 1 of 1000 elements differ"
    );
    assert!(
        message(&result, 2).contains("y[1000] from 0.") && message(&result, 2).contains("to 0.0")
    );
    assert!(message(&result, 6).contains("y[-2]") && message(&result, 7).contains("far outside"));
    assert!(message(&result, 8).contains("x[3] from 3.0 to 9.0, and x is const"));
    assert_eq!(result["runs"][3]["error"]["cuda"]["number"], 700);
    let best = &result["best"];
    assert_eq!((&best["ms"], &best["checked_by"]), (&json!(2.0), &json!("agreement")));
    assert_eq!(
        [&best["params"]["FAULT"], &result["ties"][0]["params"]["FAULT"]],
        ["none", "rounds"]
    );
    assert!(machine.processes().is_empty());
}

#[test]
fn a_variant_that_reads_unwritten_shared_memory_does_not_pass_by_luck() {
    let machine = tuner(H100, &spec("adds_unwritten maxes_unwritten none", "1", &[EXPECT]));
    let (result, _) = tune(&machine, "");
    assert_eq!(each(&result, "/error/code"), json!(["wrong-result", "wrong-result", null]));
    assert!(result["runs"][0]["error"]["fix"].as_str().unwrap().contains("shared memory"));
    assert_eq!((&result["best"]["params"]["FAULT"], &result["ties"]), (&json!("none"), &json!([])));
}

#[test]
fn with_no_majority_there_is_no_winner() {
    let machine = tuner(H100, &spec("varies", "1, 2, 3", &[]));
    let (result, status) = tune(&machine, "");
    assert_eq!(
        (&result["best"], &result["error"]["code"], status),
        (&json!(null), &json!("wrong-result"), 1)
    );
    assert!(mentions(&result["error"], "y[7] is 9.0, and other variants give 8.0"));

    machine.file("k.toml", spec("none", "1", &[]));
    assert!(mentions(&tune(&machine, "").0["error"], "only one variant"));
    // A buffer that is not checked leaves nothing to agree on.
    machine.file("k.toml", spec("varies", "1, 2", &[("fill = 1", "fill = 1, check = false")]));
    assert!(mentions(&tune(&machine, "").0["error"], "changes none of the buffers"));
}

#[test]
fn an_expected_output_overrules_the_majority_and_holds_after_many_launches_in_place() {
    let machine = tuner(H100, &spec("errs none", "2, 1", &[EXPECT]));
    let (result, _) = tune(&machine, "");
    assert_eq!(each(&result, "/ms"), json!([null, null, 2.0, 1.0]));
    assert_eq!(message(&result, 0), "y[7] is 8.0, and should be 7.0; 1 of 1000 elements differ");
    assert_eq!(result["best"]["checked_by"], "expect");
    assert!(machine.calls("variant none") > 12 && machine.calls("emptied L2") > 12);

    machine.file("k.toml", spec("errs", "1", &[EXPECT, with_key("atol = 1\nwarm_l2 = true")]));
    let emptied = machine.calls("emptied L2");
    assert_eq!((tune(&machine, "").1, machine.calls("emptied L2")), (0, emptied));
}

#[test]
fn an_expected_output_that_a_kernel_gives_by_doing_nothing_is_refused() {
    let machine = tuner(H100, &spec("idles", "1", &[EXPECT, ("fill = 1", "fill = 7")]));
    assert!(mentions(&machine.fails("tune k.toml", "bad-param", 2), "before any launch"));
    machine.file("y1000.npy", npy("<f4", N, &f32::NAN.to_le_bytes()));
    assert!(mentions(&machine.fails("tune k.toml", "bad-param", 2), "all NaN"));
}

#[test]
fn a_reference_says_what_is_right_and_constants_reach_the_kernel() {
    let keys = "reference = { kernel = \"saxpy\", source = \"right.cu\", grid = 1, block = 32 }\n\
        constants = [{ name = \"scale\", type = \"float\", len = 2, fill = 5 }]";
    let machine = tuner(H100, &spec("errs none", "1", &[with_key(keys)]));
    machine.file("right.cu", read(&machine, "saxpy.cu").replace("(FAULT, MS)", "(none, 9)"));
    let (result, _) = tune(&machine, "");
    assert!(message(&result, 0).starts_with("y[7] is 32.0, and the reference gives 31.0"));
    assert_eq!(result["best"]["checked_by"], "reference");

    machine.file("right.cu", read(&machine, "saxpy.cu").replace("(FAULT, MS)", "(overruns, 9)"));
    assert!(mentions(&machine.fails("tune k.toml", "out-of-bounds", 1), "the reference"));
}

#[test]
fn random_inputs_are_the_same_in_each_run_and_within_their_range() {
    let changes =
        [("fill = 1", "range = [10, 11], expect = \"y{n}.npy\""), ("fill = 3", "fill = \"zero\"")];
    let machine = tuner(H100, &spec("none", "1", &changes));
    let (first, second) = (tune(&machine, "").0, tune(&machine, "").0);
    assert!(message(&first, 0).starts_with("y[0] is 10.") && first == second, "{first:#}");
}
