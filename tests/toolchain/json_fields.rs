//! The fields of every JSON answer, against the snapshot in `json_fields.txt`. To record it again:
//! `CUPROBE_RECORD=1 cargo test --test toolchain json_fields`

use crate::support::*;
use serde_json::Value;
use std::{collections::BTreeSet, fs};

const SNAPSHOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/toolchain/json_fields.txt");

#[track_caller]
fn assert_recorded(found: &BTreeSet<String>) {
    if std::env::var_os("CUPROBE_RECORD").is_some() {
        fs::write(SNAPSHOT, found.iter().map(|line| format!("{line}\n")).collect::<String>())
            .unwrap();
    }
    let recorded: BTreeSet<_> =
        fs::read_to_string(SNAPSHOT).unwrap().lines().map(Into::into).collect();
    let (gone, new) = (&recorded - found, found - &recorded);
    assert!(recorded == *found, "gone: {gone:#?}\nnew: {new:#?}\nCUPROBE_RECORD=1 accepts these");
}

fn add_fields(path: &str, value: &Value, lines: &mut BTreeSet<String>) {
    let is_open = ["attributes", "sources", "params", "values", ".size"]
        .iter()
        .any(|name| path.ends_with(name));
    let kind = match value {
        Value::Object(fields) => {
            for (name, value) in fields.iter().filter(|_| !is_open) {
                let name = if path.ends_with("].features") { "*" } else { name };
                add_fields(&format!("{path}.{name}"), value, lines);
            }
            "object"
        }
        Value::Array(items) => {
            items.iter().for_each(|item| add_fields(&format!("{path}[]"), item, lines));
            "array"
        }
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
    };
    lines.insert(format!("{path}: {kind}"));
}

#[test]
fn the_json_fields_are_as_recorded() {
    let machine =
        Machine::new(MIXED).with_toolkit(&kit::root("13.0")).var("CUDA_VISIBLE_DEVICES", "0");
    let fixtures = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/snapshot-format-1");
    let measured = fs::read_to_string(format!("{fixtures}-measured.json")).unwrap();
    let mut slow: Value = serde_json::from_str(&measured).unwrap();
    (slow["devices"][0]["measurements"][0]["value"], slow["devices"][0]["pcie_width"]) =
        (1.into(), 1.into());
    machine.file("slow.json", slow.to_string());
    machine.file(
        "p.cu",
        "#if N\n#error\n#endif\n__global__ void k() {}\nint main() { puts(\"a=1\"); }",
    );
    let samples = r#"case $2 in cuda|GPU-*) exec "$@";; esac
        echo '{"latency_memory": [1], "latency_memory.mhz": [1], "curve_8": [1]}'"#;
    script(machine.path("cwd/samples"), samples);
    machine.file("k.cu", "__global__ void k() {}");
    machine.file("base.json", machine.json("kernel k.cu --gpu l4 --block 32").to_string());
    machine.shell(concat!(
        "cp '",
        env!("CARGO_MANIFEST_DIR"),
        "'/tests/fixtures/sweep-format-1/* ."
    ));
    machine.file("built/empty.so", "");
    let flags = "-arch=sm_80 -rdc=true -shared -Xcompiler=-fPIC";
    let libraries = kit::root("13.0").join("lib");
    let runtime = format!("-L'{}' -Xlinker=--no-as-needed,-l:libcudart.so.13", libraries.display());
    machine.shell(&format!("nvcc {flags} {runtime} k.cu -o built/k.so")).quietly();
    machine.shell("gcc -shared -xc /dev/null -Wl,-soname=libcuda.so.1 -o built/libcuda.so.1");

    let with_json = |args: &str| match args.split_once(" -- ") {
        Some((own, flags)) => format!("{own} --json -- {flags}"),
        None => format!("{args} --json"),
    };
    let mut lines = BTreeSet::new();
    for args in [
        "",
        "sm-count",
        "sm-count --device 9",
        "sm-count --via runtime",
        "get sm_count",
        "devices",
        "devices --snapshot slow.json",
        "toolkits",
        "doctor --compile-only --gpu h100-sxm",
        "explain 209",
        "explain 'main.cu:1:10: fatal error: cublas_v2.h: No such file or directory'",
        "gpus h100",
        "snapshot",
        &format!("diff {fixtures}-measured.json slow.json"),
        "emit",
        "emit --tuned tuned.json --gpu h100-sxm",
        "probes",
        "new",
        "render p.cu",
        "run p.cu --sweep N=0,1 --min a",
        "run p.cu --set N=0 --min b",
        "features",
        "occupancy --registers 32 --tiles 9 --cluster 2",
        "kernel p.cu --sweep N=0,1",
        "kernel k.cu --gpu l4 --require 0 --baseline base.json -- -DA",
        "kernel built/k.so --arch 80",
        "inspect built",
        "inspect built --arch 75 --gpu h100-sxm --driver 13.0",
        "measure latency_memory --launcher ./samples",
        "cache size",
        "completions bash",
    ] {
        let command = args.split(' ').next().filter(|name| !name.is_empty()).unwrap_or("overview");
        add_fields(command, &machine.run(&with_json(args)).json(), &mut lines);
    }
    let with_no_gpu = machine.var("CUPROBE_DISABLE_GPU", "1").run("inspect built --json").json();
    add_fields("inspect", &with_no_gpu, &mut lines);
    write(machine.path("leftover/libcudart.so.13"), "");
    let with_a_note = machine.prepend("LD_LIBRARY_PATH", machine.path("leftover"));
    let with_a_note = with_a_note.var("CUDA_PATH", "/gone");
    add_fields(
        "doctor",
        &with_a_note.run("doctor --compile-only --gpu h100-sxm --json").json(),
        &mut lines,
    );
    let variants = "run probe.cu --kernel fill.cu --set N=1 --set ITEM=int";
    // The simulated runtime is built for the toolkit under test.
    let simulated = machine.with_toolkit(&kit::ROOT).with_simulated_runtime();
    add_fields("run", &simulated.json(variants), &mut lines);
    let tuner = machine.prepend("LD_LIBRARY_PATH", &*sim::TUNER);
    tuner.file("saxpy.cu", include_str!("../sim/saxpy.cu"));
    let spec = r#"source = "saxpy.cu"
        kernel = "saxpy"
        block = 128
        grid = 1
        bytes = 96
        sizes = [{ n = 8 }]
        args = [{ type = "float", len = 8 }, { type = "float", len = 8 }, { value = 2 }, { value = "n" }]
        space = { FAULT = ["none", "rounds", "errs"], MS = [1] }"#;
    tuner.file("k.toml", spec);
    add_fields("tune", &tuner.run("tune k.toml --save k.json --json").json(), &mut lines);
    add_fields("emit", &tuner.json("emit --tuned k.json --format dispatch"), &mut lines);
    assert_recorded(&lines);
}
