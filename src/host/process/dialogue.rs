//! A child that is kept running, and answers what is written to its stdin.

use super::{Command, Ending, GRACE, GRACE_OF_WATCHED, Output, POLL, capture::Capture, drain};
use crate::{
    Code,
    base::error::Result,
    host::{
        platform::{self, Group},
        resource::Resource,
        scratch::Scratch,
        stopwatch::Stopwatch,
        system::System,
    },
};
use std::{
    io::{self, Write},
    process::{Child, ChildStdin, Stdio},
    sync::mpsc::{self, SyncSender, TrySendError},
    thread,
    time::Duration,
};

/// Of stderr, only the start is kept.
const KEPT_OF_STDERR: usize = 64 << 10;

/// The child ends when this is dropped.
pub(crate) struct Dialogue<'a> {
    system: &'a System,
    command: String,
    child: Child,
    capture: Capture,
    /// To the thread that writes to its stdin, which may block for ever.
    input: Option<SyncSender<Vec<u8>>>,
    group: Group,
    _scratch: Scratch,
}

fn start_writer(stdin: Option<ChildStdin>) -> io::Result<SyncSender<Vec<u8>>> {
    let (sender, messages) = mpsc::sync_channel::<Vec<u8>>(4);
    let mut stdin = stdin.ok_or(io::ErrorKind::BrokenPipe)?;
    let write = move || messages.iter().try_for_each(|bytes| stdin.write_all(&bytes));
    thread::Builder::new().spawn(write).map(|_| sender)
}

impl Command {
    pub(crate) fn start_dialogue(self, system: &System, scratch: Scratch) -> Result<Dialogue<'_>> {
        let command = self.announce(system, &scratch)?;
        let mut group = Group::new(&system.env, scratch.janitor(), self.is_launcher);
        let started = self.start(system, &scratch, &mut group, Stdio::piped()).and_then(
            |(mut child, capture)| Ok((start_writer(child.stdin.take())?, child, capture)),
        );
        match started {
            Ok((input, child, capture)) => {
                let input = Some(input);
                Ok(Dialogue { system, command, child, capture, input, group, _scratch: scratch })
            }
            Err(cause) => Err(match Resource::lacked_by(&cause) {
                Some(resource) => system.trouble.note(resource.error()),
                None => Output::not_started(command, cause).failure(Code::ProbeFailed, "the probe"),
            }),
        }
    }
}

impl Dialogue<'_> {
    /// How the child has ended, if it has or if it is out of time.
    fn ending(&mut self, stopwatch: &mut Stopwatch, deadline: Duration) -> Result<Option<Ending>> {
        self.system.cancel.check()?;
        self.capture.stderr.truncate(KEPT_OF_STDERR);
        if let Ok(Some(status)) = self.child.try_wait() {
            drain(&mut self.child, &mut self.capture, GRACE);
            return Ok(Some(Ending::Exited(status)));
        }
        Ok((stopwatch.elapsed() >= deadline).then_some(Ending::TimedOut(deadline)))
    }

    /// Queues `bytes` for its stdin. If it takes none any more, [`receive`](Self::receive) says why.
    pub(crate) fn send(&mut self, mut bytes: Vec<u8>, deadline: Duration) -> Result<()> {
        let mut stopwatch = Stopwatch::start();
        while let Some(Err(TrySendError::Full(unsent))) =
            self.input.as_ref().map(|input| input.try_send(std::mem::take(&mut bytes)))
        {
            bytes = unsent;
            self.capture.receive(Duration::from_millis(1));
            if self.ending(&mut stopwatch, deadline)?.is_some() {
                self.input = None;
            }
        }
        Ok(())
    }

    /// What follows `marker` in the next line of stdout that has it. If none comes in time, the
    /// child is stopped, and this gives how it ended. Other lines are dropped.
    pub(crate) fn receive(
        &mut self,
        marker: &str,
        deadline: Duration,
    ) -> Result<Result<String, Output>> {
        let (mut stopwatch, mut ending) = (Stopwatch::start(), None);
        loop {
            let (mut taken, mut found) = (0, None);
            for line in self.capture.stdout.split_inclusive(|byte| *byte == b'\n') {
                if found.is_none() && line.ends_with(b"\n") {
                    taken += line.len();
                    let line = String::from_utf8_lossy(line);
                    found = line.split_once(marker).map(|(_, rest)| rest.to_owned());
                }
            }
            self.capture.stdout.drain(..taken);
            match (found, ending) {
                (Some(line), _) => return Ok(Ok(line)),
                (None, Some(ending)) => return Ok(Err(self.stop(ending))),
                (None, None) => {}
            }
            self.capture.receive(POLL);
            ending = self.ending(&mut stopwatch, deadline)?;
        }
    }

    fn stop(&mut self, ending: Ending) -> Output {
        self.group.stop();
        drain(&mut self.child, &mut self.capture, GRACE_OF_WATCHED);
        let stderr = platform::text_of(&self.capture.stderr);
        Output { command: self.command.clone(), ending, stdout: String::new(), stderr }
    }
}

impl Drop for Dialogue<'_> {
    fn drop(&mut self) {
        self.input = None;
        // A launcher's job that ends by itself leaves no complaint in the scheduler's records.
        if self.system.launcher.is_some() && self.system.cancel.check().is_ok() {
            drain(&mut self.child, &mut self.capture, GRACE_OF_WATCHED);
        }
        self.group.stop();
        drain(&mut self.child, &mut self.capture, GRACE);
    }
}
