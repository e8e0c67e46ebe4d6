//! A machine that is short of something gives the answer, or an error that names what it lacks.

use crate::support::{machine::BINARY, *};
use serde_json::json;
use std::{
    fs,
    process::{Child, Command, Stdio},
    time::Duration,
};

const PROBE: &str = "__global__ void k() {}\nint main() { printf(\"%d\", N); }";

/// The run either succeeded or named `limit`. It says which.
#[track_caller]
fn answers_or_names(run: &Run, limit: &str) -> bool {
    assert!(!run.stderr.contains("panicked"), "{run:#?}");
    let answer = run.json();
    for blame in
        ["toolkit-broken", "toolkit-mixed", "host-compiler-", "nvcc-not-found", "compile-failed"]
    {
        assert!(!mentions(&answer, &format!("\"code\":\"{blame}")), "{run:#?}");
    }
    let names_it = mentions(&answer, "out-of-resources") && mentions(&answer, limit);
    assert!(run.status == 0 || names_it, "{run:#?}");
    run.status == 0
}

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
#[ignore = "needs root, to become another user; .ci/run includes it"]
fn too_few_processes_are_named() {
    // The limit counts all of a user's processes, and does not hold for root.
    let user = 3_000_000 + std::process::id();
    let as_user = format!(
        "setpriv --reuid {user} --regid {user} --clear-groups --securebits +no_setuid_fixup \
         --inh-caps +dac_override --ambient-caps +dac_override"
    );
    for command in [
        "sm-count --via nvcc",
        "devices",
        "toolkits",
        "doctor --compile-only --arch 90",
        "features --arch 90 --compile-only",
        "kernel p.cu --arch 90 --sweep N=1,2",
    ] {
        let mut answered = Vec::new();
        for limit in (1..=16).chain([100]) {
            let machine = Machine::new(H100);
            machine.file("p.cu", PROBE);
            let limited = format!("{as_user} prlimit --nproc={limit} '{BINARY}'");
            let run = machine.shell(&format!("exec {limited} {command} --json"));
            answered.push(answers_or_names(&run, &format!("ulimit -u is {limit}")));
        }
        assert_eq!((answered[0], answered[16]), (false, true), "{command}");
    }
}

#[test]
#[ignore = "mounts a file system; .ci/run includes it"]
fn a_temporary_disk_with_too_few_inodes_is_named_or_gets_fewer_jobs() {
    let machine = Machine::without_gpu();
    machine.file("p.cu", PROBE);
    let sweep = "cuprobe run p.cu --arch 80 --sweep N=1,2,3,4,5,6 --jobs 6 --no-cache --json";
    let scarce = machine.shell_with_mount("tmp", "nr_inodes=12", sweep).json();
    assert_eq!(scarce["error"]["code"], "temp-dir-unusable");
    assert!(mentions(&scarce["error"]["evidence"], "inodes"));
    let enough_for_one = machine.shell_with_mount("tmp", "nr_inodes=100", sweep);
    assert!(answers_or_names(&enough_for_one, "inodes"), "{enough_for_one:#?}");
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

fn start(machine: &Machine, args: &str) -> Child {
    machine.cuprobe(args).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

fn signal(child: &Child, name: &str) {
    succeed(Command::new("sh").args(["-c", &format!("kill -{name} {}", child.id())]));
}

/// A shell loop that says that it has begun, and then waits to be let go.
fn pause(machine: &Machine) -> String {
    let [begun, go] = ["begun", "go"].map(|name| machine.path(name).display().to_string());
    format!("if mkdir {begun} 2>/dev/null; then until [ -e {go} ]; do sleep 0.05; done; fi")
}

#[test]
fn time_spent_suspended_does_not_count_against_a_deadline() {
    let machine = Machine::new(H100);
    script(machine.path("cwd/launch"), &format!("{}\nexec \"$@\"", pause(&machine)));
    let caller = start(&machine, "sm-count --via driver --launcher ./launch --timeout 3");
    eventually("the probe begins", || machine.path("begun").exists());
    signal(&caller, "STOP");
    std::thread::sleep(Duration::from_secs(4));
    signal(&caller, "CONT");
    fs::write(machine.path("go"), "").unwrap();
    Run::from(caller.wait_with_output().unwrap()).prints("132");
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
