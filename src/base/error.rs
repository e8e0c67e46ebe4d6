//! The one error type, and warnings.

use super::json::{from_object, to_object};
use crate::{Api, Code, CudaFailure};
use serde_core::{Deserialize, Deserializer, Serialize, Serializer, ser::SerializeStruct};
use std::fmt;

/// The fix for a fault of unknown cause.
pub(crate) const ASK_THE_DOCTOR: &str = "run `cuprobe doctor` to check each part";

/// Why a question has no answer: a [`Code`] to match on, the cause, and a fix.
///
/// `Debug` prints what `Display` does, because build scripts unwrap.
#[derive(Clone)]
pub struct Error(Box<Inner>);

#[derive(Clone)]
struct Inner {
    code: Code,
    message: String,
    fix: Option<String>,
    evidence: Option<String>,
    cuda: Option<CudaFailure>,
    exit_code: u8,
    warnings: Vec<Warning>,
}

impl Error {
    /// An error with no fix yet, for front ends that report their own faults in cuprobe's voice.
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self(Box::new(Inner {
            code,
            message: message.into(),
            fix: None,
            evidence: None,
            cuda: None,
            exit_code: code.exit_code(),
            warnings: Vec::new(),
        }))
    }

    /// Sets the fix.
    #[must_use]
    pub fn with_fix(mut self, fix: impl Into<String>) -> Self {
        self.0.fix = Some(fix.into());
        self
    }

    /// Adds to the evidence, on a new line.
    pub(crate) fn with_evidence(mut self, evidence: impl Into<String>) -> Self {
        let evidence = evidence.into();
        if evidence.is_empty() {
            return self;
        }
        self.0.evidence = Some(match self.0.evidence.take() {
            Some(earlier) => format!("{earlier}\n{evidence}"),
            None => evidence,
        });
        self
    }

    /// Says which variable or file the message is about.
    pub(crate) fn about(mut self, subject: &str) -> Self {
        self.0.message = format!("{subject}: {}", self.0.message);
        self
    }

    /// The same error, with `change` made to its message, its fix and its evidence.
    pub(crate) fn map_text(mut self, change: &dyn Fn(&str) -> String) -> Self {
        let Inner { message, fix, evidence, .. } = &mut *self.0;
        for text in [Some(message), fix.as_mut(), evidence.as_mut()].into_iter().flatten() {
            *text = change(text);
        }
        self
    }

    pub(crate) fn with_cuda(mut self, failure: CudaFailure) -> Self {
        self.0.cuda = Some(failure);
        self
    }

    pub(crate) fn with_exit_code(mut self, exit_code: u8) -> Self {
        self.0.exit_code = exit_code;
        self
    }

    pub(crate) fn with_warnings(mut self, warnings: Vec<Warning>) -> Self {
        self.0.warnings = warnings;
        self
    }

    /// The kind of fault.
    pub fn code(&self) -> Code {
        self.0.code
    }

    /// The cause, in a sentence. Its wording may change between releases.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// What to do about it.
    pub fn fix(&self) -> Option<&str> {
        self.0.fix.as_deref()
    }

    /// What was observed: a command and its output, or the places that were searched.
    pub fn evidence(&self) -> Option<&str> {
        self.0.evidence.as_deref()
    }

    /// The CUDA call that failed, if one did.
    pub fn cuda(&self) -> Option<&CudaFailure> {
        self.0.cuda.as_ref()
    }

    /// The warnings gathered before the failure.
    pub fn warnings(&self) -> &[Warning] {
        &self.0.warnings
    }

    /// The status with which the `cuprobe` command exits on this error.
    pub fn exit_code(&self) -> u8 {
        self.0.exit_code
    }

    /// Whether there is simply no GPU to ask, as opposed to one that is there and fails.
    pub(crate) fn is_absence(&self) -> bool {
        use Code::{DevicesHidden, GpuDisabled, NoDevice, NoDriver, NotPrebuilt, StubDriver};
        matches!(
            self.code(),
            NoDriver | StubDriver | NoDevice | DevicesHidden | GpuDisabled | NotPrebuilt
        )
    }

    /// This error as a warning, with what it means for the answer.
    pub(crate) fn to_warning(&self, consequence: &str) -> Warning {
        let message = format!("{}; {consequence}", self.message());
        Warning { code: self.code(), message, fix: self.0.fix.clone() }
    }
}

/// Writes an indented `label: text` line, with any further lines aligned under the text.
fn labelled(f: &mut fmt::Formatter<'_>, label: &str, text: Option<&str>) -> fmt::Result {
    let Some(text) = text else { return Ok(()) };
    write!(f, "\n  {label:<8}{}", text.replace('\n', "\n          "))
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "error[{}]: {}", self.code(), self.message())?;
        labelled(f, "seen:", self.evidence())?;
        labelled(f, "fix:", self.fix())
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

/// Something that the caller should know about an answer that still holds.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Warning {
    /// The kind of fault.
    pub code: Code,
    /// The cause, in a sentence.
    pub message: String,
    /// What to do about it.
    pub fix: Option<String>,
}

to_object!(Warning { code, message, fix });

impl Warning {
    pub(crate) fn new(code: Code, message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { code, message: message.into(), fix: Some(fix.into()) }
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "warning[{}]: {}", self.code, self.message)?;
        labelled(f, "fix:", self.fix.as_deref())
    }
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Serialize for Error {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let Inner { code, message, fix, evidence, cuda, .. } = &*self.0;
        let count = 3 + usize::from(evidence.is_some()) + usize::from(cuda.is_some());
        let mut object = to.serialize_struct("Error", count)?;
        object.serialize_field("code", code)?;
        object.serialize_field("message", message)?;
        object.serialize_field("fix", fix)?;
        if evidence.is_some() {
            object.serialize_field("evidence", evidence)?;
        }
        if cuda.is_some() {
            object.serialize_field("cuda", cuda)?;
        }
        object.end()
    }
}

/// An error as a log holds it.
struct StoredError {
    code: String,
    message: String,
    fix: Option<String>,
    evidence: Option<String>,
    cuda: Option<StoredCall>,
}

struct StoredCall {
    api: Api,
    call: String,
    number: i32,
}

from_object!(StoredError, or_none { code, message, fix, evidence, cuda });
from_object!(StoredCall, or_none { api, call, number });

impl<'de> Deserialize<'de> for Error {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let StoredError { code, message, fix, evidence, cuda } = StoredError::deserialize(from)?;
        // A later release may have written a code that this one lacks.
        let known = Code::ALL.iter().find(|known| known.as_str() == code);
        let mut error = Self::new(known.copied().unwrap_or(Code::ProbeFailed), message);
        error.0.fix = fix;
        error.0.evidence = evidence;
        error.0.cuda = cuda.map(|one| CudaFailure::new(one.api, &one.call, one.number));
        Ok(error)
    }
}
