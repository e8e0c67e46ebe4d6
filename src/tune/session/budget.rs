//! How long a sweep may go on.

use std::{
    sync::LazyLock,
    time::{Duration, Instant},
};

#[derive(Clone, Copy)]
pub(crate) struct Budget<'a> {
    /// With none at all, the store is only read.
    pub limit: Duration,
    /// The time since the sweep began. Tests have a clock of their own.
    pub elapsed: &'a (dyn Fn() -> Duration + Sync),
    /// What is kept for the work that follows the sweep.
    pub reserve: &'a (dyn Fn() -> Duration + Sync),
}

static ANY_START: LazyLock<Instant> = LazyLock::new(Instant::now);

impl Budget<'_> {
    /// Its clock still runs, since it also times the batches.
    pub(crate) const UNLIMITED: Self = Self {
        limit: Duration::MAX,
        elapsed: &|| ANY_START.elapsed(),
        reserve: &|| Duration::ZERO,
    };

    pub(crate) fn is_limited(&self) -> bool {
        self.limit != Duration::MAX
    }

    pub(crate) fn left(&self) -> Duration {
        self.limit.saturating_sub((self.elapsed)() + (self.reserve)())
    }

    pub(crate) fn has_time(&self) -> bool {
        !self.left().is_zero()
    }
}
