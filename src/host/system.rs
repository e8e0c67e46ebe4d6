//! What every layer needs while one question is being answered.

use super::{cache::Cache, env::Env};
use crate::{Code, Error, Warning, base::error::Result};
use std::{
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

/// Stops questions in progress from another thread. Clones share one switch.
///
/// The library installs no signal handlers, so a program that survives Ctrl-C calls this instead.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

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

/// Something that happens while a question is being answered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A command is about to run. The text can be pasted into a POSIX shell.
    Command(&'a str),
    /// The cache made a step unnecessary. The text names the step.
    Cached(&'a str),
    /// A line that tells how a long step is getting on.
    Progress(&'a str),
    /// One of many like steps is over.
    #[non_exhaustive]
    Step {
        /// What was done, such as `compiled`.
        verb: &'a str,
        /// How many are over.
        done: usize,
        /// How many there are.
        total: usize,
    },
}

pub(crate) type Listener = Arc<dyn Fn(Event<'_>) + Send + Sync>;

#[derive(Clone)]
pub(crate) struct System {
    pub env: Env,
    pub cache: Cache,
    /// The command through which probes run, such as `srun --gpus=1`.
    pub launcher: Option<String>,
    pub cancel: Cancel,
    pub listener: Option<Listener>,
    /// How many files are compiled at once; by default, one for each core.
    pub jobs: Option<usize>,
    pub run_deadline: Duration,
    pub compile_deadline: Duration,
    pub warnings: Arc<Mutex<Vec<Warning>>>,
}

impl System {
    pub(crate) fn tell(&self, event: Event<'_>) {
        if let Some(listener) = &self.listener {
            listener(event);
        }
    }

    pub(crate) fn warn(&self, warning: Warning) {
        let mut warnings = self.warnings.lock().unwrap_or_else(PoisonError::into_inner);
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }

    pub(crate) fn warn_all(&self, warnings: impl IntoIterator<Item = Warning>) {
        warnings.into_iter().for_each(|warning| self.warn(warning));
    }

    pub(crate) fn take_warnings(&self) -> Vec<Warning> {
        std::mem::take(&mut self.warnings.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

/// Counts like steps for the listener.
pub(crate) struct Progress<'a> {
    system: &'a System,
    verb: &'a str,
    done: Mutex<usize>,
    total: usize,
}

impl<'a> Progress<'a> {
    pub(crate) fn new(system: &'a System, verb: &'a str, total: usize) -> Self {
        Self { system, verb, done: Mutex::new(0), total }
    }

    pub(crate) fn after<T>(&self, step: Result<T>) -> Result<T> {
        let mut done = self.done.lock().unwrap_or_else(PoisonError::into_inner);
        *done += 1;
        if step.is_ok() {
            self.system.tell(Event::Step { verb: self.verb, done: *done, total: self.total });
        }
        step
    }
}
