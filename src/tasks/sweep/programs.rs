//! Runs each point of a sweep as a program of its own.

use super::{
    batches::{self, Fate, Ledger, Method},
    runner::Runner,
};
use crate::{
    Warning,
    base::error::Result,
    compile::{self, Outcome},
    gpus::place::{self, Place},
    host::system::System,
    probe::{Unit, points::Point},
    toolkit::nvcc::Nvcc,
};
use std::sync::OnceLock;

struct Programs<'a> {
    runner: Runner<'a>,
    places: &'a [Place],
    first_warning: OnceLock<Warning>,
}

impl Method for Programs<'_> {
    type Built = Outcome;

    fn batch_size(&self, threads: usize) -> usize {
        32 * threads
    }

    fn group_size(&self, _: usize) -> usize {
        1
    }

    fn build(&self, place: usize, points: &[Point]) -> Result<Vec<Outcome>> {
        points.iter().map(|point| self.runner.build(point, &self.places[place])).collect()
    }

    fn run(&self, place: usize, batch: &[(usize, Outcome)], ledger: &dyn Ledger) -> Result<()> {
        for (number, outcome) in batch {
            if ledger.time_left().is_zero() {
                break;
            }
            if let Outcome::Built(built) = outcome
                && let Some(warning) = compile::probe::warning(&built.diagnostics)
            {
                self.first_warning.get_or_init(|| warning);
            }
            let ended =
                self.runner.run(&ledger.point(*number), &self.places[place], outcome, &[])?;
            ledger.record(place, *number, Fate::Ran(Box::new(ended)))?;
        }
        Ok(())
    }
}

pub(super) fn run(
    system: &System,
    nvcc: &Nvcc,
    unit: &Unit,
    places: &[Place],
    queues: &[Vec<usize>],
    ledger: &dyn Ledger,
) -> Result<()> {
    if unit.mentions_cuda() {
        place::check_without_gpu(system, places)?;
    }
    let programs = Programs {
        runner: Runner::new(system, nvcc, unit),
        places,
        first_warning: OnceLock::new(),
    };
    let ending = batches::run(system, &programs, queues, ledger);
    system.warn_all(programs.first_warning.into_inner());
    ending
}
