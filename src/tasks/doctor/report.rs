//! What the doctor found.

use super::markdown::Context;
use crate::{
    Arch, Code, Device, Error, Target, Toolkit, Warning, base::error::ASK_THE_DOCTOR,
    tasks::explain::Cause,
};
use std::fmt;

/// How a check ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Status {
    /// It was tried and it works.
    Pass,
    /// A plain build works, but other builds or programs may not.
    Warn,
    /// It does not work.
    Fail,
    /// It could not be tried, because an earlier check failed.
    Skip,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// One check and its outcome.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Check {
    /// Its stable name, such as `host-compiler`.
    pub id: &'static str,
    /// How it ended.
    pub status: Status,
    /// The kind of fault, for a warning or a failure.
    pub code: Option<Code>,
    /// What was found.
    pub message: String,
    /// What to do about it: a shell command wherever one can do it.
    pub fix: Option<String>,
    /// The command that failed and what it said, or another observation.
    pub evidence: Option<String>,
    /// What happened when the fix was tried, if it could be.
    pub tried: Option<String>,
    /// Whether cuprobe gets around the fault, so that later checks can go on.
    #[serde(skip)]
    pub(super) is_worked_around: bool,
}

impl Check {
    pub(super) fn plain(id: &'static str, status: Status, message: impl Into<String>) -> Self {
        Self {
            id,
            status,
            code: None,
            message: message.into(),
            fix: None,
            evidence: None,
            tried: None,
            is_worked_around: false,
        }
    }

    pub(super) fn pass(id: &'static str, message: impl Into<String>) -> Self {
        Self::plain(id, Status::Pass, message)
    }

    pub(super) fn fail(id: &'static str, error: &Error) -> Self {
        Self {
            code: Some(error.code()),
            fix: error.fix().map(Into::into),
            evidence: error.evidence().map(Into::into),
            ..Self::plain(id, Status::Fail, error.message())
        }
    }

    pub(super) fn warn(id: &'static str, warning: Warning) -> Self {
        Self {
            code: Some(warning.code),
            fix: warning.fix,
            ..Self::plain(id, Status::Warn, warning.message)
        }
    }

    /// The same finding, as a warning.
    pub(super) fn softened(self) -> Self {
        Self { status: Status::Warn, ..self }
    }

    /// A failure of the user's own builds, which cuprobe's do not share.
    pub(super) fn worked_around(self) -> Self {
        Self { status: Status::Fail, is_worked_around: true, ..self }
    }

    /// Whether the checks that need this one cannot be made.
    pub(super) fn blocks_others(&self) -> bool {
        self.status == Status::Fail && !self.is_worked_around
    }

    /// The same finding, with a fix that was tried and what came of it.
    pub(super) fn proven(self, fix: String, tried: impl Into<String>) -> Self {
        Self { fix: Some(fix), tried: Some(tried.into()), ..self }
    }

    /// Whether it has found a fault, and nothing to do about it.
    pub(super) fn lacks_fix(&self) -> bool {
        self.code.is_some() && self.fix.as_ref().is_none_or(|fix| fix == ASK_THE_DOCTOR)
    }

    /// Takes the cause and the fix from the table of messages, if that has one.
    pub(super) fn explain(&mut self, mut causes: Vec<Cause>) {
        causes.retain(|cause| cause.fix.is_some());
        // CMake reports a failed compile before it quotes the compiler's own error.
        let first = if self.id == "cmake" { causes.last() } else { causes.first() };
        let Some(cause) = causes.iter().find(|it| it.is_in_source).or(first) else { return };
        self.message += &format!(": {}", cause.description);
        self.fix.clone_from(&cause.fix);
    }

    pub(super) fn add_evidence(&mut self, line: &str) {
        let earlier = self.evidence.take();
        self.evidence = Some(earlier.map_or_else(|| line.into(), |it| format!("{it}\n{line}")));
    }

    /// Whether it has found what the note says.
    pub(super) fn repeats(&self, note: &Warning) -> bool {
        let is_of_a_consumer = matches!(note.code, Code::PytorchMismatch | Code::ConsumerFailed);
        (is_of_a_consumer && self.code == Some(note.code))
            || (self.fix.is_some() && self.fix == note.fix)
    }

    pub(super) fn to_warning(&self) -> Option<Warning> {
        if self.status != Status::Warn {
            return None;
        }
        Some(Warning { code: self.code?, message: self.message.clone(), fix: self.fix.clone() })
    }
}

/// How a GPU would run a program built for the targets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Execution {
    /// From machine code.
    Native,
    /// From PTX, which the driver compiles first.
    Jit,
    /// Not at all: launches get error 209.
    NoKernelImage,
}

/// What the targets mean for one GPU.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Coverage {
    /// CUDA's number for the GPU.
    pub ordinal: Option<u32>,
    /// Its name.
    pub name: Option<String>,
    /// Its own plain target.
    pub arch: Arch,
    /// How it would run the program.
    pub runs: Execution,
    /// The target that it would use.
    pub target: Option<Target>,
}

impl Coverage {
    /// `None` if there are no targets, or if the GPU's arch is unknown.
    pub(super) fn of(device: &Device, targets: &[Target], is_jit_forced: bool) -> Option<Self> {
        if targets.is_empty() {
            return None;
        }
        let arch = device.arch?;
        let mut usable = targets.to_vec();
        usable.retain(|target| target.ptx || !is_jit_forced);
        let target = Target::chosen_for(&usable, arch.capability());
        let runs = match target {
            Some(Target { ptx: false, .. }) => Execution::Native,
            Some(Target { ptx: true, .. }) => Execution::Jit,
            None => Execution::NoKernelImage,
        };
        Some(Self { ordinal: device.ordinal, name: device.name.clone(), arch, runs, target })
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(ordinal) = self.ordinal {
            write!(f, "device {ordinal}: ")?;
        }
        write!(f, "{} ({}) ", self.name.as_deref().unwrap_or("GPU"), self.arch)?;
        match self.target {
            Some(target) if target.ptx => write!(f, "is JIT-compiled from {target}"),
            Some(target) => write!(f, "runs native {target} code"),
            None => write!(f, "gets error 209: no target covers it"),
        }
    }
}

/// The doctor's findings.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Report {
    /// Whether no check failed. A check is skipped only after another has failed.
    pub ok: bool,
    /// The checks, in order.
    pub checks: Vec<Check>,
    /// The toolkit that was examined.
    pub toolkit: Option<Toolkit>,
    /// The targets that were checked.
    pub targets: Vec<Target>,
    /// What those mean for each GPU.
    pub devices: Vec<Coverage>,
    /// The checks that warn, once more in the form that every answer has.
    pub warnings: Vec<Warning>,
    /// Trouble that was seen for a use which was not asked about. Notes never change `ok`.
    pub notes: Vec<Warning>,
    #[serde(skip)]
    pub(super) context: Context,
}
