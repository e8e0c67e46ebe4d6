//! What every layer needs while one question is being answered.

use super::{cache::Cache, env::Env, reporter::Reporter};
use crate::{Cancel, Code, Error, Event, Warning, base::error::Result};
use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

#[derive(Clone)]
pub(crate) struct System {
    pub env: Env,
    pub cache: Cache,
    pub reporter: Reporter,
    pub cancel: Cancel,
    pub trouble: Trouble,
    pub cutoff: Cutoff,
    /// The command through which probes run, such as `srun --gpus=1`.
    pub launcher: Option<String>,
    /// How many files are compiled at once; by default, one for each core.
    pub jobs: Option<usize>,
    /// Patterns for the built files that are read, and for those that are not.
    pub only: Vec<String>,
    pub exclude: Vec<String>,
    pub run_deadline: Duration,
    pub compile_deadline: Duration,
}

// The environment may hold secrets.
impl std::fmt::Debug for System {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("System").finish_non_exhaustive()
    }
}

impl System {
    pub(crate) fn tell(&self, event: Event<'_>) {
        self.reporter.tell(event);
    }

    pub(crate) fn warn(&self, warning: Warning) {
        self.reporter.warn(warning);
    }

    pub(crate) fn warn_all(&self, warnings: impl IntoIterator<Item = Warning>) {
        for warning in warnings {
            self.warn(warning);
        }
    }

    pub(crate) fn take_warnings(&self) -> Vec<Warning> {
        self.reporter.take_warnings()
    }
}

/// The first fault of this machine's own, such as running out of processes. Clones share it.
///
/// Many steps work around a failure, by trying the next toolkit or leaving a field null. After
/// such a fault their conclusions are unfounded, so it replaces the question's answer.
#[derive(Clone, Default)]
pub(crate) struct Trouble(Arc<Mutex<Option<Error>>>);

impl Trouble {
    fn first(&self) -> MutexGuard<'_, Option<Error>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Records `error`, and hands it back.
    pub(crate) fn note(&self, error: Error) -> Error {
        self.first().get_or_insert_with(|| error.clone());
        error
    }

    /// For a caller that does the failed steps again.
    pub(crate) fn forget(&self) {
        *self.first() = None;
    }

    pub(crate) fn check(&self) -> Result<()> {
        self.first().clone().map_or(Ok(()), Err)
    }
}

/// When compilers are stopped because a budget is spent, if ever. Clones share it.
#[derive(Clone, Default)]
pub(crate) struct Cutoff(Arc<Mutex<Option<Instant>>>);

impl Cutoff {
    fn moment(&self) -> MutexGuard<'_, Option<Instant>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Does `work`, whose compilers have `time` from now.
    pub(crate) fn within<T>(&self, time: Duration, work: impl FnOnce() -> T) -> T {
        *self.moment() = Instant::now().checked_add(time);
        let result = work();
        *self.moment() = None;
        result
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.moment().is_some_and(|moment| Instant::now() >= moment) {
            return Err(Error::new(Code::Cancelled, "the budget is spent"));
        }
        Ok(())
    }
}
