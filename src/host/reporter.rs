//! Tells the caller what happens while a question is being answered, and gathers its warnings.

use crate::{Warning, base::error::Result};
use std::sync::{
    Arc, Mutex, PoisonError,
    atomic::{AtomicBool, Ordering::Relaxed},
};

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
    /// What is being worked on now, for a status line. It replaces the last one.
    Activity(&'a str),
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

/// Clones share one list of warnings.
#[derive(Clone)]
pub(crate) struct Reporter {
    listener: Option<Listener>,
    warnings: Arc<Mutex<Vec<Warning>>>,
    has_used_cached_result: Arc<AtomicBool>,
}

impl Reporter {
    pub(crate) fn new(listener: Option<Listener>) -> Self {
        Self { listener, warnings: Arc::default(), has_used_cached_result: Arc::default() }
    }

    /// A reporter with the same listener, whose warnings are kept apart from this one's.
    pub(crate) fn apart(&self) -> Self {
        Self::new(self.listener.clone())
    }

    pub(crate) fn tell(&self, event: Event<'_>) {
        if let Some(listener) = &self.listener {
            listener(event);
        }
    }

    /// Notes that a probe's earlier reply takes the place of running it.
    pub(crate) fn note_cached_result(&self) {
        self.has_used_cached_result.store(true, Relaxed);
        self.tell(Event::Cached("running the probe"));
    }

    pub(crate) fn has_used_cached_result(&self) -> bool {
        self.has_used_cached_result.load(Relaxed)
    }

    pub(crate) fn warn(&self, warning: Warning) {
        let mut warnings = self.warnings.lock().unwrap_or_else(PoisonError::into_inner);
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }

    pub(crate) fn take_warnings(&self) -> Vec<Warning> {
        std::mem::take(&mut self.warnings.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

/// Counts like steps for the listener.
pub(crate) struct Progress<'a> {
    reporter: &'a Reporter,
    verb: &'a str,
    done: Mutex<usize>,
    total: usize,
}

impl<'a> Progress<'a> {
    pub(crate) fn new(reporter: &'a Reporter, verb: &'a str, total: usize) -> Self {
        Self { reporter, verb, done: Mutex::new(0), total }
    }

    /// Counts `step` unless it is an error, and hands it back.
    pub(crate) fn after<T>(&self, step: Result<T>) -> Result<T> {
        if step.is_ok() {
            let mut done = self.done.lock().unwrap_or_else(PoisonError::into_inner);
            *done += 1;
            self.reporter.tell(Event::Step { verb: self.verb, done: *done, total: self.total });
        }
        step
    }
}
