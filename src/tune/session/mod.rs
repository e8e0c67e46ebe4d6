//! The loop of every sweep: take from the store what it has, ask the strategy for a round, and have
//! the back end compile and measure that in batches.
//!
//! Nothing compiles while a point is measured, since that would disturb its host-side timings.

mod batch;
pub(crate) mod budget;
mod round;
#[cfg(test)]
mod tests;

use super::{Trial, backend::Backend, store::Store, strategy::Strategy};
use crate::{
    base::error::Result,
    host::{parallel, reporter::Progress, system::System},
};
use batch::{Batch, Pace, Queues};
use budget::Budget;
use round::Round;
use std::collections::BTreeMap;

/// Takes each outcome as it comes. An error ends the sweep.
pub(crate) trait ResultSink<Outcome>: Send {
    fn add(&mut self, trial: Trial, outcome: Outcome, is_from_store: bool) -> Result<()>;

    /// What the strategy learns of an outcome. Lower is better.
    fn score(&self, _outcome: &Outcome) -> Option<f64> {
        None
    }

    /// Whether it has enough to name a best point. Until then, the first batch outlasts the budget.
    fn has_best(&self) -> bool {
        true
    }
}

/// Keeps every outcome.
impl<Outcome: Send> ResultSink<Outcome> for BTreeMap<Trial, Outcome> {
    fn add(&mut self, trial: Trial, outcome: Outcome, _: bool) -> Result<()> {
        self.insert(trial, outcome);
        Ok(())
    }
}

pub(crate) struct Session<'a, B: Backend> {
    pub system: &'a System,
    pub backend: &'a B,
    pub store: Option<&'a dyn Store<B::Outcome>>,
    pub budget: Budget<'a>,
    /// Fails if the batch that was just compiled may be of another text than the rest.
    pub check_sources: &'a dyn Fn() -> Result<()>,
}

impl<'a, B: Backend> Session<'a, B> {
    /// With no store, budget or check.
    pub(crate) fn new(system: &'a System, backend: &'a B) -> Self {
        Self { system, backend, store: None, budget: Budget::UNLIMITED, check_sources: &|| Ok(()) }
    }

    /// Runs until the strategy is done, the budget is spent, or an error or the caller stops it.
    /// In each case `sink` has all that was finished.
    pub(crate) fn run(
        &self,
        strategy: &mut dyn Strategy,
        sink: &mut dyn ResultSink<B::Outcome>,
    ) -> Result<()> {
        let ending = self.run_rounds(strategy, sink);
        self.system.warn_all(self.backend.warnings());
        ending
    }

    fn run_rounds(
        &self,
        strategy: &mut dyn Strategy,
        sink: &mut dyn ResultSink<B::Outcome>,
    ) -> Result<()> {
        let mut round = Round::new(self.store, self.budget, sink);
        let failed_before = round.resume(&strategy.recall())?;
        let mut scores = round.take_scores();
        while round.may_begin() {
            let mut trials = strategy.next_round(&scores)?;
            // Those could otherwise use up the budget of every resumed sweep.
            trials.sort_by_key(|trial| failed_before.contains(trial));
            if trials.is_empty() {
                break;
            }
            self.run_round(&trials, &mut round)?;
            scores = round.take_scores();
        }
        Ok(())
    }

    fn run_round(&self, trials: &[Trial], round: &mut Round<'a, '_, B::Outcome>) -> Result<()> {
        self.store.map_or(Ok(()), Store::open)?;
        self.backend.prepare()?;

        let system = self.system;
        let progress = |verb| Progress::new(&system.reporter, verb, trials.len());
        let compiling = progress("compiled");
        round.running = B::RUNS_POINTS.then(|| progress("ran"));
        let mut queues = Queues::new(trials);
        while !queues.is_empty() && round.may_begin() {
            system.cancel.check()?;
            let pace = Pace { budget: self.budget, compiled: round.compiled };
            let batch = queues.compile_batch(system, self.backend, pace, &compiling)?;
            (self.check_sources)()?;
            self.measure(&batch, round)?;
            round.compiled += batch.values().map(Vec::len).sum::<usize>();
        }
        Ok(())
    }

    /// Each GPU gets a thread.
    fn measure(&self, batch: &Batch<B::Compiled>, round: &Round<'_, '_, B::Outcome>) -> Result<()> {
        let backend = self.backend;
        if !B::RUNS_POINTS {
            return batch
                .iter()
                .try_for_each(|(slot, points)| backend.measure(*slot, points, round));
        }
        let slots: Vec<_> = batch.iter().collect();
        parallel::map(&slots, |(slot, points)| backend.measure(**slot, points, round))
            .into_iter()
            .collect()
    }
}
