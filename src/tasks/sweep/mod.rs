//! Runs a probe at each point of a sweep.

mod result;
pub(crate) mod runner;

pub use result::{Rendered, Run, Sweep};

use crate::{
    Code, Error, Probe,
    base::error::Result,
    compile::{self, Outcome},
    gpus::{
        Query,
        place::{self, Place, Placement},
    },
    host::{
        parallel::{self, Pool},
        reporter::Progress,
        system::System,
    },
    probe::{
        Unit,
        points::{self, Point},
    },
};

use runner::Runner;

/// Programs wait in memory for their turn, so only this many per thread are compiled ahead.
const AHEAD: usize = 32;

pub(crate) fn render(
    system: &System,
    query: &Query<'_>,
    placement: Placement,
    probe: &Probe,
) -> Result<Rendered> {
    let unit = Unit::load(probe)?;
    let places = place::choose(system, query, placement)?;
    if unit.points.count() > 1 || places.len() > 1 {
        return Err(Error::new(Code::BadParam, "only one point can be rendered at a time")
            .with_fix("give each parameter one value, and name one device"));
    }
    let (point, place) = (unit.points.get(0), &places[0]);
    // A toolkit may know the arch by another name.
    let named = query.access.tools.select(system).and_then(|nvcc| nvcc.resolve(place.arch));
    let bytes = runner::source_for(&unit, &point, place, named.unwrap_or(place.arch));
    Ok(Rendered {
        source: String::from_utf8_lossy(&bytes).into_owned(),
        bytes,
        params: points::as_map(&point),
        warnings: system.take_warnings(),
    })
}

/// Runs a batch of points, one at a time in each place. `compiled` is by place, then by point,
/// and the runs are by point, then by place.
fn run_batch(
    runner: &Runner<'_>,
    points: &[Point],
    places: &[Place],
    compiled: &[Outcome],
    progress: &Progress<'_>,
) -> Result<Vec<Run>> {
    let shares: Vec<_> = places.iter().zip(compiled.chunks(points.len())).collect();
    let by_place = parallel::map(&shares, |(place, compiled)| {
        let run = |(point, compiled)| progress.after(runner.run(point, place, compiled, &[]));
        points.iter().zip(*compiled).map(run).collect::<Result<Vec<_>>>()
    });
    let by_place = by_place.into_iter().collect::<Result<Vec<_>>>()?;
    let mut by_place: Vec<_> = by_place.into_iter().map(Vec::into_iter).collect();
    let mut runs = Vec::new();
    for _ in points {
        runs.extend(by_place.iter_mut().filter_map(Iterator::next));
    }
    Ok(runs)
}

pub(crate) fn run(
    system: &System,
    query: &Query<'_>,
    placement: Placement,
    probe: &Probe,
) -> Result<Sweep> {
    let unit = Unit::load(probe)?;
    let nvcc = query.access.tools.select(system)?;
    let places = place::choose(system, query, placement)?;
    if unit.mentions_cuda() {
        place::check_without_gpu(system, &places)?;
    }
    let (runner, pool) = (Runner::new(system, &nvcc, &unit), Pool::new(system));
    let count = unit.points.count();
    let compiling = Progress::new(&system.reporter, "compiled", count * places.len());
    let running = Progress::new(&system.reporter, "ran", count * places.len());

    let (mut runs, mut first_warning) = (Vec::new(), None);
    let batch = (pool.size * AHEAD).div_ceil(places.len());
    for start in (0..count).step_by(batch) {
        let points: Vec<_> =
            (start..count.min(start + batch)).map(|i| unit.points.get(i)).collect();
        let jobs: Vec<_> = places
            .iter()
            .flat_map(|place| points.iter().map(move |point| (point, place)))
            .collect();
        let compiled =
            pool.try_map(&jobs, |(point, place)| compiling.after(runner.build(point, place)))?;
        for outcome in &compiled {
            if first_warning.is_none()
                && let Outcome::Built(built) = outcome
            {
                first_warning = compile::probe::warning(&built.diagnostics);
            }
        }
        // Nothing compiles while a probe runs, since that would disturb its host-side timings.
        runs.extend(run_batch(&runner, &points, &places, &compiled, &running)?);
    }
    system.warn_all(first_warning);
    Ok(Sweep { runs, warnings: system.take_warnings() })
}
