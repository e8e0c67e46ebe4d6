//! Commands that write a file with `-o`.

use super::{machine::BINARY, *};
use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::Path,
};

/// Prints `8.9`.
pub const SHORT: &str = "emit --gpu l4 --format torch";

/// Prints more than a page of 4 KiB.
pub const LONG: &str = "snapshot --via driver";

pub fn machine() -> Machine {
    Machine::new(H100).without_toolkit().prepend("PATH", "/usr/bin")
}

pub fn contents(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap()
}

pub fn set_mode(path: impl AsRef<Path>, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

/// Runs the command as its user, less root's right to override permissions.
pub fn unprivileged(machine: &Machine, args: &str) -> Run {
    if !rustix::process::geteuid().is_root() {
        return machine.run(args);
    }
    machine.shell(&format!("setpriv --bounding-set=-all --inh-caps=-all '{BINARY}' {args}"))
}

#[track_caller]
pub fn assert_refused(run: Run, cause: &str) {
    let is_named = run.stderr.contains("error[write-failed]") && run.stderr.contains(cause);
    assert!(run.status == 1 && is_named, "{run:#?}");
}
