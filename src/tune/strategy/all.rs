//! Tries every point.

use super::{Score, Strategy};
use crate::tune::Trial;

/// Asks for all of its trials in one round.
pub(crate) struct All(Vec<Trial>);

impl All {
    pub(crate) fn new(trials: Vec<Trial>) -> Self {
        Self(trials)
    }

    /// The trials that it has yet to ask for.
    pub(crate) fn trials(&self) -> &[Trial] {
        &self.0
    }
}

impl Strategy for All {
    fn next_round(&mut self, _: &[Score]) -> Vec<Trial> {
        std::mem::take(&mut self.0)
    }
}
