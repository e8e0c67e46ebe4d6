//! How parameters reach a probe.

use crate::support::*;
use serde_json::json;

const DECLARED: &str = "// cuprobe-param N: int // \"threads\"\n// cuprobe-param T: type = float\n\
    // cuprobe-param S: string = \"a = //b\" // why\nint main() {}";

#[test]
fn render_needs_no_toolkit_and_ends_with_the_file_unchanged() {
    let machine = Machine::new("").without(sim::DRIVER).without_toolkit();
    machine.file("p.cu", DECLARED);
    let rendered = machine.run("render p.cu --gpu l4 --set N=0x10").quietly().stdout;
    let own = "#define N 16\n#define T float\n#define S \"a = //b\"\n#line 1 \"p.cu\"\n";
    assert!(rendered.ends_with(&format!("{own}{DECLARED}")), "{rendered}");
    assert!(rendered.contains("#define CUPROBE_SM_COUNT 58\n"));

    let utf16: Vec<u8> =
        format!("\u{feff}{DECLARED}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    machine.file("p.cu", utf16);
    assert_eq!(machine.run("render p.cu --gpu l4 --set N=16").stdout, rendered);
    machine.file("p.cu", "");
    let inferred = machine
        .json("render p.cu --arch 80 --set A=1 --set B=1.5 --set C=true --set D=float --set E=");
    assert_eq!(inferred["params"], json!({"A": 1, "B": 1.5, "C": true, "D": "float", "E": ""}));
}

#[test]
fn bad_parameters_and_files_are_refused_before_anything_is_compiled() {
    let machine = Machine::new(H100).without_toolkit();
    machine.file("p.cu", DECLARED);
    machine.file("twice.cu", "\n// cuprobe-param N: int\n// cuprobe-param N: int");
    machine.file("large.cu", " ".repeat((4 << 20) + 1));
    for (args, cause) in [
        ("p.cu", "needs N"),
        ("p.cu --set N=1 --set M=1", "no parameter M"),
        ("p.cu --sweep N=1,x", "no int"),
        ("p.cu --set N=1 --set 'T=int;'", "no type"),
        ("p.cu --set N=1 --sweep N=2", "twice"),
        ("p.cu --sweep N=", "empty"),
        ("p.cu --set N", "no value"),
        ("p.cu --set 'N(x)=1'", "cannot name"),
        ("p.cu --set CUPROBE_ARCH=1", "cannot name"),
        ("p.cu --set N=1 --jobs 0", "--jobs"),
        ("twice.cu", "twice.cu:3"),
        ("missing.cu", "missing.cu"),
        ("./", "directory"),
    ] {
        assert!(mentions(&machine.fails(&format!("run {args}"), "bad-param", 2), cause), "{args}");
    }
    let huge: String = (0..70).map(|n| format!(" --sweep N{n}=1,2")).collect();
    for args in ["large.cu", "/dev/zero", &format!("p.cu{huge}")] {
        machine.fails(&format!("run {args}"), "limit-exceeded", 2);
    }
}

#[test]
fn a_default_keeps_the_slashes_of_a_url() {
    let machine = Machine::without_gpu().without_toolkit();
    machine.file("p.cu", "// cuprobe-param U: string = http://x/y // where\n");
    assert_eq!(machine.json("render p.cu --arch 80")["params"], json!({"U": "http://x/y"}));
}

#[test]
fn a_hundred_thousand_declarations_are_read() {
    let machine = Machine::without_gpu().without_toolkit();
    let lines: String =
        (0..100_000).map(|n| format!("// cuprobe-param P{n}: int = {n}\n")).collect();
    machine.file("p.cu", lines);
    // With the processor time capped, quadratic work is killed; linear work needs a fiftieth.
    let run = machine.shell("ulimit -t 30; cuprobe render p.cu --arch 80 --json");
    assert_eq!(run.json()["params"]["P99999"], 99_999);
}
