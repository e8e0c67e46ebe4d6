//! The loop of every sweep: ask the strategy for a round, take from the store what it has, and have
//! the back end compile and measure the rest in batches.
//!
//! Nothing compiles while a point is measured, since that would disturb its host-side timings.

mod batch;
pub(crate) mod budget;
mod round;
#[cfg(test)]
mod tests;

use super::{
    Trial,
    backend::Backend,
    store::Store,
    strategy::{Score, Strategy},
};
use crate::{
    base::error::Result,
    host::{parallel, reporter::Progress, system::System},
};
use batch::{Batch, Queues};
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
        let mut scores = Vec::new();
        loop {
            let trials = strategy.next_round(&scores);
            scores = self.run_round(&trials, sink)?;
            if trials.is_empty() || scores.len() < trials.len() {
                return Ok(());
            }
        }
    }

    /// Gives the scores of the trials that were finished.
    fn run_round(
        &self,
        trials: &[Trial],
        sink: &mut dyn ResultSink<B::Outcome>,
    ) -> Result<Vec<Score>> {
        let mut round = Round::new(self.store, self.budget, sink);
        let missing = round.resume(trials)?;
        if missing.is_empty() || !self.budget.has_time() {
            return Ok(round.into_scores());
        }
        self.store.map_or(Ok(()), Store::open)?;
        self.backend.prepare()?;

        let progress = |verb| Progress::new(&self.system.reporter, verb, missing.len());
        let compiling = progress("compiled");
        round.running = B::RUNS_POINTS.then(|| progress("ran"));
        let mut queues = Queues::new(&missing);
        while !queues.is_empty() && self.budget.has_time() {
            self.system.cancel.check()?;
            let batch = queues.compile_batch(self.system, self.backend, self.budget, &compiling)?;
            (self.check_sources)()?;
            self.measure(&batch, &round)?;
        }
        Ok(round.into_scores())
    }

    /// Each GPU gets a thread.
    fn measure(&self, batch: &Batch<B::Compiled>, round: &Round<'_, B::Outcome>) -> Result<()> {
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
