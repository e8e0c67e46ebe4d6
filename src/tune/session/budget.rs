//! How long a sweep may go on starting points.

use std::{
    sync::LazyLock,
    time::{Duration, Instant},
};

#[derive(Clone, Copy)]
pub(crate) struct Budget<'a> {
    pub limit: Duration,
    /// The time since the sweep began. Tests have a clock of their own.
    pub elapsed: &'a (dyn Fn() -> Duration + Sync),
}

static ANY_START: LazyLock<Instant> = LazyLock::new(Instant::now);

impl Budget<'_> {
    /// Its clock still runs, since it also times the batches.
    pub(crate) const UNLIMITED: Self =
        Self { limit: Duration::MAX, elapsed: &|| ANY_START.elapsed() };

    pub(crate) fn left(&self) -> Duration {
        self.limit.saturating_sub((self.elapsed)())
    }

    pub(crate) fn has_time(&self) -> bool {
        !self.left().is_zero()
    }
}
