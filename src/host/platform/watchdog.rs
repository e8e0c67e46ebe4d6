//! Cleans up after a caller that dies, with no signal handler.
//!
//! Two small shells wait for a pipe from the caller to close. A sentinel leads each child's
//! process group and kills it, itself included. A janitor, outside that group, then removes the
//! temporary directory: the sentinel holds the janitor's pipe too, so the order is fixed.
//! Where there is no `/bin/sh`, the caller's own clean-up is all there is.

use crate::host::env::Env;
use rustix::process::{Pid, Signal, kill_process_group, setpgid};
use std::{
    io::{self, PipeWriter, Write},
    os::unix::process::CommandExt,
    path::Path,
    process::{Child, Command, Stdio},
};

const REMOVE: &str = r#"rm -rf -- "$1" || { sleep 0.3; rm -rf -- "$1"; }"#;
const KILL: &str = "kill -KILL 0";
const TERMINATE_THEN_KILL: &str = "kill -TERM 0; sleep 0.4; kill -KILL 0";

/// Does for a child what it also does itself, as shells do: under qemu, `spawn` can return before the
/// child has a group. With no `leader`, it leads its own. This fails only if the child was first.
fn put_in_group(child: &Child, leader: Option<Pid>) {
    let _ = setpgid(Some(Pid::from_child(child)), leader);
}

struct Watchdog {
    shell: Child,
    pipe: PipeWriter,
}

impl Watchdog {
    fn start(env: &Env, action: &str, argument: &Path, holds: Stdio) -> io::Result<Self> {
        let (reader, pipe) = io::pipe()?;
        let path = format!("/usr/bin:/bin:{}", env.text("PATH").unwrap_or_default());
        let shell = Command::new("/bin/sh")
            .args(["-c", &format!("trap '' HUP INT TERM; read _; {action}"), "cuprobe-watchdog"])
            .arg(argument)
            .env_clear()
            .env("PATH", path)
            .current_dir("/")
            .stdin(reader)
            .stdout(holds)
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        put_in_group(&shell, None);
        Ok(Self { shell, pipe })
    }
}

impl Drop for Watchdog {
    // A live fork of the caller would keep the pipe open, so closing it is not enough.
    fn drop(&mut self) {
        let _ = self.shell.kill();
        let _ = self.shell.wait();
    }
}

/// Removes a directory if this process dies before dropping the janitor.
pub(crate) struct Janitor(Option<Watchdog>);

impl Janitor {
    pub(crate) fn start(env: &Env, dir: &Path) -> Self {
        Self(Watchdog::start(env, REMOVE, dir, Stdio::null()).ok())
    }

    /// For when this process has no descriptor left with which to remove the directory itself.
    pub(crate) fn clean_up_now(&mut self) {
        if let Some(janitor) = &mut self.0
            && janitor.pipe.write_all(b"\n").is_ok()
        {
            let _ = janitor.shell.wait();
        }
    }
}

/// A process group that is killed when this is dropped or this process dies.
pub(crate) struct Group {
    leader: Option<Pid>,
    gentle: bool,
    _sentinel: Option<Watchdog>,
}

impl Group {
    /// A `gentle` group is asked to stop first, which lets a launcher cancel its job.
    pub(crate) fn new(env: &Env, janitor: &Janitor, gentle: bool) -> Self {
        let pipe = janitor.0.as_ref().and_then(|janitor| janitor.pipe.try_clone().ok());
        let holds = pipe.map_or_else(Stdio::null, Stdio::from);
        let action = if gentle { TERMINATE_THEN_KILL } else { KILL };
        let sentinel = Watchdog::start(env, action, Path::new(""), holds).ok();
        let leader = sentinel.as_ref().map(|sentinel| Pid::from_child(&sentinel.shell));
        Self { leader, gentle, _sentinel: sentinel }
    }

    pub(crate) fn spawn(&mut self, command: &mut Command) -> io::Result<Child> {
        let child = command.process_group(Pid::as_raw(self.leader)).spawn()?;
        put_in_group(&child, self.leader);
        self.leader.get_or_insert(Pid::from_child(&child));
        Ok(child)
    }

    pub(crate) fn stop(&self) {
        self.signal(if self.gentle { Signal::TERM } else { Signal::KILL });
    }

    fn signal(&self, signal: Signal) {
        if let Some(leader) = self.leader {
            let _ = kill_process_group(leader, signal);
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
    }
}
