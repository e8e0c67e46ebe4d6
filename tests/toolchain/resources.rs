//! A machine that is short of something gives the answer, or an error that names what it lacks.

use crate::support::{children::*, machine::BINARY, resources::*, *};
use serde_json::json;
use std::fs;

#[test]
fn too_few_descriptors_are_named_and_leave_no_wrong_fact() {
    let mut answered = Vec::new();
    for limit in (5..=21).chain([40]) {
        let machine = Machine::without_gpu().with_toolkit(&kit::root("13.0"));
        let run = machine
            .shell(&format!("exec prlimit --nofile={limit} '{BINARY}' emit --arch 90 --json"));
        answered.push(answers_or_names(&run, &format!("ulimit -n is {limit}")));
        machine.fails("emit --arch 70", "arch-unsupported", 3);
        assert!(entries(machine.path("tmp")).is_empty(), "{limit}");
    }
    assert!(answered.contains(&false) && answered.contains(&true));
}

#[test]
fn a_sweep_that_runs_out_of_descriptors_goes_on_with_fewer_jobs() {
    let machine = Machine::without_gpu();
    machine.file("p.cu", "int main() { printf(\"%d\", N); }");
    let points: Vec<_> = (0..24).map(|n| n.to_string()).collect();
    let sweep =
        format!("run p.cu --arch 80 --jobs 64 --sweep N={} --json -- -x c++", points.join(","));
    let run = machine.shell(&format!("ulimit -n 48; cuprobe {sweep}"));
    assert!(answers_or_names(&run, "ulimit -n"), "{run:#?}");
    assert_eq!(run.json()["runs"][23]["values"], json!({"value": 23}));
}

#[test]
fn too_little_memory_is_named_and_is_no_verdict_on_the_source() {
    let machine = Machine::without_gpu();
    machine.file("p.cu", PROBE);
    let kernel = "kernel p.cu --gpu l4 --set N=1 --json";
    for mib in [40, 60, 80, 100] {
        let run = machine.shell(&format!("ulimit -v {}; cuprobe {kernel}", mib << 10));
        let has_answered = answers_or_names(&run, &format!("ulimit -v is {}", mib << 10));
        assert!(mib > 40 || !has_answered);
    }
    assert_eq!(machine.run(kernel).status, 0);
}

#[test]
fn a_line_of_very_many_values_is_read() {
    let machine = Machine::without_gpu();
    machine
        .file("p.cu", "int main() { for (int n = 0; n < 200000; n++) printf(\"x%d=%d \", n, n); }");
    // With the processor time capped, quadratic work is killed; linear work needs a small part.
    let run = machine.shell("ulimit -t 30; cuprobe run p.cu --arch 80 --json -- -x c++");
    assert_eq!(run.json()["runs"][0]["values"]["x199999"], 199_999);
}

#[test]
fn a_suspended_caller_does_not_hold_up_the_others() {
    let machine = Machine::new(H100);
    let body =
        format!("case \"$*\" in *\" -c \"*probe.cu*) {};; esac\nexec g++ \"$@\"", pause(&machine));
    let machine = machine.var("CUDAHOSTCXX", script(machine.path("slow/g++"), &body));
    let holder = start(&machine, "sm-count --via nvcc");
    eventually("the compile begins", || machine.path("begun").exists());
    signal(&holder, "STOP");
    let mut other = start(&machine, "sm-count --via nvcc");
    eventually("the other caller ends", || other.try_wait().unwrap().is_some());
    fs::write(machine.path("go"), "").unwrap();
    signal(&holder, "CONT");
    for caller in [other, holder] {
        Run::from(caller.wait_with_output().unwrap()).prints("132");
    }
}
