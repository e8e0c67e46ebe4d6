//! `--save`, and the builds that read its file.

use super::*;
use serde_json::{Value, json};

const SAVE: &str = "run probe.cu --kernel fill.cu --sweep N=1,2,3 --min cost --save tuned.json";

fn point_for(machine: &Machine, selector: &str) -> (Value, Vec<Value>) {
    let answer = machine.without(sim::DRIVER).json(&format!("emit --tuned tuned.json {selector}"));
    let warnings = answer["warnings"].as_array().unwrap().iter();
    (answer["tuned"]["params"]["N"].clone(), warnings.map(|one| one["code"].clone()).collect())
}

#[test]
fn each_gpu_keeps_its_entry_and_a_build_gets_its_own() {
    let machine = tuner(H100);
    let pcie = machine.var("SIM_GPUS", MIXED);
    machine.var("BEST", "1").json(SAVE);
    pcie.var("BEST", "3").json(SAVE);
    machine.json(SAVE);
    let file: Value = serde_json::from_str(&read(&machine, "tuned.json")).unwrap();
    assert_eq!(file["entries"].as_array().unwrap().len(), 2);

    assert_eq!(point_for(&machine, "--gpu h100-sxm"), (json!(2), vec![]));
    assert_eq!(point_for(&machine, "--gpu h100-pcie"), (json!(3), vec![]));
    assert_eq!(point_for(&machine, "--gpu h200"), (json!(2), vec![json!("tuned-elsewhere")]));
    assert_eq!(point_for(&machine, "--arch 90a"), (json!(2), vec![json!("tuned-elsewhere")]));
    machine.fails("emit --tuned tuned.json --gpu l4", "not-tuned", 2);
    machine.without(sim::DRIVER).fails(
        "emit --tuned tuned.json --arch '80;90'",
        "ambiguous-gpu",
        2,
    );
    assert!(machine.run("emit --tuned tuned.json").stderr.contains("no place for --tuned"));
    let used = "eval \"$(cuprobe emit --tuned tuned.json --format env)\"; echo $CUPROBE_TUNED_N";
    machine.shell(used).prints("2");
}

#[test]
fn a_point_is_stale_after_an_edit_of_code_and_not_of_comments_or_spacing() {
    let machine = tuner(H100);
    let kernel = format!("#define NAME \"own.h\"\n#include NAME\n{KERNEL}");
    machine.file("fill.cu", &kernel);
    machine.file("own.h", "#define X 1");
    machine.json(SAVE);
    machine.file("fill.cu", format!("// New.\r\n{}", kernel.replace(" * ", "/* by */*\t")));
    machine.file("own.h", "\n#define  X  1 // One.\n");
    assert_eq!(point_for(&machine, "--gpu h100-sxm"), (json!(2), vec![]));

    for (name, text) in [("own.h", "#define X 2"), ("fill.cu", &kernel.replace("256", "512"))] {
        let before = read(&machine, name);
        machine.file(name, text);
        machine.fails("emit --tuned tuned.json", "source-changed", 1);
        let allowed = point_for(&machine, "--gpu h100-sxm --allow-stale");
        assert_eq!(allowed, (json!(2), vec![json!("source-changed")]));
        machine.file(name, before);
    }
}

#[test]
fn a_partial_sweep_replaces_a_saved_point_only_with_a_better_one() {
    let machine = tuner(H100);
    let saved = || point_for(&machine, "--gpu h100-sxm").0;
    machine.json(SAVE);
    // Each log has only that point, and the budget lets no other run.
    let save_only = |machine: &Machine, n: u32| {
        machine.json(&format!("{SWEEP} --sweep N={n} --log log{n}"));
        machine.json(&format!("{SAVE} --log log{n} --budget 0"));
    };
    save_only(&machine, 1);
    assert_eq!(saved(), 2);
    machine.var("FAULT_2", "crashes").run(SAVE);
    assert_eq!(saved(), 2);

    // A whole sweep always counts.
    machine.var("BEST", "0").json(SAVE);
    assert_eq!(saved(), 1);
    save_only(&machine.var("BEST", "3"), 3);
    assert_eq!(saved(), 3);
}

#[test]
fn saving_never_erases_the_point_of_other_flags_values_or_another_kernel() {
    let machine = tuner(H100);
    machine.file("fill.cu", format!("{KERNEL}\n{}", KERNEL.replace("fill", "other")));
    machine.file("other.cu", PROBE.replace("\"fill\"", "\"other\""));
    machine.file("probe.cu", format!("// cuprobe-param SIDE: int = 4\n{PROBE}"));
    machine.json(&format!("{SAVE} --set SIZE=1"));
    machine.json(&format!("{SAVE} --set SIZE=1 --set SIDE=4"));
    let saved = read(&machine, "tuned.json");
    for other in [
        format!("{SAVE} --set SIZE=2"),
        format!("{SAVE} --set SIZE=1 --set SIDE=8"),
        SAVE.to_owned(),
        format!("{SAVE} --set SIZE=1 -- --use_fast_math"),
    ] {
        let run = machine.run(&other);
        assert!(run.status == 2 && run.stderr.contains("error[bad-tuned]"), "{run:#?}");
        assert_eq!(read(&machine, "tuned.json"), saved);
    }
    machine.json(&format!("{} --set SIZE=2", SAVE.replace("probe.cu", "other.cu")));
    for (kernel, size) in [("fill", 1), ("other", 2)] {
        let answer = machine.json(&format!("emit --tuned tuned.json --kernel {kernel}"));
        assert_eq!(answer["tuned"]["params"]["SIZE"], size);
    }
}

#[test]
fn a_header_in_an_include_directory_is_part_of_the_tuned_source() {
    let machine = tuner(H100);
    machine.file("fill.cu", format!("#include <own.h>\n{KERNEL}"));
    machine.file("include/own.h", "");
    assert_eq!(machine.run(&format!("{SAVE} -- -Iinclude")).status, 0);
    assert_eq!(point_for(&machine, "--gpu h100-sxm"), (json!(2), vec![]));
    machine.file("include/own.h", "#define X");
    machine.fails("emit --tuned tuned.json", "source-changed", 1);
}

#[test]
fn what_cannot_be_saved_is_refused_before_the_sweep_and_loses_nothing() {
    let machine = tuner(H100);
    machine.fails(&SAVE.replace("--min cost", ""), "bad-param", 2);
    machine.fails(&format!("{SAVE} --shard 1/2"), "bad-param", 2);
    machine.fails(&SAVE.replace("tuned.json", "none/tuned.json"), "write-failed", 1);
    for text in ["my notes", "{}", "{\"tuned_format\": 3, \"entries\": []}"] {
        machine.file("tuned.json", text);
        machine.fails(SAVE, "bad-tuned", 2);
        machine.fails("emit --tuned tuned.json", "bad-tuned", 2);
        assert_eq!(read(&machine, "tuned.json"), text);
    }
    assert_eq!(machine.calls("probe started"), 0);

    machine.file("tuned.json", "");
    machine.json(SAVE);
    let saved = read(&machine, "tuned.json");
    machine.file("other.cu", KERNEL);
    machine.fails(&SAVE.replace("fill.cu", "other.cu"), "bad-tuned", 2);
    let all_wrong = machine.var("FAULT_1", "wrong").run(&SAVE.replace("1,2,3", "1"));
    assert!(
        all_wrong.status == 1 && all_wrong.stderr.contains("nothing was saved"),
        "{all_wrong:#?}"
    );
    assert_eq!(read(&machine, "tuned.json"), saved);
}

#[test]
fn a_tuned_value_stays_text_in_what_is_emitted() {
    let machine = Machine::without_gpu().var("CUPROBE_GPU", "h100-sxm");
    let with_params = |params: Value, types: &[&str]| {
        let entry = json!({"arch": "sm_90", "params": params, "type_params": types});
        machine.file("tuned.json", json!({"tuned_format": 1, "entries": [entry]}).to_string());
    };
    let text = "\"; $(touch hit) `touch hit` '\\ */";
    with_params(json!({"text": text, "ratio": 0.5, "item": "unsigned short"}), &["item"]);
    machine.file(
        "main.c",
        "#include <stdio.h>\n#include \"t.h\"\nint main() { printf(\"%s %g %zu\\n\", \
        CUPROBE_TUNED_TEXT, CUPROBE_TUNED_RATIO, sizeof(CUPROBE_TUNED_ITEM)); }",
    );
    let in_c = "cuprobe emit --tuned tuned.json --format c -o t.h; gcc main.c; ./a.out";
    machine.shell(in_c).prints(&format!("{text} 0.5 2"));
    let in_sh = "eval \"$(cuprobe emit --tuned tuned.json --format env)\"; printf '%s\\n' \"$CUPROBE_TUNED_TEXT\"";
    machine.shell(in_sh).prints(text);

    for params in [json!({"item": "int; int hit"}), json!({"a b": 1}), json!({"n": 1, "N": 2})] {
        with_params(params, &["item"]);
        machine.fails("emit --tuned tuned.json --format c", "bad-tuned", 2);
    }
}

#[test]
fn a_saved_number_keeps_its_type_whatever_a_tool_makes_of_it() {
    let machine = tuner(H100);
    machine.json(&format!("{SAVE} --set SCALE=3.0"));
    let saved = read(&machine, "tuned.json");
    machine.file("tuned.json", saved.replace("\"N\": 2", "\"N\": 2.0").replace(": 3.0", ": 3"));
    let header = machine.run("emit --tuned tuned.json --format c").stdout;
    assert!(header.contains("TUNED_N 2\n") && header.contains("TUNED_SCALE 3.0\n"), "{header}");
}
