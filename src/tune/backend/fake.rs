//! A back end for tests. It starts no process, and notes what the session asks of it.

use super::{Backend, Measured, Recorder, TrialOutcome};
use crate::{
    Cancel, Code, Error, Param, Run, Warning,
    base::error::Result,
    host::{
        cache::Cache,
        env::Env,
        reporter::Reporter,
        system::{Cutoff, System, Trouble},
    },
    probe::points::{self, Points},
    tune::Trial,
};
use serde_json::{Map, Value, json};
use std::{sync::Mutex, time::Duration};

/// A system with no variables and no cache, which compiles on `jobs` threads.
pub(crate) fn system(jobs: usize) -> System {
    let (env, reporter, cancel) = (Env::default(), Reporter::new(None), Cancel::new());
    let deadline = Duration::from_secs(60);
    System {
        cache: Cache::new(&env, reporter.clone(), cancel.clone(), deadline).unwrap().disabled(),
        env,
        reporter,
        cancel,
        trouble: Trouble::default(),
        cutoff: Cutoff::default(),
        launcher: None,
        jobs: Some(jobs),
        only: Vec::new(),
        exclude: Vec::new(),
        run_deadline: deadline,
        compile_deadline: deadline,
    }
}

/// Each of so many points in each of so many slots, by point.
pub(crate) fn trials(slots: usize, points: usize) -> Vec<Trial> {
    (0..points).flat_map(|point| (0..slots).map(move |slot| Trial { slot, point })).collect()
}

/// Every combination of these parameters' values.
pub(crate) fn sweeps(params: &[(&str, &[i64])]) -> Points {
    let values = |all: &[i64]| all.iter().map(|value| Param::from(*value)).collect();
    let given: Vec<_> =
        params.iter().map(|(name, all)| ((*name).to_owned(), values(all))).collect();
    Points::new(&[], &given, points::UNCHOSEN_LIMIT).unwrap()
}

pub(crate) fn run_with_ms(ms: Value) -> Run {
    let values = Map::from_iter([("ms".to_owned(), ms)]);
    Run { values, ..Run::new(Map::new(), "90".parse().unwrap(), Some(0)) }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Call {
    Prepare,
    Compile { slot: usize, points: Vec<usize> },
    Measure(Trial),
}

type OutcomeOf<'a> = Box<dyn Fn(Trial) -> Result<TrialOutcome> + Sync + 'a>;

/// Up to 4 points share a compile. With `RUNS` false, it is a back end that only compiles.
pub(crate) struct Fake<'a, const RUNS: bool = true> {
    pub batch_size: usize,
    /// How far each compile, and each point's run, moves the clock.
    pub compile_time: Duration,
    pub run_time: Duration,
    /// Points share a compile only if they are equal modulo this.
    pub groups: usize,
    /// The point whose compile shows that the toolkit is broken.
    pub broken_at: Option<usize>,
    pub outcome_of: OutcomeOf<'a>,
    pub calls: Mutex<Vec<Call>>,
}

impl<const RUNS: bool> Default for Fake<'_, RUNS> {
    /// A point's `ms` is its number.
    fn default() -> Self {
        Self {
            batch_size: 1000,
            compile_time: Duration::ZERO,
            run_time: Duration::ZERO,
            groups: 1,
            broken_at: None,
            outcome_of: Box::new(|trial| {
                Ok(Measured::new(run_with_ms(json!(trial.point)), true).into())
            }),
            calls: Mutex::default(),
        }
    }
}

impl<const RUNS: bool> Fake<'_, RUNS> {
    pub(crate) fn calls(&self) -> Vec<Call> {
        self.calls.lock().unwrap().clone()
    }

    /// The points of each compile, in the order of the calls.
    pub(crate) fn compiles(&self) -> Vec<Vec<usize>> {
        let points =
            |call| if let Call::Compile { points, .. } = call { Some(points) } else { None };
        self.calls().into_iter().filter_map(points).collect()
    }

    /// The points that were measured, in the order of the calls.
    pub(crate) fn measured(&self) -> Vec<usize> {
        let point = |call| if let Call::Measure(trial) = call { Some(trial.point) } else { None };
        self.calls().into_iter().filter_map(point).collect()
    }

    /// The clock, for a budget.
    pub(crate) fn elapsed(&self) -> Duration {
        self.compile_time * self.compiles().len() as u32
            + self.run_time * self.measured().len() as u32
    }

    fn note(&self, call: Call) {
        self.calls.lock().unwrap().push(call);
    }
}

impl<const RUNS: bool> Backend for Fake<'_, RUNS> {
    /// The trial that was compiled, so that a mix-up shows.
    type Compiled = Trial;
    type Outcome = TrialOutcome;

    const MOST_IN_COMPILE: usize = 4;
    const RUNS_POINTS: bool = RUNS;

    fn batch_size(&self, _: usize) -> usize {
        self.batch_size
    }

    fn prepare(&self) -> Result<()> {
        self.note(Call::Prepare);
        Ok(())
    }

    fn group(&self, _: usize, points: Vec<usize>) -> Result<Vec<Vec<usize>>> {
        let mut groups = vec![Vec::new(); self.groups];
        for point in points {
            groups[point % self.groups].push(point);
        }
        groups.retain(|group| !group.is_empty());
        Ok(groups)
    }

    fn compile(&self, slot: usize, points: &[usize]) -> Result<Vec<Trial>> {
        self.note(Call::Compile { slot, points: points.to_vec() });
        if self.broken_at.is_some_and(|point| points.contains(&point)) {
            return Err(Error::new(Code::ToolkitBroken, "the toolkit is broken"));
        }
        Ok(points.iter().map(|point| Trial { slot, point: *point }).collect())
    }

    fn measure(
        &self,
        slot: usize,
        batch: &[(usize, Trial)],
        recorder: &dyn Recorder<TrialOutcome>,
    ) -> Result<()> {
        for (point, trial) in batch.iter().take_while(|_| recorder.has_time()) {
            assert_eq!(*trial, Trial { slot, point: *point });
            self.note(Call::Measure(*trial));
            recorder.record(*trial, (self.outcome_of)(*trial)?)?;
        }
        Ok(())
    }

    fn warnings(&self) -> Vec<Warning> {
        vec![Warning::new(Code::CompilerWarning, "a variable is unused", "remove it")]
    }
}
