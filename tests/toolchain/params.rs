//! How parameters reach a compiled probe.

use crate::support::*;
use cuprobe::{Param, Probe};

#[test]
fn values_arrive_with_their_types_and_text_stays_text() {
    #[derive(serde::Deserialize)]
    struct Echo {
        text: String,
        least: i64,
        real: f64,
        size: usize,
    }
    let source = "// cuprobe-param TEXT: string\n// cuprobe-param LEAST: int\n// cuprobe-param REAL: float\n\
        // cuprobe-param T: type\n#include <utility>\n#include <cuprobe.cuh>\n\
        int main() { cuprobe::report(\"text\", TEXT); cuprobe::report(\"least\", LEAST);\n\
        cuprobe::report(\"real\", 1-REAL / 2); cuprobe::report(\"size\", sizeof(T)); }";
    let hostile = "\"); exit(7); //\\\n#error ??/ */ %s é\t";
    let probe = Probe::text(source).set("TEXT", hostile).set("LEAST", i64::MIN).set("REAL", -1);
    let probe = probe.set("T", Param::infer("std::pair<double, short>"));
    let echo: Echo = Machine::new(H100).library().run_as(&probe).unwrap();
    assert_eq!((&*echo.text, echo.least, echo.real, echo.size), (hostile, i64::MIN, 1.5, 16));
}

#[test]
fn a_compile_that_a_parameter_breaks_says_how() {
    let machine = Machine::new("");
    machine.file("p.cu", "#include <vector>\n__global__ void k(float *p) { *p = 2 * X; }");
    let error = machine.fails("kernel p.cu --arch 80 --set X=1 --set size=4", "compile-failed", 1);
    assert!(mentions(&error["fix"], "is a macro"), "{error}");
    assert!(machine.run("kernel p.cu -- -O3 --json").stderr.contains("before --"));
}

#[test]
fn an_undeclared_value_gives_what_the_same_define_does() {
    let machine = Machine::without_gpu();
    machine.file(
        "p.cu",
        r#"int main() { printf("a=%zu b=%d c=%zu d=%d e=%zu\n", sizeof(A), B ? 1 : 0, sizeof(C), 2 * D, sizeof(E)); }"#,
    );
    let values = ["'A=unsigned short'", "B=false", "C=1.5f", "'D=1 + 2'", "'E=\"ab\"'"];
    let printed = |args: String| machine.run(&format!("run p.cu --arch 80 {args}"));
    let expected = "a=2 b=0 c=4 d=4 e=3";
    printed(format!("-- -D {}", values.join(" -D "))).prints(expected);
    printed(format!("--set {}", values.join(" --set ").replace("false", "False"))).prints(expected);
}

#[test]
fn a_swept_name_must_be_used_by_a_compile_an_expression_or_the_probe() {
    let machine = sweep::tuner(H100);
    machine.file("k.cu", "// BLOCK_X\n#include HEADER\n__global__ void k(int *p) { *p = BLOCK; }");
    machine.file("own.h", "#if HIDDEN\n#endif");
    let kernel = "kernel k.cu --set BLOCK=1 --set 'HEADER=\"own.h\"'";
    let error = machine.fails(&format!("{kernel} --sweep BLOCK_X=1,2"), "bad-param", 2);
    assert!(mentions(&error, "BLOCK_X is swept"), "{error}");
    machine.json(&format!("{kernel} --sweep HIDDEN=1,2"));
    machine.json(&format!("{kernel} --sweep THREADS=32,64 --block THREADS"));

    machine.file("points.csv", "N,M\n1,1\n1,2\n");
    for points in ["--sweep N=1,2 --sweep M=1,2", "--points points.csv"] {
        machine.fails(&format!("{} {points}", sweep::SWEEP), "bad-param", 2);
    }
    machine.file("fill.cu", sweep::KERNEL.replace('N', "1"));
    machine.json(&format!("{} --sweep N=1,2", sweep::SWEEP));
}

#[test]
fn a_parameter_that_the_source_defines_again_is_refused() {
    let machine = sweep::tuner(H100);
    machine.file("own.h", "#define N 4\n");
    let commands = ["kernel fill.cu", "run fill.cu", sweep::SWEEP];
    for (again, command) in
        ["#define N 4", "#include \"own.h\"", "#undef N\n#define N 4"].iter().zip(commands)
    {
        machine.file("fill.cu", format!("{again}\n{}", sweep::KERNEL));
        let error = machine.fails(&format!("{command} --sweep N=1,2"), "bad-param", 2);
        assert!(mentions(&error["fix"], "#ifndef"), "{error}");
    }
    machine.file("fill.cu", format!("#ifndef N\n#define N 4\n#endif\n{}", sweep::KERNEL));
    machine.json("kernel fill.cu --sweep N=1,2");
}

#[test]
fn a_probe_that_needs_a_gpu_and_has_none_fails_whatever_it_prints() {
    let machine = Machine::without_gpu();
    machine.file("p.cu", "__global__ void k() {}\nint main() { k<<<1, 1>>>(); puts(\"ms=0\"); }");
    let run = machine.run("run p.cu --arch 80 --json");
    assert_eq!(
        (run.status, each(&run.json(), "/error/code")),
        (1, serde_json::json!(["probe-failed"]))
    );
}
