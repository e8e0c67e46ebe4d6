//! Machines on which `toolkits install` runs.

use super::*;
use std::process::Command;

pub const TOOLKITS: &str = "home/.local/share/cuprobe/toolkits";

/// A machine whose `python3` is the real one, with this process's settings for pip.
pub fn online(machine: &Machine) -> Machine {
    let python = succeed(Command::new("python3").args(["-c", "import sys; print(sys.executable)"]));
    script(
        machine.path("py/python3"),
        &format!("HOME={} exec {} \"$@\"", std::env::var("HOME").unwrap(), python.trim()),
    );
    let is_for_pip = |name: &str| {
        name.starts_with("PIP_")
            || name == "CONDA_CHANNEL_ALIAS"
            || name.contains("CERT")
            || name.to_lowercase().ends_with("_proxy")
    };
    let settings = std::env::vars().filter(|(name, _)| is_for_pip(name));
    settings.fold(machine.prepend("PATH", machine.path("py")), |machine, (name, value)| {
        machine.var(&name, value)
    })
}
