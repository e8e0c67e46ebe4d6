//! Runs one child with a deadline and bounded capture, leaving nothing running.

mod capture;
#[cfg(feature = "full")]
pub(crate) mod dialogue;
mod output;

pub(crate) use output::{Ending, Output};

use super::{
    platform::{self, Group},
    resource::Resource,
    scratch::Scratch,
    stopwatch::Stopwatch,
    system::System,
};
use crate::{
    Code, Error, Event,
    base::{
        error::Result,
        text::{self, quote},
    },
};
use capture::Capture;
use std::{
    ffi::{OsStr, OsString},
    io,
    path::{Path, PathBuf},
    process::{Child, Stdio},
    thread,
    time::Duration,
};

const POLL: Duration = Duration::from_millis(20);
/// How long to wait for a stopped child and its pipes. A wedged driver can make one unkillable.
const GRACE: Duration = Duration::from_millis(400);
/// A killed probe's kernel runs until the driver has torn its context down, and would slow the next.
const GRACE_OF_WATCHED: Duration = Duration::from_secs(10);

/// Reads a child's output while it runs, and so moves its deadline.
pub(crate) trait Watcher {
    /// Gets the output that it has not yet taken away. Only that counts toward the limit.
    fn look(&mut self, stdout: &mut Vec<u8>, stderr: &mut Vec<u8>) -> Next;
}

pub(crate) enum Next {
    Wait,
    /// The child has this long from now.
    Deadline(Duration),
    /// Stop it, as if its deadline had passed.
    Stop,
}

#[derive(Clone)]
pub(crate) struct Command {
    program: PathBuf,
    args: Vec<OsString>,
    vars: Vec<(OsString, OsString)>,
    deadline: Duration,
    in_working_dir: bool,
    /// The user's working directory, if it is not this process's.
    dir: Option<PathBuf>,
    is_launcher: bool,
    is_tool: bool,
    shows_progress: bool,
}

impl Command {
    pub(crate) fn new(program: impl Into<PathBuf>, deadline: Duration) -> Self {
        Self {
            program: program.into(),
            args: Vec::new(),
            vars: Vec::new(),
            deadline,
            in_working_dir: false,
            dir: None,
            is_launcher: false,
            is_tool: false,
            shows_progress: false,
        }
    }

    /// A compiler, whose temporary files go to `scratch` and whose messages are not translated.
    pub(crate) fn tool(program: impl Into<PathBuf>, system: &System, scratch: &Scratch) -> Self {
        let mut command = Self { is_tool: true, ..Self::new(program, system.compile_deadline) };
        for name in platform::TEMP_VARIABLES {
            command = command.var(name, scratch.path());
        }
        command.var("LANGUAGE", "C")
    }

    pub(crate) fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        for arg in args {
            self.args.push(arg.as_ref().to_owned());
        }
        self
    }

    pub(crate) fn var(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.vars.push((name.into(), value.as_ref().to_owned()));
        self
    }

    /// Sets the variables that `compiler` needs, for a command that is or starts it.
    pub(crate) fn for_compiler(mut self, system: &System, compiler: &Path) -> Self {
        self.vars.extend(platform::compiler_variables(&system.env, compiler));
        self
    }

    /// Runs it in the caller's directory, for the sake of the user's relative paths.
    pub(crate) fn in_working_dir(self, in_working_dir: bool) -> Self {
        Self { in_working_dir, ..self }
    }

    /// Runs it in `dir`, if there is one, as another build's command would be.
    pub(crate) fn in_dir(self, dir: Option<&Path>) -> Self {
        Self { dir: dir.map(Path::to_owned), ..self }
    }

    /// Where it runs, unless that is the caller's directory.
    fn other_dir<'a>(&'a self, scratch: &'a Scratch) -> Option<&'a Path> {
        if self.in_working_dir { self.dir.as_deref() } else { Some(scratch.path()) }
    }

    /// Marks a launcher, which is given time to cancel its job when it is stopped.
    pub(crate) fn launching(self) -> Self {
        Self { is_launcher: true, in_working_dir: true, ..self }
    }

    /// Passes on what the child prints as progress.
    pub(crate) fn showing_progress(self) -> Self {
        Self { shows_progress: true, ..self }
    }

    /// Runs the command, by default in `scratch`. However the child ends, that is not an `Err`;
    /// cancellation is, and so is a machine with no room for the child.
    pub(crate) fn run(&self, system: &System, scratch: &Scratch) -> Result<Output> {
        self.run_watched(system, scratch, None)
    }

    /// Like [`run`](Self::run). The output is what the watcher has left.
    pub(crate) fn run_watched(
        &self,
        system: &System,
        scratch: &Scratch,
        mut watcher: Option<&mut (dyn Watcher + '_)>,
    ) -> Result<Output> {
        let command = self.announce(system, scratch)?;
        let mut group = Group::new(&system.env, scratch.janitor(), self.is_launcher);
        let (mut child, mut capture) = match self.start(system, scratch, &mut group, Stdio::null())
        {
            Ok(started) => started,
            Err(cause) => {
                if let Some(resource) = Resource::lacked_by(&cause) {
                    return Err(system.trouble.note(resource.error()));
                }
                return Ok(Output::not_started(command, cause));
            }
        };
        let ending = self.wait(system, &mut child, &mut capture, watcher.as_deref_mut());
        group.stop();
        let is_followed = watcher.is_some() && system.cancel.check().is_ok();
        drain(&mut child, &mut capture, if is_followed { GRACE_OF_WATCHED } else { GRACE });
        if let Some(watcher) = watcher {
            watcher.look(&mut capture.stdout, &mut capture.stderr);
        }
        self.check_wanted(system)?;

        let ending = match ending {
            Ok(Ending::Exited(_)) if capture.is_flooded => Ending::Flooded,
            Ok(ending) => ending,
            Err(cause) => return Err(system.trouble.note(lost_child(&cause))),
        };
        let [stdout, stderr] = [capture.stdout, capture.stderr].map(|it| platform::text_of(&it));
        let mut output = Output { command, ending, stdout, stderr };
        if self.is_tool && platform::TOOLS_REPORT_ON_STDOUT && !output.succeeded() {
            output.stderr += &std::mem::take(&mut output.stdout);
        }
        Ok(output)
    }

    /// Like [`run`](Self::run), and a failure with no cause given is tried once more: a shortage
    /// of processes leaves no other sign, and may have passed before it can be looked for.
    pub(crate) fn run_patiently(&self, system: &System, scratch: &Scratch) -> Result<Output> {
        let output = self.run(system, scratch)?;
        if output.failed_silently() { self.run(system, scratch) } else { Ok(output) }
    }

    /// Runs a compiler. If it fails for lack of a resource, that is an `Err` too.
    pub(crate) fn run_tool(&self, system: &System, scratch: &Scratch) -> Result<Output> {
        let output = self.run_patiently(system, scratch)?;
        match output.lacked() {
            Some(resource) => {
                Err(system.trouble.note(resource.error().with_evidence(output.evidence())))
            }
            None => Ok(output),
        }
    }

    /// Fails if nobody waits for its result any more.
    fn check_wanted(&self, system: &System) -> Result<()> {
        system.cancel.check()?;
        if self.is_tool { system.cutoff.check() } else { Ok(()) }
    }

    /// Tells the caller that the command starts, and gives it as a shell would take it.
    fn announce(&self, system: &System, scratch: &Scratch) -> Result<String> {
        self.check_wanted(system)?;
        let words = std::iter::once(quote(&self.program)).chain(self.args.iter().map(quote));
        let command = text::join(words, " ");
        let mut line = String::new();
        if let Some(dir) = self.other_dir(scratch) {
            line += &format!("cd {} && ", quote(dir));
        }
        for (name, value) in &self.vars {
            line += &format!("{}={} ", name.display(), quote(value));
        }
        system.tell(Event::Command(&(line + &command)));
        Ok(command)
    }

    fn start(
        &self,
        system: &System,
        scratch: &Scratch,
        group: &mut Group,
        stdin: Stdio,
    ) -> io::Result<(Child, Capture)> {
        let mut command = std::process::Command::new(&self.program);
        command.args(&self.args).env_clear();
        if self.other_dir(scratch).is_none() && !self.is_launcher {
            command.envs(system.env.all());
        } else {
            // A launcher's job may start in any directory.
            command.envs(system.env.anchored().all());
        }
        if let Some(dir) = self.other_dir(scratch) {
            command.current_dir(dir);
        }
        command.envs(self.vars.iter().cloned());
        command.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped());

        let mut child = spawn(group, &mut command)?;
        match Capture::start(&mut child) {
            Ok(capture) => Ok((child, capture)),
            Err(cause) => {
                // Until it is reaped, it counts against the limit on processes.
                let _ = child.kill();
                let _ = child.wait();
                Err(cause)
            }
        }
    }

    fn wait(
        &self,
        system: &System,
        child: &mut Child,
        capture: &mut Capture,
        mut watcher: Option<&mut (dyn Watcher + '_)>,
    ) -> io::Result<Ending> {
        let (mut stopwatch, mut deadline) = (Stopwatch::start(), self.deadline);
        loop {
            let printed = capture.receive(POLL.min(deadline));
            if self.shows_progress {
                for line in
                    String::from_utf8_lossy(printed).lines().filter(|line| !line.trim().is_empty())
                {
                    system.tell(Event::Progress(line));
                }
            }
            if let Some(watcher) = &mut watcher {
                match watcher.look(&mut capture.stdout, &mut capture.stderr) {
                    Next::Wait => {}
                    Next::Deadline(next) => (stopwatch, deadline) = (Stopwatch::start(), next),
                    Next::Stop => return Ok(Ending::TimedOut(deadline)),
                }
            }
            if capture.is_flooded {
                return Ok(Ending::Flooded);
            }
            if let Some(status) = child.try_wait()? {
                return Ok(Ending::Exited(status));
            }
            if stopwatch.elapsed() >= deadline || self.check_wanted(system).is_err() {
                return Ok(Ending::TimedOut(deadline));
            }
        }
    }
}

/// A fork on another thread can briefly hold a freshly written program open for writing.
fn spawn(group: &mut Group, command: &mut std::process::Command) -> io::Result<Child> {
    for _ in 0..200 {
        match group.spawn(command) {
            Err(error) if error.kind() == io::ErrorKind::ExecutableFileBusy => {
                thread::sleep(Duration::from_millis(10));
            }
            result => return result,
        }
    }
    group.spawn(command)
}

/// Reads what a stopped child left in its pipes, and reaps it if it ends within `patience`.
fn drain(child: &mut Child, capture: &mut Capture, patience: Duration) {
    let mut stopwatch = Stopwatch::start();
    loop {
        let is_running = matches!(child.try_wait(), Ok(None));
        let limit = if is_running { patience } else { GRACE };
        if (capture.is_complete && !is_running) || stopwatch.elapsed() >= limit {
            return;
        }
        capture.receive(POLL);
    }
}

/// The command resets `SIGCHLD`, but a library must leave its caller's signals alone.
fn lost_child(cause: &io::Error) -> Error {
    Error::new(Code::BadParam, format!("cannot learn how a child process ended: {cause}"))
        .with_fix("do not ignore SIGCHLD, or reap all children, in the program that calls cuprobe")
}
