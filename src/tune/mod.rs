//! The engine of every sweep. A point goes one way through it:
//!
//! 1. The `space` has the points that meet the constraints, and numbers them.
//! 2. A `strategy` chooses which of them to try next.
//! 3. The `session` has them compiled and measured in batches, within a budget.
//! 4. A `backend` does that work.
//! 5. The `store` keeps the outcomes, so that a later sweep need not repeat them.
//!
//! `best` ranks the runs. `commands` puts the parts together for `run`, `kernel` and `tune`, and
//! is the only place that names a particular strategy or back end. `dispatch` ships the winners.

pub(crate) mod backend;
mod best;
pub(crate) mod commands;
pub(crate) mod dispatch;
mod fingerprint;
#[cfg(feature = "full")]
mod lines;
#[cfg(feature = "full")]
pub(crate) mod peak;
pub(crate) mod result;
mod session;
mod space;
#[cfg(feature = "full")]
pub(crate) mod spec;
mod store;
pub(crate) mod strategy;

/// One point in one slot. A slot is where points are tried: a GPU for `run`, and a source's target
/// for `kernel`. Both are numbers, whose meaning only the space and the back end know.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Trial {
    pub slot: usize,
    pub point: usize,
}

impl Trial {
    /// Where its run stands in the answer, which is sorted by point and then by slot.
    fn position(self, slots: usize) -> usize {
        self.point * slots + self.slot
    }
}
