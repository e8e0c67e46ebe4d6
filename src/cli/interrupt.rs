//! Lets a sweep print its finished runs before a signal ends it.

use cuprobe::{Cancel, Cuprobe};
use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicUsize},
};

#[derive(Default)]
#[cfg_attr(not(unix), expect(dead_code, reason = "only Unix's signals are caught"))]
pub(super) struct Interrupt {
    is_cancelled: Arc<AtomicBool>,
    signal: Arc<AtomicUsize>,
    is_armed: bool,
}

impl Interrupt {
    /// Lets a signal cancel the questions of `cuprobe`.
    pub(super) fn attach(&self, cuprobe: Cuprobe) -> Cuprobe {
        // PID 1 has its handlers already.
        if std::process::id() == 1 {
            return cuprobe;
        }
        cuprobe.cancel_with(&Cancel::from(Arc::clone(&self.is_cancelled)))
    }

    /// From now on, a signal cancels the sweep. Until there is a run to lose, it just ends the process.
    pub(super) fn arm(&mut self) {
        #[cfg(unix)]
        if !std::mem::replace(&mut self.is_armed, true) {
            super::signals::catch(&self.is_cancelled, &self.signal);
        }
    }

    /// Ends the process by the signal that came, if one did, so that a shell's loop stops too.
    pub(super) fn pass_on(&self) {
        #[cfg(unix)]
        super::signals::pass_on(&self.signal);
    }
}
