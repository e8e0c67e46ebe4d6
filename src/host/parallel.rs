//! Runs independent steps side by side.

use super::system::System;
use crate::{Code, base::error::Result};
use std::{
    panic::resume_unwind,
    sync::{
        Mutex, MutexGuard, OnceLock, PoisonError,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread,
    time::Duration,
};

/// Calls `step` with each index below `count`, on a thread of its own if there is one to spare, and
/// `own` on this thread. It is not generic, so that all callers share its code.
fn spread(count: usize, step: &(dyn Fn(usize) + Sync), own: &mut dyn FnMut()) {
    thread::scope(|scope| {
        let mut threads = Vec::new();
        for index in 0..count {
            threads.push(thread::Builder::new().spawn_scoped(scope, move || step(index)));
        }
        for index in (0..count).filter(|index| threads[*index].is_err()) {
            step(index);
        }
        own();
        for thread in threads.into_iter().flatten() {
            thread.join().unwrap_or_else(|panic| resume_unwind(panic));
        }
    });
}

/// Takes a lock. Nothing here is left half changed by a panic, so a poisoned one will do.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Carries one value between threads.
struct Slot<T>(Mutex<Option<T>>);

impl<T> Slot<T> {
    fn put(&self, value: T) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(value);
    }

    fn take(&self) -> T {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take().expect("each step runs once")
    }
}

/// With no thread to spare, the two steps run one after the other.
pub(crate) fn both<A: Send, B>(
    first: impl FnOnce() -> A + Send,
    second: impl FnOnce() -> B,
) -> (A, B) {
    let (first, a) = (Slot(Mutex::new(Some(first))), Slot(Mutex::new(None)));
    let (mut second, mut b) = (Some(second), None);
    spread(1, &|_| a.put(first.take()()), &mut || b = second.take().map(|step| step()));
    (a.take(), b.expect("each step runs once"))
}

/// Gives each item a thread if there is one to spare, and keeps their order. It is for a handful.
pub(crate) fn map<T: Sync, U: Send>(items: &[T], step: impl Fn(&T) -> U + Sync) -> Vec<U> {
    let results: Vec<_> = items.iter().map(|_| Slot(Mutex::new(None))).collect();
    spread(items.len(), &|index| results[index].put(step(&items[index])), &mut || {});
    results.iter().map(Slot::take).collect()
}

/// A bounded number of threads, which inside a build script also heed Cargo's jobserver.
pub(crate) struct Pool<'a> {
    system: &'a System,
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

impl<'a> Pool<'a> {
    pub(crate) fn new(system: &'a System) -> Self {
        const MOST: usize = 256;
        let cores = || thread::available_parallelism().map_or(1, usize::from);
        let env = &system.env;
        let under_cargo = env.is_set_quietly("CARGO_MAKEFLAGS") && env.is_set_quietly("OUT_DIR");
        Self {
            system,
            size: system.jobs.unwrap_or_else(cores).clamp(1, MOST),
            jobserver: if under_cargo { cargo_jobserver() } else { None },
        }
    }

    /// Runs the two side by side if a job may be added just now, and otherwise in turn.
    pub(crate) fn both<A: Send, B>(
        &self,
        first: impl FnOnce() -> A + Send,
        second: impl FnOnce() -> B,
    ) -> (A, B) {
        let token = self.jobserver.map(jobserver::Client::try_acquire);
        if self.size == 1 || matches!(token, Some(Ok(None) | Err(_))) {
            return (first(), second());
        }
        let first_then_release = move || {
            let _token = token;
            first()
        };
        both(first_then_release, second)
    }

    /// Keeps the items' order. The first error stops the items that have not begun, except that
    /// when the machine runs out of something, what is left is tried with half as many threads.
    pub(crate) fn try_map<T: Sync, U: Send>(
        &self,
        items: &[T],
        step: impl Fn(&T) -> Result<U> + Sync,
    ) -> Result<Vec<U>> {
        self.system.trouble.check()?;
        let mut results: Vec<Option<U>> = items.iter().map(|_| None).collect();
        let mut threads = self.size.min(items.len());
        loop {
            let left: Vec<usize> = (0..items.len()).filter(|at| results[*at].is_none()).collect();
            let finished = Mutex::new(Vec::new());
            self.each(threads, left.len(), &|next| {
                let result = step(&items[left[next]]);
                let goes_on = result.is_ok();
                finished.lock().unwrap_or_else(PoisonError::into_inner).push((left[next], result));
                goes_on
            });

            let mut errors = Vec::new();
            for (at, result) in finished.into_inner().unwrap_or_else(PoisonError::into_inner) {
                match result {
                    Ok(value) => results[at] = Some(value),
                    Err(error) => errors.push((at, error)),
                }
            }
            let Some((_, first)) = errors.into_iter().min_by_key(|(at, _)| *at) else {
                return Ok(results.into_iter().flatten().collect());
            };
            if threads == 1 || !matches!(first.code(), Code::OutOfResources | Code::TempDirUnusable)
            {
                return Err(first);
            }
            self.system.trouble.forget();
            threads /= 2;
        }
    }

    /// Calls `step` with each index below `count`, until it gives `false`.
    fn each(&self, threads: usize, count: usize, step: &(dyn Fn(usize) -> bool + Sync)) {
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
            for _ in 1..threads.min(count) {
                // With fewer threads the work only takes longer.
                let _ = thread::Builder::new().spawn_scoped(scope, || work(self.jobserver));
            }
            // This thread has the token that the process was started with.
            work(None);
        });
    }
}
