//! Which points to try next. A strategy does no I/O, and sees only the scores that it asked for.
//!
//! To add one, implement [`Strategy`] in a file of this folder, and choose it in `tune/commands`.
//! A trial's `point` numbers the points that `--where` kept, so near numbers need not be near points.
//! A search gets each one's values from `Space::point`.

pub(crate) mod all;
#[cfg(feature = "full")]
pub(crate) mod shard;

use super::Trial;

/// How well a trial did.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Score {
    pub trial: Trial,
    /// Lower is better. `None` if the trial failed or was ruled out, or if nothing is to be ranked.
    pub value: Option<f64>,
}

pub(crate) trait Strategy {
    /// The trials of the next round, all new ones; none ends the sweep. `scores` has one entry for
    /// each trial of the round before, in the order of the trials' numbers.
    ///
    /// A round's trials compile side by side, so larger rounds make better use of the cores.
    fn next_round(&mut self, scores: &[Score]) -> Vec<Trial>;
}
