//! However a question ends, it leaves no process and no temporary file.

use crate::support::{children::*, *};
use std::{
    fs::{self, File},
    os::unix::process::CommandExt,
    process::{Command, Stdio},
    time::SystemTime,
};

/// A host compiler that hangs in a grandchild of nvcc, deaf to all but SIGKILL.
fn wedged_compiler() -> Machine {
    let machine = Machine::new(H100);
    let body = "case \"$*\" in *probe.cu*) trap '' INT TERM; echo cuInit >>\"$SIM_LOG\"; sleep 60;; esac\n\
        exec g++ \"$@\"";
    machine.var("CUDAHOSTCXX", script(machine.path("slow/g++"), body))
}

#[test]
fn a_deadline_stops_a_wedged_driver_or_compiler() {
    for (machine, via) in [(wedged_driver(), "driver"), (wedged_compiler(), "nvcc")] {
        machine.fails(&format!("sm-count --via {via} --timeout 2"), "timeout", 1);
        eventually("a clean machine", || machine.is_clean());
    }
}

#[test]
fn ctrl_c_and_kill_9_leave_nothing_behind() {
    for signal in ["-INT", "-KILL"] {
        for machine in [wedged_driver(), wedged_compiler()] {
            let mut caller = machine.interruptible("sm-count").process_group(0).spawn().unwrap();
            eventually("the hang", || machine.calls("cuInit") > 0);
            assert!(!machine.is_clean());
            // A terminal signals the whole foreground group.
            succeed(Command::new("sh").args(["-c", &format!("kill {signal} -{}", caller.id())]));
            assert!(!caller.wait().unwrap().success());
            eventually("a clean machine", || machine.is_clean());
        }
    }
}

#[test]
fn kill_9_at_any_moment_leaves_a_cache_that_works() {
    let machine = Machine::new(H100).recognisable();
    let started = std::time::Instant::now();
    machine.run("sm-count").prints("132");
    let (whole, mut rng) = (started.elapsed(), fastrand::Rng::with_seed(9));
    for _ in 0..20 {
        fs::remove_dir_all(machine.path("cache")).unwrap();
        let mut caller = machine.cuprobe("sm-count").stdout(Stdio::null()).spawn().unwrap();
        std::thread::sleep(whole.mul_f64(rng.f64()));
        caller.kill().unwrap();
        caller.wait().unwrap();
        machine.run("sm-count --via nvcc").prints("132").quietly();
    }
    eventually("a clean machine", || machine.is_clean());
}

#[test]
fn only_stale_directories_of_our_own_are_swept() {
    let machine = Machine::new(H100);
    let dirs = ["cuprobe-scratch-old", "cuprobe-scratch-new", "other"]
        .map(|name| machine.path("tmp").join(name));
    dirs.iter().for_each(|dir| drop(write(dir.join("file"), "")));
    for old in [&dirs[0], &dirs[2]] {
        File::open(old).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    }
    machine.run("sm-count").prints("132");
    assert_eq!(dirs.map(|dir| dir.exists()), [false, true, true]);
}
