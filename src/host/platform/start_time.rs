//! When this process started.

#![allow(unsafe_code, reason = "on Windows only a system call tells")]

use std::time::{Duration, SystemTime};

/// The start, and the times of files, are kept by clocks that tick this often.
const TICK: Duration = Duration::from_millis(10);

/// A time just before the start, so that no file that this process has written is older.
pub(crate) fn start_time() -> Option<SystemTime> {
    by_the_system()?.checked_sub(2 * TICK)
}

#[cfg(unix)]
fn by_the_system() -> Option<SystemTime> {
    let ticks_at_start = |path: &str| -> Option<u32> {
        let stat = std::fs::read_to_string(path).ok()?;
        // The name comes before, in parentheses, and may hold any character.
        let ticks: u64 = stat.rsplit_once(") ")?.1.split(' ').nth(19)?.parse().ok()?;
        Some(ticks as u32)
    };
    // A new thread's start is the present by the same clock. Containers fake `/proc/uptime`.
    let present = move || ticks_at_start("/proc/thread-self/stat");
    let before = SystemTime::now();
    let ticks = std::thread::Builder::new().spawn(present).ok()?.join().ok()?;
    before.checked_sub(TICK * ticks?.wrapping_sub(ticks_at_start("/proc/self/stat")?))
}

#[cfg(windows)]
fn by_the_system() -> Option<SystemTime> {
    use windows_sys::Win32::{
        Foundation::FILETIME,
        System::Threading::{GetCurrentProcess, GetProcessTimes},
    };
    const FROM_1601_TO_1970: Duration = Duration::from_secs(11_644_473_600);
    let mut times = [FILETIME::default(); 4];
    let [start, exit, kernel, user] = &mut times;
    // SAFETY: The handle is always valid, and each pointer is to a `FILETIME` of its own.
    if unsafe { GetProcessTimes(GetCurrentProcess(), start, exit, kernel, user) } == 0 {
        return None;
    }
    let tenths = u64::from(start.dwHighDateTime) << 32 | u64::from(start.dwLowDateTime);
    SystemTime::UNIX_EPOCH
        .checked_add(Duration::from_micros(tenths / 10).checked_sub(FROM_1601_TO_1970)?)
}
