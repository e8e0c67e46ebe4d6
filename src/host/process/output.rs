//! How a child ended, and what it printed.

use crate::{
    Code, Error,
    base::{error::ASK_THE_DOCTOR, text},
    host::{
        platform,
        resource::{self, Resource},
    },
};
use std::{io, process::ExitStatus, time::Duration};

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

impl Output {
    pub(super) fn not_started(command: String, cause: io::Error) -> Self {
        let ending = Ending::NotStarted(cause);
        Self { command, ending, stdout: String::new(), stderr: String::new() }
    }

    pub(crate) fn succeeded(&self) -> bool {
        matches!(&self.ending, Ending::Exited(status) if status.success())
    }

    /// Whether cuprobe had to stop the child.
    pub(crate) fn was_stopped(&self) -> bool {
        matches!(self.ending, Ending::TimedOut(_) | Ending::Flooded)
    }

    /// Whether somebody else ended it, as a scheduler does at a job's time limit.
    pub(crate) fn was_terminated(&self) -> bool {
        matches!(self.ending, Ending::Exited(status) if platform::was_terminated(status))
    }

    /// Whether it, or a stage that it started, died of a signal.
    pub(crate) fn has_crashed(&self) -> bool {
        const REPORTS: [&str; 4] = [
            "died due to signal",
            "signal terminated program",
            "terminated with signal",
            "internal compiler error",
        ];
        let Ending::Exited(status) = &self.ending else { return false };
        // A shell passes on a signal as 128 more than its number.
        let is_signal = status.code().is_none_or(|code| (129..=192).contains(&code));
        let mut own_lines = self.stderr.lines().filter(|line| !resource::quotes_the_source(line));
        is_signal || own_lines.any(|line| REPORTS.iter().any(|report| line.contains(report)))
    }

    /// nvcc gives no cause when it cannot start a stage.
    pub(crate) fn failed_silently(&self) -> bool {
        let is_vague = |line: &str| line.contains("Failed to preprocess host compiler properties");
        matches!(&self.ending, Ending::Exited(status) if !status.success())
            && !self.has_crashed()
            && self.stdout.is_empty()
            && self.stderr.lines().all(is_vague)
    }

    /// What a compiler ran out of, if that is why it failed.
    pub(crate) fn lacked(&self) -> Option<Resource> {
        if self.succeeded() || self.was_stopped() {
            return None;
        }
        if let Some(resource) = Resource::named_in(&self.stderr) {
            return Some(resource);
        }
        // The kernel kills for memory, and the stages crash when an allocation fails.
        let Ending::Exited(status) = &self.ending else { return None };
        let was_killed = platform::was_killed(*status) || self.stderr.contains("Killed");
        let is_capped = !platform::limits_on(Resource::Memory).is_empty();
        if self.has_crashed() && (was_killed || is_capped) {
            return Some(Resource::Memory);
        }
        if self.failed_silently() && !resource::has_spare_processes() {
            return Some(Resource::Processes);
        }
        None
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
        let fix = error.fix().unwrap_or(ASK_THE_DOCTOR).to_owned();
        error.with_fix(fix).with_evidence(self.evidence())
    }
}
