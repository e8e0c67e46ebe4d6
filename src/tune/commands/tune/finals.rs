//! From the runs of one size on one model of GPU to its winner.

use super::vote::{self, Ballot};
use crate::{
    CheckedBy, Code, Error, Run,
    base::error::Result,
    host::parallel::{self, Pool},
    tune::{
        Trial,
        backend::harness::{
            Harnessed, Model, SizeState,
            plan::{Plan, Runnable},
            timing::Timing,
        },
        session::budget::Budget,
        space::searchable::lattice::Lattice,
        strategy::search::starts::{self, Starts},
    },
};
use std::{collections::BTreeSet, sync::Arc, time::Duration};

const MOST_FINALISTS: usize = 8;
/// A first timing may be off by this much.
const WITHIN: f64 = 1.1;
/// How long the finalists are timed, if they are that close.
const RACE_MS: f64 = 200.0;
/// What a race takes of each finalist at least, with its checks.
const FEWEST_LAUNCHES: f64 = 5.0;
const MOST_RACES: usize = 3;

/// A run, with the number of its point.
pub(super) type Tried = (usize, Run);

pub(super) fn ms_of(run: &Run) -> Option<f64> {
    run.values.get("ms")?.as_f64().filter(|_| run.error.is_none())
}

fn text_of<'a>(run: &'a Run, name: &str) -> Option<&'a str> {
    run.values.get(name)?.as_str().filter(|_| run.error.is_none())
}

pub(super) struct Finals<'a, 'b> {
    pub backend: &'b Harnessed<'a, 'b>,
    pub slot: usize,
    pub runs: &'b mut [Tried],
    pub checked_by: CheckedBy,
    /// If not, the runs are ranked as they are.
    pub has_gpu: bool,
    pub budget: Budget<'b>,
}

/// About how long the finals will take, if the sweep ends now.
pub(super) fn time_needed(backend: &Harnessed<'_, '_>) -> Duration {
    let of_model = |(model, state): (&Model<'_>, &SizeState)| {
        let best_ms = Some(state.best_ms()).filter(|ms| ms.is_finite()).unwrap_or(0.0);
        let race = Duration::from_secs_f64((RACE_MS + 4.0 * FEWEST_LAUNCHES * best_ms) / 1e3);
        race.max(model.compile_time.get().copied().unwrap_or_default())
    };
    let running = backend.models.iter().zip(&backend.states).filter(|it| !it.0.benches.is_empty());
    running.map(of_model).sum()
}

impl Finals<'_, '_> {
    /// The variant of the run at `at`, with a compile of its own if `is_alone`. The inner error
    /// says why it cannot be run.
    pub(super) fn runnable(&self, at: usize, is_alone: bool) -> Result<Result<Runnable>> {
        let (backend, trial) = (self.backend, Trial { slot: self.slot, point: self.runs[at].0 });
        let (compiler, point) =
            (&backend.models[self.slot].variants, backend.space.point(trial.point));
        let variant = match is_alone {
            true => Arc::new(compiler.compile_alone(&point)?),
            false => compiler.compile(&[point])?.remove(0),
        };
        Ok(match backend.plan(trial, &variant)? {
            Plan::Ready(runnable, _) => Ok(*runnable),
            Plan::Failed(error, _) => Err(error),
            Plan::RuledOut(_) => {
                Err(Error::new(Code::BadParam, "compiled alone, it fails `where`")
                    .with_fix("leave the point out"))
            }
        })
    }

    /// The runs that have the same code and launch as the one at `at`.
    fn twins(&self, at: usize) -> Vec<usize> {
        let launch = text_of(&self.runs[at].1, "launch");
        (0..self.runs.len())
            .filter(|other| {
                *other == at
                    || text_of(&self.runs[*other].1, "launch") == launch && launch.is_some()
            })
            .collect()
    }

    fn fail(&mut self, at: usize, error: &Error) {
        for twin in self.twins(at) {
            self.runs[twin].1.error = Some(error.clone());
        }
    }

    /// Fails the variants that disagree with most. Gives the run of one that does not, and the
    /// runs of which that cannot be told. The inner error says that there is no majority.
    fn vote(&mut self) -> Result<Result<(usize, BTreeSet<usize>)>> {
        let ballot = |(number, (_, run))| {
            Some(Ballot {
                number,
                answer: text_of(run, "answer")?,
                launch: text_of(run, "launch")?,
            })
        };
        let ballots: Vec<_> = self
            .runs
            .iter()
            .enumerate()
            .map(|(at, (point, run))| (at, (point, run)))
            .filter_map(ballot)
            .collect();
        let mut compare = |leader, other| {
            let leader = self.runnable(leader, false)??;
            Ok(match self.runnable(other, false)? {
                Ok(other) => self.backend.check(self.slot, Some(&leader), &other)?.err(),
                Err(error) => Some(error),
            })
        };
        let majority = match vote::count(&ballots, self.has_gpu.then_some(&mut compare))? {
            Ok(majority) => majority,
            Err(error) => return Ok(Err(error)),
        };
        let mut doubtful = BTreeSet::new();
        for (at, (_, run)) in self.runs.iter_mut().enumerate() {
            match text_of(run, "answer").and_then(|answer| majority.others.get(answer)) {
                Some(Some(error)) => run.error = Some(error.clone()),
                Some(None) => drop(doubtful.insert(at)),
                None => {}
            }
        }
        Ok(Ok((majority.leader, doubtful)))
    }

    fn ms_left(&self) -> f64 {
        1e3 * self.budget.left().as_secs_f64()
    }

    /// How many finalists the budget has time for.
    fn room(&self, best_ms: f64) -> usize {
        let compile_time = self.backend.models[self.slot].compile_time.get();
        let room = (self.ms_left() / (FEWEST_LAUNCHES * best_ms)) as usize;
        // A winner that was not compiled during the race would take a second compile.
        let most = match compile_time.is_some_and(|time| self.budget.left() < 2 * *time) {
            true => Pool::new(self.backend.compiler.system).size.min(MOST_FINALISTS),
            false => MOST_FINALISTS,
        };
        if self.has_gpu { room.clamp(1, most) } else { MOST_FINALISTS }
    }

    /// The fastest runs that have not failed, with one for each code and launch.
    fn finalists(&self, doubtful: &BTreeSet<usize>) -> Vec<(usize, f64)> {
        let timed =
            self.runs.iter().enumerate().filter_map(|(at, (_, run))| Some((at, ms_of(run)?)));
        let mut timed: Vec<_> = timed.filter(|(at, _)| !doubtful.contains(at)).collect();
        timed.sort_by(|a, b| a.1.total_cmp(&b.1));
        let (best_ms, mut launches) = (timed.first().map_or(0.0, |(_, ms)| *ms), BTreeSet::new());
        timed.retain(|(at, ms)| {
            *ms <= WITHIN * best_ms && launches.insert(text_of(&self.runs[*at].1, "launch"))
        });
        timed.truncate(self.room(best_ms));
        timed
    }

    /// Checks and times the finalists again. `None` if one of them has failed.
    fn race(
        &mut self,
        finalists: &[(usize, f64)],
        runnables: &[Runnable],
        leader: Option<&Runnable>,
    ) -> Result<Option<Vec<Timing>>> {
        let entrants: Vec<_> =
            runnables.iter().zip(finalists).map(|(it, (_, ms))| (it, *ms)).collect();
        let most_ms = RACE_MS.min(self.ms_left() / 2.0);
        let first_error = match self.backend.race(self.slot, leader, &entrants, most_ms)? {
            Ok(timings) => return Ok(Some(timings)),
            Err(error) => error,
        };
        // Only a race of its own shows whose fault that was.
        for (entrant, (at, _)) in entrants.iter().zip(finalists) {
            if let Err(error) = self.backend.race(self.slot, leader, &[*entrant], most_ms)? {
                self.fail(*at, &error);
                return Ok(None);
            }
        }
        Err(first_error.about("one of the finalists fails now and then"))
    }

    /// The variants of `finalists`; `None` if one of them has failed.
    fn runnables(
        &mut self,
        finalists: &[(usize, f64)],
        is_alone: bool,
    ) -> Result<Option<Vec<Runnable>>> {
        let pool = Pool::new(self.backend.compiler.system);
        let all = pool.try_map(finalists, |(at, _)| self.runnable(*at, is_alone))?;
        for ((at, _), runnable) in finalists.iter().zip(&all) {
            if let Err(error) = runnable {
                self.fail(*at, error);
            }
        }
        Ok(all.into_iter().collect::<Result<_>>().ok())
    }

    /// Times the finalists, and makes sure that the fastest has the code that a build gives it.
    /// `None` if one of them has failed.
    fn decide(
        &mut self,
        finalists: &[(usize, f64)],
        leader: Option<&Runnable>,
    ) -> Result<Option<Vec<Timing>>> {
        let Some(shared) = self.runnables(finalists, false)? else { return Ok(None) };
        // The GPU times its launches by itself, so those likely to win can be compiled meanwhile.
        let (backend, slot) = (self.backend, self.slot);
        let pool = Pool::new(backend.compiler.system);
        let likely: Vec<_> = finalists
            .iter()
            .take(pool.size)
            .map(|(at, _)| backend.space.point(self.runs[*at].0))
            .collect();
        let (compiled, timings) = parallel::both(
            || pool.try_map(&likely, |point| backend.models[slot].variants.compile_alone(point)),
            || self.race(finalists, &shared, leader),
        );
        let (mut compiled, Some(timings)) = (compiled?, timings?) else { return Ok(None) };
        let fastest = (0..timings.len())
            .min_by(|a, b| timings[*a].ms.total_cmp(&timings[*b].ms))
            .unwrap_or(0);
        let alone = match fastest < compiled.len() {
            true => compiled.swap_remove(fastest),
            false => backend.models[slot]
                .variants
                .compile_alone(&backend.space.point(self.runs[finalists[fastest].0].0))?,
        };
        if alone.code_digest() == shared[fastest].variant.code_digest() {
            return Ok(Some(timings));
        }
        match self.runnables(finalists, true)? {
            Some(alone) => self.race(finalists, &alone, leader),
            None => Ok(None),
        }
    }

    fn first_timing(&self, at: usize) -> Timing {
        let values = &self.runs[at].1.values;
        let number = |name| values.get(name).and_then(serde_json::Value::as_f64).unwrap_or(1.0);
        Timing { ms: number("ms"), spread: number("spread"), launches: number("launches") as usize }
    }

    /// The winner's run and those of its ties, fastest first. The inner error says why there is none.
    pub(super) fn run(&mut self) -> Result<Result<Vec<usize>>> {
        let (mut leader, mut doubtful) = (None, BTreeSet::new());
        if self.checked_by == CheckedBy::Agreement
            && self.runs.iter().any(|(_, run)| ms_of(run).is_some())
        {
            let at;
            (at, doubtful) = match self.vote()? {
                Ok(majority) => majority,
                Err(error) => return Ok(Err(error)),
            };
            leader = self.has_gpu.then(|| self.runnable(at, false)?).transpose()?;
        }
        let mut timed_again = BTreeSet::new();
        let mut races = 0;
        loop {
            let finalists = self.finalists(&doubtful);
            if finalists.is_empty() {
                return Ok(Err(no_winner(
                    self.runs.iter().find_map(|(_, run)| run.error.as_ref()),
                )));
            }
            let timings = match self.has_gpu {
                true => self.decide(&finalists, leader.as_ref())?,
                false => Some(finalists.iter().map(|(at, _)| self.first_timing(*at)).collect()),
            };
            let Some(timings) = timings else { continue };
            let winners = self.rank(&finalists, &timings);
            timed_again.extend(finalists.iter().flat_map(|(at, _)| self.twins(*at)));
            races += 1;
            // If all the finalists were slower than they seemed, another may now be ahead.
            let is_settled = timed_again.contains(&self.finalists(&doubtful)[0].0);
            if is_settled || races == MOST_RACES || !self.budget.has_time() {
                return Ok(Ok(winners));
            }
        }
    }

    /// Where a later search may start, from the run at `winner` on.
    pub(super) fn starts(&self, winner: usize, lattice: &Lattice<'_>) -> Starts {
        let timed = self.runs.iter().filter_map(|(point, run)| Some((*point, ms_of(run)?)));
        starts::distinct(lattice, self.runs[winner].0, timed.collect())
    }

    /// Gives the finalists' runs their new times. Gives the winner's and those of its ties.
    fn rank(&mut self, finalists: &[(usize, f64)], timings: &[Timing]) -> Vec<usize> {
        let mut ranked: Vec<_> = finalists.iter().map(|(at, _)| *at).zip(timings).collect();
        ranked.sort_by(|a, b| a.1.ms.total_cmp(&b.1.ms));
        let mut winners = Vec::new();
        for (at, timing) in &ranked {
            let mut twins = self.twins(*at);
            twins.sort_by_key(|twin| twin != at);
            for twin in &twins {
                let values = &mut self.runs[*twin].1.values;
                values.extend([
                    ("ms".into(), timing.ms.into()),
                    ("spread".into(), timing.spread.into()),
                ]);
            }
            if !timing.is_slower_than(ranked[0].1) {
                winners.extend(twins);
            }
        }
        winners
    }
}

/// `first` is the error of the first variant that failed.
pub(super) fn no_winner(first: Option<&Error>) -> Error {
    match first {
        Some(first) => Error::new(
            first.code(),
            format!("every variant failed, the first so: {}", first.message()),
        )
        .with_fix(first.fix().unwrap_or_default()),
        None => Error::new(Code::PointsLeft, "no variant was run")
            .with_fix("loosen `where`, or allow more time"),
    }
}
