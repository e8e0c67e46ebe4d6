//! Tries every point.

use super::{Score, Strategy};
use crate::{base::error::Result, tune::Trial};
use std::collections::BTreeSet;

/// Asks for all of its trials in one round.
pub(crate) struct All(Vec<Trial>);

impl All {
    pub(crate) fn new(trials: Vec<Trial>) -> Self {
        Self(trials)
    }
}

impl Strategy for All {
    fn recall(&self) -> Vec<Trial> {
        self.0.clone()
    }

    fn next_round(&mut self, scores: &[Score]) -> Result<Vec<Trial>> {
        let finished: BTreeSet<_> = scores.iter().map(|score| score.trial).collect();
        Ok(self.0.drain(..).filter(|trial| !finished.contains(trial)).collect())
    }
}
