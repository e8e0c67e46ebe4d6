//! The loop of every sweep: compile a batch of points on all cores, then run it on each GPU.
//!
//! Nothing compiles while a probe runs, since that would disturb its host-side timings.

use crate::{
    Run,
    base::{error::Result, sort_by_key},
    host::{
        parallel::{self, Pool},
        reporter::Progress,
        system::System,
    },
    probe::points::Point,
};
use serde_json::{Map, Value};
use std::time::{Duration, Instant};

/// What is compiled after this long is run, so that rows appear and an interrupt loses little.
const LONGEST_COMPILING: Duration = Duration::from_secs(30);

/// A run that is over.
pub(crate) struct Ended {
    pub run: Run,
    /// Whether the point itself decided it, and not a stopped compiler, a launcher or a signal.
    #[cfg_attr(not(feature = "full"), expect(dead_code, reason = "only a log asks"))]
    pub is_final: bool,
}

/// What became of a point in one place.
#[cfg_attr(not(feature = "full"), expect(dead_code, reason = "only variants are ruled out"))]
pub(super) enum Fate {
    Ran(Box<Ended>),
    /// A variant that `--where` let through by these figures, which are of no real launch.
    Admitted(Box<Ended>, Map<String, Value>),
    /// `--where` ruled it out by the figures of these kernels.
    RuledOut(Vec<Map<String, Value>>),
}

/// Knows a sweep's points by their numbers, and takes what becomes of them.
pub(super) trait Ledger: Sync {
    fn point(&self, number: usize) -> Point;

    fn record(&self, place: usize, number: usize, fate: Fate) -> Result<()>;

    /// No point is started once this is zero.
    fn time_left(&self) -> Duration;

    /// Fails if what was just compiled may be of another source than the rest.
    fn check_sources(&self) -> Result<()>;
}

/// A way to run points: each as a program, or all as variants in one program.
pub(super) trait Method: Sync {
    type Built: Send + Sync;

    /// What is compiled waits in memory for its turn, so a batch has at most this many points.
    fn batch_size(&self, threads: usize) -> usize;

    /// How many points `build` should get at once, at most.
    fn group_size(&self, place: usize) -> usize;

    fn build(&self, place: usize, points: &[Point]) -> Result<Vec<Self::Built>>;

    /// Runs the points with these numbers, one at a time, while there is time left.
    fn run(&self, place: usize, batch: &[(usize, Self::Built)], ledger: &dyn Ledger) -> Result<()>;
}

/// Points of one place that are compiled in one call.
struct Group<'a> {
    place: usize,
    /// Where it starts in that place's batch.
    start: usize,
    numbers: &'a [usize],
}

/// The next batch. The places take turns, so that each gets its share of a batch that is cut short.
fn next_groups<'a>(method: &impl Method, threads: usize, queues: &[&'a [usize]]) -> Vec<Group<'a>> {
    let share = method.batch_size(threads).div_ceil(queues.len());
    let mut groups = Vec::new();
    for (place, queue) in queues.iter().enumerate() {
        let batch = &queue[..share.min(queue.len())];
        let size =
            (batch.len() * queues.len()).div_ceil(threads).clamp(1, method.group_size(place));
        let chunks = batch.chunks(size).enumerate();
        groups.extend(chunks.map(|(at, numbers)| Group { place, start: at * size, numbers }));
    }
    sort_by_key(&mut groups, |group| group.start);
    groups
}

/// Runs the points whose numbers `queues` lists for each place.
pub(super) fn run<M: Method>(
    system: &System,
    method: &M,
    queues: &[Vec<usize>],
    ledger: &dyn Ledger,
) -> Result<()> {
    let pool = Pool::new(system);
    let compiling = Progress::new(&system.reporter, "compiled", queues.iter().map(Vec::len).sum());
    let mut queues: Vec<&[usize]> = queues.iter().map(Vec::as_slice).collect();
    while queues.iter().any(|queue| !queue.is_empty()) && !ledger.time_left().is_zero() {
        let groups = next_groups(method, pool.size, &queues);
        // Half of a budget is kept for running what was compiled.
        let stop = Instant::now() + LONGEST_COMPILING.min(ledger.time_left() / 2);
        let compiled = pool.try_map(&groups, |group| {
            if group.start > 0 && Instant::now() >= stop {
                return Ok(Vec::new());
            }
            let points: Vec<_> = group.numbers.iter().map(|number| ledger.point(*number)).collect();
            let built = method.build(group.place, &points)?;
            built.into_iter().map(|one| compiling.after(Ok(one))).collect()
        })?;
        ledger.check_sources()?;

        let mut batches: Vec<_> = (0..queues.len()).map(|place| (place, Vec::new())).collect();
        for (group, built) in groups.iter().zip(compiled) {
            let batch = &mut batches[group.place].1;
            // What follows a gap waits for the next batch.
            if batch.len() == group.start {
                batch.extend(group.numbers.iter().copied().zip(built));
            }
        }
        let endings = parallel::map(&batches, |(place, batch)| method.run(*place, batch, ledger));
        endings.into_iter().collect::<Result<()>>()?;
        for (queue, (_, batch)) in queues.iter_mut().zip(&batches) {
            *queue = &queue[batch.len()..];
        }
    }
    Ok(())
}
