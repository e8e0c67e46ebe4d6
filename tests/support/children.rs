//! Callers that hang, or that a test suspends.

use super::*;
use std::process::{Child, Command, Stdio};

pub fn start(machine: &Machine, args: &str) -> Child {
    machine.cuprobe(args).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

pub fn signal(child: &Child, name: &str) {
    succeed(Command::new("sh").args(["-c", &format!("kill -{name} {}", child.id())]));
}

/// A shell loop that says that it has begun, and then waits to be let go.
pub fn pause(machine: &Machine) -> String {
    let [begun, go] = ["begun", "go"].map(|name| machine.path(name).display().to_string());
    format!("if mkdir {begun} 2>/dev/null; then until [ -e {go} ]; do sleep 0.05; done; fi")
}

pub fn wedged_driver() -> Machine {
    Machine::new(H100).var("SIM_FAULTS", "cuInit=hang")
}
