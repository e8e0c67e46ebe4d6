//! The caller's way to stop a question.

use crate::{Code, Error, base::error::Result};
use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

/// Stops questions in progress from another thread. Clones share one switch.
///
/// The library installs no signal handlers, so a program that survives Ctrl-C calls this instead.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

/// A switch that is thrown by setting the flag, which even a signal handler may do.
impl From<Arc<AtomicBool>> for Cancel {
    fn from(flag: Arc<AtomicBool>) -> Self {
        Self(flag)
    }
}

impl Cancel {
    /// A switch that has not been thrown.
    pub fn new() -> Self {
        Self::default()
    }

    /// Kills the children of every question that was given this switch, and fails those questions.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.0.load(Ordering::Relaxed) {
            return Err(Error::new(Code::Cancelled, "the caller cancelled the question"));
        }
        Ok(())
    }
}
