//! Makes the command behave alike, whatever its parent and its process id.

use cuprobe::Cancel;
use signal_hook::{
    consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM},
    flag, low_level,
};
use std::{
    ffi::c_int,
    fs, process,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    thread,
    time::Duration,
};

const POLL: Duration = Duration::from_millis(20);
/// How long a cancelled question gets to stop its children and remove its files.
const GRACE: Duration = Duration::from_secs(2);

/// Runs the command. Gives its exit status or, if a signal ended it, 128 plus the signal's number.
pub(super) fn supervise(cancel: &Cancel, command: impl FnOnce() -> u8) -> u8 {
    // While SIGCHLD is ignored, the kernel discards the exit status of every child. A handler ends
    // that here, and the children start with the default.
    let _ = flag::register(SIGCHLD, Arc::default());
    if process::id() != 1 {
        return command();
    }
    let signalled = cancel_on_signals(cancel.clone());
    let status = command();
    match signalled.load(Ordering::SeqCst) {
        0 => status,
        signal_status => signal_status as u8,
    }
}

/// The kernel gives PID 1 only the signals that it handles. When it exits, the watchdogs that would
/// clean up are killed too, so the question is cancelled first.
///
/// The result holds the status to exit with, once a signal has come.
fn cancel_on_signals(cancel: Cancel) -> Arc<AtomicUsize> {
    let status = Arc::new(AtomicUsize::new(0));
    let watched = Arc::clone(&status);
    let watcher = thread::Builder::new().spawn(move || {
        while watched.load(Ordering::SeqCst) == 0 {
            thread::sleep(POLL);
        }
        cancel.cancel();
        thread::sleep(GRACE);
        low_level::exit(watched.load(Ordering::SeqCst) as c_int)
    });
    let exit_at_once = Arc::new(AtomicBool::new(watcher.is_err()));
    for signal in ending_signals() {
        let _ = flag::register_conditional_shutdown(signal, 128 + signal, exit_at_once.clone());
        let _ = flag::register_usize(signal, status.clone(), 128 + signal as usize);
    }
    status
}

/// Has the signals that ask for an orderly end set `is_cancelled`, and leave their number in `caught`.
pub(super) fn catch(is_cancelled: &Arc<AtomicBool>, caught: &Arc<AtomicUsize>) {
    // `nohup` and background jobs must still work.
    for signal in
        [SIGINT, SIGTERM, SIGHUP].into_iter().filter(|signal| is_ignored(*signal) != Some(true))
    {
        let _ = flag::register_usize(signal, Arc::clone(caught), signal as usize);
        let _ = flag::register(signal, Arc::clone(is_cancelled));
    }
}

pub(super) fn pass_on(caught: &AtomicUsize) {
    let signal = caught.load(Ordering::SeqCst);
    // PID 1 cannot kill itself. `supervise` gives its status.
    if signal != 0 && process::id() != 1 {
        let _ = low_level::emulate_default_handler(signal as c_int);
    }
}

fn ending_signals() -> Vec<c_int> {
    let mut signals = vec![SIGINT, SIGTERM, SIGQUIT];
    // `nohup` must still work.
    if is_ignored(SIGHUP) != Some(true) {
        signals.push(SIGHUP);
    }
    signals
}

fn is_ignored(signal: c_int) -> Option<bool> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"))?;
    Some(u128::from_str_radix(mask.trim(), 16).ok()? & (1 << (signal - 1)) != 0)
}
