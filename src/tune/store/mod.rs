//! What outlasts a sweep: the `log` of its trials, and the `tuned` file with its best points.
//!
//! `docs/formats.md` has both formats. Builds read tuned files through `plan/tuned`.

#[cfg(feature = "full")]
pub(crate) mod log;
#[cfg(feature = "full")]
pub(crate) mod tuned;

use super::Trial;
use crate::base::error::Result;

/// Keeps outcomes, so that a later sweep does not repeat their trials.
pub(crate) trait Store<Outcome>: Sync {
    /// Calls `on_outcome` once for each of `trials` that need not be tried again. Gives those
    /// of the others that have failed before, for a cause that may have passed.
    fn replay(
        &self,
        trials: &[Trial],
        on_outcome: &mut dyn FnMut(Trial, Outcome) -> Result<()>,
    ) -> Result<Vec<Trial>>;

    /// Gets ready for `add`. It is called before any compile, so that a fault costs no work.
    fn open(&self) -> Result<()>;

    fn add(&self, trial: Trial, outcome: &Outcome) -> Result<()>;
}
