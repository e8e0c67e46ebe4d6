//! Passes the outcomes of one round to the store and the sink, and keeps their scores.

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

pub(super) struct Round<'a, Outcome> {
    store: Option<&'a dyn Store<Outcome>>,
    budget: Budget<'a>,
    pub running: Option<Progress<'a>>,
    /// Several GPUs may finish a trial at once.
    finished: Mutex<Finished<'a, Outcome>>,
}

impl<'a, Outcome> Round<'a, Outcome> {
    pub(super) fn new(
        store: Option<&'a dyn Store<Outcome>>,
        budget: Budget<'a>,
        sink: &'a mut dyn ResultSink<Outcome>,
    ) -> Self {
        let finished = Mutex::new(Finished { sink, scores: BTreeMap::new() });
        Self { store, budget, running: None, finished }
    }

    fn finished(&self) -> MutexGuard<'_, Finished<'a, Outcome>> {
        self.finished.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn finish(&self, trial: Trial, outcome: Outcome, is_from_store: bool) -> Result<()> {
        let mut finished = self.finished();
        let score = finished.sink.score(&outcome);
        finished.scores.insert(trial, score);
        finished.sink.add(trial, outcome, is_from_store)
    }

    /// Finishes the trials that the store has, and gives the others. Those that have failed before
    /// come last, or they could use up the budget of every resumed sweep.
    pub(super) fn resume(&self, trials: &[Trial]) -> Result<Vec<Trial>> {
        let mut failed = BTreeSet::new();
        if let Some(store) = self.store
            && !trials.is_empty()
        {
            failed.extend(
                store.replay(trials, &mut |trial, outcome| self.finish(trial, outcome, true))?,
            );
        }
        let finished = self.finished();
        let missing = trials.iter().filter(|trial| !finished.scores.contains_key(trial));
        let (repeated, new): (Vec<_>, Vec<_>) = missing.partition(|trial| failed.contains(*trial));
        Ok([new, repeated].concat())
    }

    pub(super) fn into_scores(self) -> Vec<Score> {
        let scores = std::mem::take(&mut self.finished().scores);
        scores.into_iter().map(|(trial, value)| Score { trial, value }).collect()
    }
}

impl<Outcome> Recorder<Outcome> for Round<'_, Outcome> {
    fn has_time(&self) -> bool {
        self.budget.has_time()
    }

    fn record(&self, trial: Trial, outcome: Outcome) -> Result<()> {
        let stored = self.store.map_or(Ok(()), |store| store.add(trial, &outcome));
        // A full disk must not cost the outcome as well.
        self.finish(trial, outcome, false)?;
        self.running.as_ref().map_or(Ok(()), |running| running.after(Ok(())))?;
        stored
    }
}
