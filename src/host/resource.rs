//! Tells when this machine has run out of something, so that the toolkit is not blamed for it.
//!
//! A shortage replaces any answer that worked around it, with two exceptions: the prebuilt probe
//! stands in for a compiled one, with a warning, and a point whose compile runs out of memory fails
//! alone.

use super::platform;
use crate::{Code, Error, base::text::join};
use std::{io, sync::RwLock, thread};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Resource {
    /// Threads count as processes.
    Processes,
    Descriptors,
    Memory,
    /// Space or inodes for temporary files.
    Disk,
}

/// How the C library and the shell end a complaint.
const ENDINGS: &[(&str, Resource)] = &[
    (": Resource temporarily unavailable", Resource::Processes),
    (": Cannot fork", Resource::Processes),
    (": Too many open files", Resource::Descriptors),
    (": Too many open files in system", Resource::Descriptors),
    ("shared object file: Error 24", Resource::Descriptors),
    (": Cannot allocate memory", Resource::Memory),
    (": No space left on device", Resource::Disk),
    (": Disk quota exceeded", Resource::Disk),
];

/// What the compilers' stages and the loader say in their own words.
const PHRASES: &[(&str, Resource)] = &[
    ("out of file descriptors", Resource::Descriptors),
    ("catastrophic error: out of memory", Resource::Memory),
    ("LLVM ERROR: out of memory", Resource::Memory),
    ("out of memory allocating", Resource::Memory),
    ("memory exhausted", Resource::Memory),
    ("Memory allocation failure", Resource::Memory),
    ("throwing an instance of 'std::bad_alloc'", Resource::Memory),
    ("failed to map segment", Resource::Memory),
    ("Could not open output file", Resource::Disk),
    ("No space left on device", Resource::Disk),
    ("File size limit exceeded", Resource::Disk),
];

/// Whether a line of a compiler's output repeats the author's own text, which may say anything.
pub(crate) fn quotes_the_source(line: &str) -> bool {
    let directives = ["#error", "#warning", "#pragma", "static assertion"];
    line.starts_with([' ', '\t']) || directives.iter().any(|directive| line.contains(directive))
}

impl Resource {
    /// What a failed system call lacked, if that is why it failed.
    pub(crate) fn lacked_by(cause: &io::Error) -> Option<Self> {
        match cause.kind() {
            io::ErrorKind::WouldBlock => Some(Self::Processes),
            io::ErrorKind::OutOfMemory => Some(Self::Memory),
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Some(Self::Disk),
            _ if platform::is_out_of_descriptors(cause) => Some(Self::Descriptors),
            _ => None,
        }
    }

    /// What a tool says that it lacked.
    pub(crate) fn named_in(stderr: &str) -> Option<Self> {
        stderr.lines().filter(|line| !quotes_the_source(line)).find_map(|line| {
            let ending = ENDINGS.iter().find(|(ending, _)| line.ends_with(ending));
            let phrase = PHRASES.iter().find(|(phrase, _)| line.contains(phrase));
            ending.or(phrase).map(|(_, resource)| *resource)
        })
    }

    /// The error for running out of it, with the limits that may be the cause.
    pub(crate) fn error(self) -> Error {
        let (what, mut fix) = match self {
            Self::Processes => (
                "no more processes or threads can be started",
                "raise ulimit -u or the container's pids limit, or lower --jobs",
            ),
            Self::Descriptors => {
                ("no more files can be opened", "raise ulimit -n, or lower --jobs")
            }
            Self::Memory => (
                "there is not enough memory",
                "raise ulimit -v or the job's memory limit, or lower --jobs",
            ),
            Self::Disk => {
                ("the temporary directory is out of space or inodes", super::scratch::MAKE_ROOM)
            }
        };
        if cfg!(windows) && self != Self::Disk {
            fix = "close other programs, or lower --jobs";
        }
        let limits = platform::limits_on(self);
        let limits =
            join(limits.iter().map(|(flag, value)| format!("ulimit {flag} is {value}")), ", ");
        let message =
            if limits.is_empty() { what.to_owned() } else { format!("{what} ({limits})") };
        Error::new(Code::OutOfResources, message).with_fix(fix)
    }
}

/// Whether there is room for as many processes as a compile and its watchers take.
pub(crate) fn has_spare_processes() -> bool {
    const NEEDED: usize = 12;
    let gate = RwLock::new(());
    thread::scope(|scope| {
        // Each thread waits at the gate, so that they all exist at once.
        let _closed = gate.write();
        (0..NEEDED).all(|_| {
            let waiter = thread::Builder::new().stack_size(64 << 10);
            waiter.spawn_scoped(scope, || drop(gate.read())).is_ok()
        })
    })
}

#[cfg(test)]
mod tests {
    use super::Resource;

    #[test]
    fn the_author_s_own_words_are_no_shortage() {
        for line in [
            "p.cu(3): error: #error disk: No space left on device",
            "p.cu(3): error: static assertion failed with \"memory exhausted\"",
            "  puts(\"memory exhausted\")",
            "p.cu(3): error: identifier \"x\" is undefined",
        ] {
            assert_eq!(Resource::named_in(line), None, "{line}");
        }
        let real = "p.cu:1:10: fatal error: /usr/include/a.h: Too many open files\nterminated.";
        assert_eq!(Resource::named_in(real), Some(Resource::Descriptors));
    }
}
