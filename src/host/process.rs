//! Runs one child with a deadline and bounded capture, leaving nothing running.

use super::{platform::Group, scratch::Scratch, system::System};
use crate::{
    Code, Error, Event,
    base::{
        error::Result,
        text::{self, quote},
    },
};
use std::{
    ffi::{OsStr, OsString},
    io::{self, Read},
    path::{Path, PathBuf},
    process::{Child, ExitStatus, Stdio},
    sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender},
    thread,
    time::{Duration, Instant},
};

const OUTPUT_LIMIT: usize = 16 << 20;
const CANCEL_POLL: Duration = Duration::from_millis(20);
/// How long to wait for a stopped child and its pipes. A wedged driver can make one unkillable.
const GRACE: Duration = Duration::from_millis(400);

#[derive(Clone)]
pub(crate) struct Command {
    program: PathBuf,
    args: Vec<OsString>,
    vars: Vec<(&'static str, OsString)>,
    deadline: Duration,
    /// For a launcher, the directory that the relative paths among its words refer to.
    launching_from: Option<PathBuf>,
    shows_progress: bool,
}

pub(crate) enum Ending {
    Exited(ExitStatus),
    NotStarted(io::Error),
    TimedOut(Duration),
    Flooded,
}

pub(crate) struct Output {
    pub command: String,
    pub ending: Ending,
    pub stdout: String,
    pub stderr: String,
}

enum Message {
    Data(usize, Vec<u8>),
    Exit(io::Result<ExitStatus>),
}

impl Command {
    pub(crate) fn new(program: impl Into<PathBuf>, deadline: Duration) -> Self {
        let program = program.into();
        Self {
            program,
            args: Vec::new(),
            vars: Vec::new(),
            deadline,
            launching_from: None,
            shows_progress: false,
        }
    }

    pub(crate) fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    pub(crate) fn var(mut self, name: &'static str, value: impl AsRef<OsStr>) -> Self {
        self.vars.push((name, value.as_ref().to_owned()));
        self
    }

    /// Marks a launcher, which runs in `dir` and is given time to cancel its job when stopped.
    pub(crate) fn launching_from(self, dir: PathBuf) -> Self {
        Self { launching_from: Some(dir), ..self }
    }

    /// Passes on what the child prints as progress.
    pub(crate) fn showing_progress(self) -> Self {
        Self { shows_progress: true, ..self }
    }

    fn dir<'a>(&'a self, scratch: &'a Scratch) -> &'a Path {
        self.launching_from.as_deref().unwrap_or(scratch.path())
    }

    /// Runs the command in `scratch`. Only cancellation is an `Err`.
    pub(crate) fn run(&self, system: &System, scratch: &Scratch) -> Result<Output> {
        system.cancel.check()?;
        let words = std::iter::once(quote(&self.program)).chain(self.args.iter().map(quote));
        let command = text::join(words, " ");
        let vars = self.vars.iter().map(|(name, value)| format!("{name}={} ", quote(value)));
        let line = format!("cd {} && {}{command}", quote(self.dir(scratch)), text::join(vars, ""));
        system.tell(Event::Command(&line));

        let mut group = Group::new(&system.env, scratch.janitor(), self.launching_from.is_some());
        let mut captured = [Vec::new(), Vec::new()];
        let ending = match self.start(system, scratch, &mut group).and_then(watch) {
            Ok(messages) => self.wait(system, &group, &messages, &mut captured),
            Err(error) => Ending::NotStarted(error),
        };
        system.cancel.check()?;
        let [stdout, stderr] = captured.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Ok(Output { command, ending, stdout, stderr })
    }

    fn start(&self, system: &System, scratch: &Scratch, group: &mut Group) -> io::Result<Child> {
        let mut command = std::process::Command::new(&self.program);
        command.args(&self.args).current_dir(self.dir(scratch));
        command.env_clear().envs(system.env.for_child()).envs(self.vars.iter().cloned());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // A fork on another thread can briefly hold a freshly written program open for writing.
        for _ in 0..200 {
            match group.spawn(&mut command) {
                Err(error) if error.kind() == io::ErrorKind::ExecutableFileBusy => {
                    thread::sleep(Duration::from_millis(10));
                }
                result => return result,
            }
        }
        group.spawn(&mut command)
    }

    fn wait(
        &self,
        system: &System,
        group: &Group,
        messages: &Receiver<Message>,
        captured: &mut [Vec<u8>; 2],
    ) -> Ending {
        let mut accept = |message| match message {
            Message::Exit(status) => Some(status.map_or_else(Ending::NotStarted, Ending::Exited)),
            Message::Data(_, data)
                if captured.iter().map(Vec::len).sum::<usize>() + data.len() > OUTPUT_LIMIT =>
            {
                Some(Ending::Flooded)
            }
            Message::Data(stream, data) => {
                if self.shows_progress && stream == 0 {
                    let text = String::from_utf8_lossy(&data);
                    let lines = text.lines().filter(|line| !line.trim().is_empty());
                    lines.for_each(|line| system.tell(Event::Progress(line)));
                }
                captured[stream].extend(data);
                None
            }
        };
        let started = Instant::now();
        let mut ending = loop {
            let left = self.deadline.saturating_sub(started.elapsed());
            if left.is_zero() || system.cancel.check().is_err() {
                break Ending::TimedOut(self.deadline);
            }
            match messages.recv_timeout(left.min(CANCEL_POLL)).map(&mut accept) {
                Ok(Some(ending)) => break ending,
                Ok(None) | Err(RecvTimeoutError::Timeout) => {}
                Err(lost) => break Ending::NotStarted(io::Error::other(lost)),
            }
        };
        // The channel closes once the child is reaped and both pipes are read to their end.
        group.stop();
        let stopped = Instant::now();
        while let Some(left) = GRACE.checked_sub(stopped.elapsed())
            && let Ok(message) = messages.recv_timeout(left)
        {
            if let (Some(Ending::Flooded), Ending::Exited(_)) = (accept(message), &ending) {
                ending = Ending::Flooded;
            }
        }
        ending
    }
}

/// Reports the child's output and exit from threads, which are abandoned if it never ends.
fn watch(mut child: Child) -> io::Result<Receiver<Message>> {
    let (sender, receiver) = mpsc::sync_channel(16);
    forward(0, child.stdout.take(), sender.clone())?;
    forward(1, child.stderr.take(), sender.clone())?;
    thread::Builder::new().spawn(move || drop(sender.send(Message::Exit(child.wait()))))?;
    Ok(receiver)
}

fn forward(
    stream: usize,
    pipe: Option<impl Read + Send + 'static>,
    sender: SyncSender<Message>,
) -> io::Result<()> {
    let Some(mut pipe) = pipe else { return Ok(()) };
    let copy = move || {
        let mut buffer = vec![0; 64 << 10];
        loop {
            match pipe.read(&mut buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Ok(n @ 1..) if sender.send(Message::Data(stream, buffer[..n].into())).is_ok() => {}
                _ => return,
            }
        }
    };
    thread::Builder::new().spawn(copy).map(drop)
}

impl Output {
    pub(crate) fn succeeded(&self) -> bool {
        matches!(&self.ending, Ending::Exited(status) if status.success())
    }

    /// Whether cuprobe had to stop the child.
    pub(crate) fn was_stopped(&self) -> bool {
        matches!(self.ending, Ending::TimedOut(_) | Ending::Flooded)
    }

    /// The command and the start of its complaints.
    pub(crate) fn evidence(&self) -> String {
        let said = text::excerpt(&self.stderr);
        format!("$ {}\n{said}", self.command).trim_end().to_owned()
    }

    /// Says how `what` failed. `code` is for a failure of the child's own.
    pub(crate) fn failure(&self, code: Code, what: &str) -> Error {
        let error = match &self.ending {
            Ending::Exited(status) => Error::new(code, format!("{what} ended with {status}")),
            Ending::NotStarted(cause) => Error::new(code, format!("{what} did not start: {cause}")),
            Ending::TimedOut(deadline) => {
                let seconds = deadline.as_secs_f64();
                Error::new(Code::Timeout, format!("{what} did not finish in {seconds} s")).with_fix(
                    "raise --timeout if the machine is only slow; if nvidia-smi hangs too, \
                     the driver is wedged and the machine needs a reboot",
                )
            }
            Ending::Flooded => {
                Error::new(Code::LimitExceeded, format!("{what} printed more than 16 MiB"))
                    .with_fix("look for a library in LD_PRELOAD or a debug variable that logs")
                    .with_exit_code(1)
            }
        };
        let fix = error.fix().unwrap_or("run `cuprobe doctor` to check each part").to_owned();
        error.with_fix(fix).with_evidence(self.evidence())
    }
}
