//! Passes the outcomes of each round to the store and the sink, and keeps their scores.

use super::{ResultSink, budget::Budget};
use crate::{
    base::error::Result,
    host::reporter::Progress,
    tune::{Trial, backend::Recorder, store::Store, strategy::Score},
};
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Mutex, MutexGuard, PoisonError},
};

struct Finished<'a, Outcome> {
    sink: &'a mut dyn ResultSink<Outcome>,
    scores: BTreeMap<Trial, Option<f64>>,
}

pub(super) struct Round<'a, 'b, Outcome> {
    store: Option<&'a dyn Store<Outcome>>,
    budget: Budget<'a>,
    pub running: Option<Progress<'a>>,
    /// How many points the batches before this one had, in all rounds.
    pub compiled: usize,
    /// Several GPUs may finish a trial at once.
    finished: Mutex<Finished<'b, Outcome>>,
}

impl<'a, 'b, Outcome> Round<'a, 'b, Outcome> {
    pub(super) fn new(
        store: Option<&'a dyn Store<Outcome>>,
        budget: Budget<'a>,
        sink: &'b mut dyn ResultSink<Outcome>,
    ) -> Self {
        let finished = Mutex::new(Finished { sink, scores: BTreeMap::new() });
        Self { store, budget, running: None, compiled: 0, finished }
    }

    fn finished(&self) -> MutexGuard<'_, Finished<'b, Outcome>> {
        self.finished.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn finish(&self, trial: Trial, outcome: Outcome, is_from_store: bool) -> Result<()> {
        let mut finished = self.finished();
        let score = finished.sink.score(&outcome);
        finished.scores.insert(trial, score);
        finished.sink.add(trial, outcome, is_from_store)
    }

    /// Finishes the trials that the store has. Gives those of the others that have failed before.
    pub(super) fn resume(&self, trials: &[Trial]) -> Result<BTreeSet<Trial>> {
        let Some(store) = self.store else { return Ok(BTreeSet::new()) };
        let failed = store.replay(trials, &mut |trial, outcome| self.finish(trial, outcome, true));
        Ok(failed?.into_iter().collect())
    }

    /// Those since the last call.
    pub(super) fn take_scores(&self) -> Vec<Score> {
        let scores = std::mem::take(&mut self.finished().scores);
        scores.into_iter().map(|(trial, value)| Score { trial, value }).collect()
    }

    pub(super) fn may_begin(&self) -> bool {
        let is_first_batch = self.compiled == 0 && !self.budget.limit.is_zero();
        self.budget.has_time() || (is_first_batch && !self.finished().sink.has_best())
    }
}

impl<Outcome> Recorder<Outcome> for Round<'_, '_, Outcome> {
    fn has_time(&self) -> bool {
        self.may_begin()
    }

    fn record(&self, trial: Trial, outcome: Outcome) -> Result<()> {
        let stored = self.store.map_or(Ok(()), |store| store.add(trial, &outcome));
        // A full disk must not cost the outcome as well.
        self.finish(trial, outcome, false)?;
        self.running.as_ref().map_or(Ok(()), |running| running.after(Ok(())))?;
        stored
    }
}
