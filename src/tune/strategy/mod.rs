//! Which points to try next. A strategy does no I/O, and sees only the scores that it asked for.
//!
//! To add one, implement [`Strategy`] in a file of this folder, and choose it in `tune/commands`.
//! A trial's `point` is only a number. A `Lattice` says which points are near each other.

pub(crate) mod all;
#[cfg(feature = "full")]
pub(crate) mod search;

use super::Trial;
use crate::base::error::Result;

/// How well a trial did.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Score {
    pub trial: Trial,
    /// Lower is better. `None` if the trial failed or was ruled out, or if nothing is to be ranked.
    pub value: Option<f64>,
}

pub(crate) trait Strategy {
    /// The trials to look for in the store, before the first round.
    fn recall(&self) -> Vec<Trial>;

    /// The trials of the next round, all new ones; none ends the sweep. `scores` has one entry for
    /// each trial of the round before or, at first, for each that the store had.
    ///
    /// A round's trials compile side by side, so larger rounds make better use of the cores.
    fn next_round(&mut self, scores: &[Score]) -> Result<Vec<Trial>>;
}
