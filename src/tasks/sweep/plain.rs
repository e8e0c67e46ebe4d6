//! A sweep of all of a probe's points, which is all that there is without the feature `full`.

use super::{
    batches::{Fate, Ledger},
    programs,
};
use crate::{
    Probe, Run, Sweep,
    base::error::Result,
    gpus::{
        Query,
        place::{self, Placement},
    },
    host::{reporter::Progress, system::System},
    probe::{Unit, points::Point},
};
use std::{
    sync::{Mutex, PoisonError},
    time::Duration,
};

struct AllPoints<'a> {
    unit: &'a Unit,
    places: usize,
    /// By point, and then by place.
    runs: Mutex<Vec<Option<Run>>>,
    running: Progress<'a>,
}

impl Ledger for AllPoints<'_> {
    fn point(&self, number: usize) -> Point {
        self.unit.points.get(number)
    }

    fn record(&self, place: usize, number: usize, fate: Fate) -> Result<()> {
        if let Fate::Ran(ended) = fate {
            self.runs.lock().unwrap_or_else(PoisonError::into_inner)
                [number * self.places + place] = Some(ended.run);
        }
        self.running.after(Ok(()))
    }

    fn time_left(&self) -> Duration {
        Duration::MAX
    }

    fn check_sources(&self) -> Result<()> {
        Ok(())
    }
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
    let total = unit.points.count() * places.len();
    let running = Progress::new(&system.reporter, "ran", total);
    let ledger = AllPoints {
        unit: &unit,
        places: places.len(),
        runs: Mutex::new(vec![None; total]),
        running,
    };
    let queues = vec![(0..unit.points.count()).collect(); places.len()];
    programs::run(system, &nvcc, &unit, &places, &queues, &ledger)?;
    let runs = ledger.runs.into_inner().unwrap_or_else(PoisonError::into_inner);
    Ok(Sweep {
        runs: runs.into_iter().flatten().collect(),
        best: None,
        left: 0,
        warnings: system.take_warnings(),
    })
}
