//! A clock for deadlines, which stands still while this process is suspended.

use std::time::{Duration, Instant};

/// Every wait looks at the clock far more often than this, so a longer gap was a Ctrl-Z.
const LONGEST_GAP: Duration = Duration::from_millis(100);

pub(crate) struct Stopwatch {
    last_look: Instant,
    elapsed: Duration,
}

impl Stopwatch {
    pub(crate) fn start() -> Self {
        Self { last_look: Instant::now(), elapsed: Duration::ZERO }
    }

    pub(crate) fn elapsed(&mut self) -> Duration {
        let now = Instant::now();
        self.elapsed += (now - self.last_look).min(LONGEST_GAP);
        self.last_look = now;
        self.elapsed
    }
}
