//! Tries every point.

use super::{Score, Strategy};
use crate::tune::Trial;

/// Asks for all of its trials in one round.
pub(crate) struct All(Vec<Trial>);

impl All {
    pub(crate) fn new(trials: Vec<Trial>) -> Self {
        Self(trials)
    }

    /// How many trials it has yet to ask for.
    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }
}

impl Strategy for All {
    fn next_round(&mut self, _: &[Score]) -> Vec<Trial> {
        std::mem::take(&mut self.0)
    }
}
