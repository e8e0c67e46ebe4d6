//! How points are compiled and measured.
//!
//! | Back end | For | A point is |
//! |---|---|---|
//! | `programs` | `run` | A program of its own |
//! | `variants` | `run --kernel` | A cubin, which one program loads after the others |
//! | `harness` | `tune` | A cubin, which cuprobe's own program checks and times |
//! | `compile_only` | `kernel` | Only compiled |
//! | `fake` | Tests | A number, with a clock that moves when it is told to |
//!
//! To add one, implement [`Backend`] in a file of this folder, and choose it in `tune/commands`.
//! With [`TrialOutcome`] as its outcome, it gets the log, the ranking and the tuned file. For the
//! log it must implement [`Backend::inputs`], and differ from the others in its `Setup`.
//!
//! `runner` is no back end: it builds and runs one program, for `programs` and `variants`.

pub(crate) mod compile_only;
#[cfg(test)]
pub(crate) mod fake;
#[cfg(feature = "full")]
pub(crate) mod harness;
pub(crate) mod programs;
pub(crate) mod runner;
#[cfg(feature = "full")]
pub(crate) mod variants;

use super::Trial;
use crate::{Run, Warning, base::error::Result, compile::tracker::JobInputs};
use serde_json::{Map, Value};
use std::sync::Arc;

/// What a session needs in order to try points. An `Err` ends the sweep, so it is for faults that
/// every point would meet, such as a broken toolkit. A point's own failure is its outcome.
pub(crate) trait Backend: Sync {
    /// What a point's compile leaves for `measure`.
    type Compiled: Send + Sync;
    /// What became of a trial.
    type Outcome: Send;

    /// The most points that one compile should take.
    const MOST_IN_COMPILE: usize = 1;
    /// Whether `measure` runs anything. If not, there is no reason to pause the compiles.
    const RUNS_POINTS: bool = true;

    /// Compiled points wait in memory for their turn, so a batch has at most this many.
    fn batch_size(&self, threads: usize) -> usize;

    /// Called before a round's first compile, unless the store has all of that round.
    fn prepare(&self) -> Result<()> {
        Ok(())
    }

    /// Splits `points` into groups whose members may share a compile.
    fn group(&self, _slot: usize, points: Vec<usize>) -> Result<Vec<Vec<usize>>> {
        Ok(vec![points])
    }

    /// Compiles points of one group, and gives one result for each. Several threads call it at once.
    fn compile(&self, slot: usize, points: &[usize]) -> Result<Vec<Self::Compiled>>;

    /// Measures the points in turn while `recorder` has time, and records each as it finishes.
    /// Slots are measured side by side, and nothing is compiled meanwhile.
    fn measure(
        &self,
        slot: usize,
        batch: &[(usize, Self::Compiled)],
        recorder: &dyn Recorder<Self::Outcome>,
    ) -> Result<()>;

    /// What the compiles of a trial read, or would read now, with the swept source's last. By
    /// this a log tells whether an outcome still holds.
    fn inputs(&self, _trial: Trial) -> Result<Vec<Arc<JobInputs>>> {
        Ok(Vec::new())
    }

    /// What the caller should know once the sweep has ended.
    fn warnings(&self) -> Vec<Warning> {
        Vec::new()
    }
}

/// The session, as a back end sees it.
pub(crate) trait Recorder<Outcome>: Sync {
    /// Whether another point may be started.
    fn has_time(&self) -> bool;

    fn record(&self, trial: Trial, outcome: Outcome) -> Result<()>;
}

/// A kernel's figures by name, such as `registers`.
pub(crate) type Figures = Map<String, Value>;

/// What became of a trial, for the back ends that run points.
pub(crate) enum TrialOutcome {
    Ran(Box<Measured>),
    /// `--where` ruled it out by the figures of its kernels.
    RuledOut(Vec<Figures>),
}

/// A run that is over, whether or not it failed.
pub(crate) struct Measured {
    pub run: Run,
    /// Whether the point itself decided how it ended, and not a stopped compiler, a launcher or a
    /// signal. Only then is it logged.
    pub is_final: bool,
    /// For a variant, the figures by which `--where` let it run. They are of no real launch.
    pub admitted_by: Option<Figures>,
}

impl Measured {
    pub(crate) fn new(run: Run, is_final: bool) -> Self {
        Self { run, is_final, admitted_by: None }
    }
}

impl From<Measured> for TrialOutcome {
    fn from(measured: Measured) -> Self {
        Self::Ran(Box::new(measured))
    }
}

impl TrialOutcome {
    pub(crate) fn run(&self) -> Option<&Run> {
        match self {
            Self::Ran(measured) => Some(&measured.run),
            Self::RuledOut(_) => None,
        }
    }

    pub(crate) fn into_run(self) -> Option<Run> {
        match self {
            Self::Ran(measured) => Some(measured.run),
            Self::RuledOut(_) => None,
        }
    }
}
