//! The limits that Linux and macOS put on a process.

use crate::host::resource::Resource;
use rustix::{
    io::Errno,
    process::{self, Signal, getrlimit},
};
use std::{io, os::unix::process::ExitStatusExt, process::ExitStatus};

pub(crate) fn is_out_of_descriptors(cause: &io::Error) -> bool {
    matches!(Errno::from_io_error(cause), Some(Errno::MFILE | Errno::NFILE))
}

/// Whether a child, or the command of a shell, got the signal with which the kernel frees memory.
pub(crate) fn was_killed(status: ExitStatus) -> bool {
    let kill = Signal::KILL.as_raw();
    status.signal() == Some(kill) || status.code() == Some(128 + kill)
}

/// Whether it got a signal that comes from outside, and not from a fault of its own.
pub(crate) fn was_terminated(status: ExitStatus) -> bool {
    let signals = [Signal::HUP, Signal::INT, Signal::KILL, Signal::TERM].map(Signal::as_raw);
    signals
        .iter()
        .any(|signal| status.signal() == Some(*signal) || status.code() == Some(128 + signal))
}

/// The limits in force that bear on `resource`, each with its flag and value in bash's `ulimit`.
pub(crate) fn limits_on(resource: Resource) -> Vec<(&'static str, u64)> {
    let address_space = ("-v", process::Resource::As, 1024);
    let limits: &[_] = match resource {
        // A thread's stack needs address space too.
        Resource::Processes => &[("-u", process::Resource::Nproc, 1), address_space],
        Resource::Descriptors => &[("-n", process::Resource::Nofile, 1)],
        Resource::Memory => &[address_space, ("-d", process::Resource::Data, 1024)],
        Resource::Disk => &[("-f", process::Resource::Fsize, 1024)],
    };
    let in_force =
        |&(flag, limit, unit): &(_, _, u64)| Some((flag, getrlimit(limit).current? / unit));
    limits.iter().filter_map(in_force).collect()
}
