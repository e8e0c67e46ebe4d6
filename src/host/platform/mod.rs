//! All code and paths that depend on the operating system. The probes' own are in
//! `probes/platform.h`, that for output files in `host/files`, and the command's signals in `cli`.

mod start_time;
pub(crate) use start_time::start_time;

#[cfg(unix)]
mod limits;
#[cfg(unix)]
mod unix;
#[cfg(unix)]
mod watchdog;
#[cfg(unix)]
pub(crate) use {limits::*, unix::*, watchdog::*};

#[cfg(windows)]
mod job;
#[cfg(windows)]
mod windows;
#[cfg(windows)]
pub(crate) use {job::*, windows::*};

/// What matters about the file system under a temporary directory.
pub(crate) struct Volume {
    pub noexec: bool,
    pub free_bytes: Option<u64>,
    pub free_inodes: Option<u64>,
}
