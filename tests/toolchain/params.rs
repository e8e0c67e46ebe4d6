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
    for (set, hint) in [("X=1.5f", "is the string"), ("X=1 --set size=4", "is a macro")] {
        let error =
            machine.fails(&format!("kernel p.cu --arch 80 --set {set}"), "compile-failed", 1);
        assert!(mentions(&error["fix"], hint), "{error}");
    }
    assert!(machine.run("kernel p.cu -- -O3 --json").stderr.contains("before --"));
}
