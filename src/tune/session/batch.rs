//! Takes the next batch of points from each slot's queue, and compiles it on all cores.

use super::budget::Budget;
use crate::{
    Code,
    base::error::Result,
    host::{parallel::Pool, reporter::Progress, system::System},
    tune::{Trial, backend::Backend},
};
use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

/// What is compiled after this long is run, so that rows appear and an interrupt loses little.
const LONGEST_COMPILING: Duration = Duration::from_secs(30);

/// For each slot, its points with what their compiles gave.
pub(super) type Batch<Compiled> = BTreeMap<usize, Vec<(usize, Compiled)>>;

/// How large a batch may be, and how long it may compile.
#[derive(Clone, Copy)]
pub(super) struct Pace<'a> {
    pub budget: Budget<'a>,
    /// How many points earlier batches had.
    pub compiled: usize,
}

impl Pace<'_> {
    /// Nobody knows how long a compile takes, so on a budget the batches start small and double.
    fn most_points(&self, threads: usize) -> usize {
        if self.budget.is_limited() { self.compiled.max(threads).max(2) } else { usize::MAX }
    }

    /// Compiles that outlast the budget are stopped, unless nothing would then have been run.
    fn most_time(&self) -> Duration {
        if self.compiled == 0 { Duration::MAX } else { self.budget.left() }
    }
}

/// Points of one slot that share a compile.
struct Group {
    slot: usize,
    points: Vec<usize>,
    /// How many groups of that slot come before it in the batch.
    turn: usize,
}

/// Splits each slot's groups into enough pieces for `threads`, each of at most `most` points.
fn split_groups(whole: Vec<(usize, Vec<Vec<usize>>)>, threads: usize, most: usize) -> Vec<Group> {
    let pieces = threads.div_ceil(whole.iter().map(|(_, groups)| groups.len()).sum());
    let mut groups = Vec::new();
    for (slot, own) in whole {
        // Pieces of one size, and as many for each thread, end at the same time.
        let size = |points: &[usize]| {
            points.len().div_ceil(points.len().div_ceil(most).next_multiple_of(pieces))
        };
        let cut = own.iter().flat_map(|points| points.chunks(size(points))).enumerate();
        groups.extend(cut.map(|(turn, points)| Group { slot, points: points.to_vec(), turn }));
    }
    // The slots take turns, so that each gets its share of a batch that is cut short.
    groups.sort_by_key(|group| group.turn);
    groups
}

/// For each slot that has any, the points that wait to be compiled.
pub(super) struct Queues(BTreeMap<usize, VecDeque<usize>>);

impl Queues {
    pub(super) fn new(trials: &[Trial]) -> Self {
        let mut queues = BTreeMap::<_, VecDeque<_>>::new();
        for trial in trials {
            queues.entry(trial.slot).or_default().push_back(trial.point);
        }
        Self(queues)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Takes the next batch's points, in groups that are small enough to keep every thread busy.
    fn take_groups<B: Backend>(
        &mut self,
        backend: &B,
        threads: usize,
        pace: Pace<'_>,
    ) -> Result<Vec<Group>> {
        let size = backend.batch_size(threads).min(pace.most_points(threads));
        let share = size.div_ceil(self.0.len());
        let mut whole = Vec::new();
        for (slot, queue) in &mut self.0 {
            let points = queue.drain(..share.min(queue.len())).collect();
            whole.push((*slot, backend.group(*slot, points)?));
        }
        Ok(split_groups(whole, threads, B::MOST_IN_COMPILE))
    }

    fn put_back(&mut self, group: &Group) {
        let queue = self.0.entry(group.slot).or_default();
        for point in group.points.iter().rev() {
            queue.push_front(*point);
        }
    }

    /// Compiles the next batch. Unless the budget ends, it has a point of each slot that has any left.
    pub(super) fn compile_batch<B: Backend>(
        &mut self,
        system: &System,
        backend: &B,
        pace: Pace<'_>,
        progress: &Progress<'_>,
    ) -> Result<Batch<B::Compiled>> {
        let (pool, budget) = (Pool::new(system), pace.budget);
        let groups = self.take_groups(backend, pool.size, pace)?;
        // Half of a budget is kept for running what was compiled.
        let stop_at = (budget.elapsed)() + LONGEST_COMPILING.min(budget.left() / 2);
        let is_first = pace.compiled == 0 && budget.is_limited();
        let compile = |group: &Group| {
            if B::RUNS_POINTS && !is_first && group.turn > 0 && (budget.elapsed)() >= stop_at {
                return Ok(None);
            }
            match backend.compile(group.slot, &group.points) {
                Err(error) if error.code() == Code::Cancelled && system.cutoff.check().is_err() => {
                    system.cancel.check().map(|()| None)
                }
                compiled => {
                    let compiled = compiled?;
                    group.points.iter().try_for_each(|_| progress.after(Ok(())))?;
                    Ok(Some(compiled))
                }
            }
        };
        let compiled = system.cutoff.within(pace.most_time(), || pool.try_map(&groups, compile))?;

        for (group, _) in groups.iter().zip(&compiled).filter(|(_, own)| own.is_none()).rev() {
            self.put_back(group);
        }
        self.0.retain(|_, queue| !queue.is_empty());
        let mut batch = Batch::new();
        for (group, compiled) in groups.into_iter().zip(compiled) {
            if let Some(compiled) = compiled {
                batch.entry(group.slot).or_default().extend(group.points.into_iter().zip(compiled));
            }
        }
        Ok(batch)
    }
}
