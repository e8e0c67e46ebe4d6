//! Runs independent steps side by side.

use super::system::System;
use crate::base::error::Result;
use std::{
    panic::resume_unwind,
    sync::{
        Mutex, OnceLock, PoisonError,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread,
    time::Duration,
};

pub(crate) fn both<A: Send, B>(
    first: impl FnOnce() -> A + Send,
    second: impl FnOnce() -> B,
) -> (A, B) {
    thread::scope(|scope| {
        let first = scope.spawn(first);
        let second = second();
        (first.join().unwrap_or_else(|panic| resume_unwind(panic)), second)
    })
}

/// Gives each item a thread, and keeps their order. It is for a handful of items.
pub(crate) fn map<T: Send, U: Send>(
    items: impl IntoIterator<Item = T>,
    step: impl Fn(T) -> U + Sync,
) -> Vec<U> {
    thread::scope(|scope| {
        let step = &step;
        let threads: Vec<_> =
            items.into_iter().map(|item| scope.spawn(move || step(item))).collect();
        let results = threads.into_iter().map(|thread| thread.join());
        results.map(|result| result.unwrap_or_else(|panic| resume_unwind(panic))).collect()
    })
}

/// A bounded number of threads, which inside a build script also heed Cargo's jobserver.
pub(crate) struct Pool {
    pub size: usize,
    jobserver: Option<&'static jobserver::Client>,
}

fn cargo_jobserver() -> Option<&'static jobserver::Client> {
    static CLIENT: OnceLock<Option<jobserver::Client>> = OnceLock::new();
    #[allow(unsafe_code)]
    // SAFETY: Cargo keeps the descriptors that it names open for the life of a build script, and
    // `true` has them checked to be pipes.
    CLIENT.get_or_init(|| unsafe { jobserver::Client::from_env_ext(true) }.client.ok()).as_ref()
}

impl Pool {
    pub(crate) fn new(system: &System) -> Self {
        let System { env, jobs, .. } = system;
        const MOST: usize = 256;
        let cores = || thread::available_parallelism().map_or(1, usize::from);
        let under_cargo = env.is_set_quietly("CARGO_MAKEFLAGS") && env.is_set_quietly("OUT_DIR");
        Self {
            size: jobs.unwrap_or_else(cores).clamp(1, MOST),
            jobserver: under_cargo.then(cargo_jobserver).flatten(),
        }
    }

    /// Keeps the items' order. The first error stops the items that have not begun.
    pub(crate) fn try_map<T: Sync, U: Send>(
        &self,
        items: &[T],
        step: impl Fn(&T) -> Result<U> + Sync,
    ) -> Result<Vec<U>> {
        let results = Mutex::new(items.iter().map(|_| None).collect::<Vec<_>>());
        self.each(items.len(), &|index| {
            let result = step(&items[index]);
            let goes_on = result.is_ok();
            results.lock().unwrap_or_else(PoisonError::into_inner)[index] = Some(result);
            goes_on
        });
        results.into_inner().unwrap_or_else(PoisonError::into_inner).into_iter().flatten().collect()
    }

    fn each(&self, count: usize, step: &(dyn Fn(usize) -> bool + Sync)) {
        let next = AtomicUsize::new(0);
        let work = |jobserver: Option<&jobserver::Client>| {
            while next.load(Relaxed) < count {
                // Blocking for a token could outlast the work, and only a signal would end that.
                let _token = match jobserver.map(jobserver::Client::try_acquire) {
                    Some(Ok(None)) => {
                        thread::sleep(Duration::from_millis(10));
                        continue;
                    }
                    Some(Err(_)) => return,
                    token => token,
                };
                let index = next.fetch_add(1, Relaxed);
                if index < count && !step(index) {
                    next.store(count, Relaxed);
                }
            }
        };
        thread::scope(|scope| {
            for _ in 1..self.size.min(count) {
                // With fewer threads the work only takes longer.
                let _ = thread::Builder::new().spawn_scoped(scope, || work(self.jobserver));
            }
            // This thread has the token that the process was started with.
            work(None);
        });
    }
}
