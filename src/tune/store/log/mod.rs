//! The store behind `--log`: which trials a log answers for, and which are added to it.

mod file;
pub(crate) mod setup;
#[cfg(test)]
mod tests;

use super::Store;
use crate::{
    Code, Run,
    base::error::Result,
    gpus::slot::DeviceSlot,
    tune::{
        Trial,
        backend::{Measured, TrialOutcome},
        space::{Space, filter::Filter},
    },
};
use file::{Line, LogFile};
use serde_json::{Map, Value};
use setup::{GpuModel, Setup};
use std::{collections::HashMap, fs::File, path::Path, sync::OnceLock, time::Duration};
use xxhash_rust::xxh3::xxh3_128;

/// The GPU of the log's first line, unless `slot` is built for one with another SM count.
pub(crate) fn logged_gpu(path: &Path, slot: &DeviceSlot) -> Result<Option<GpuModel>> {
    let mut gpu = None;
    LogFile::new(path).read(&mut |line| {
        gpu = line.setup.gpu;
        Ok(false)
    })?;
    let named_count = slot.facts.as_ref().and_then(|facts| facts.sm_count);
    Ok(gpu.filter(|gpu| named_count.is_none() || gpu.sm_count == named_count))
}

fn timed_out(line: &Line) -> bool {
    line.run.error.as_ref().is_some_and(|error| error.code() == Code::Timeout)
}

pub(crate) struct Log<'a> {
    file: LogFile,
    /// The file, once it is open for adding.
    writer: OnceLock<File>,
    space: &'a Space<'a>,
    filter: &'a Filter<'a>,
    slots: &'a [DeviceSlot],
    /// For each slot.
    setups: &'a [Setup],
    /// Of each program or variant.
    deadline: Duration,
}

impl<'a> Log<'a> {
    pub(crate) fn new(
        path: &Path,
        space: &'a Space<'a>,
        filter: &'a Filter<'a>,
        slots: &'a [DeviceSlot],
        setups: &'a [Setup],
        deadline: Duration,
    ) -> Self {
        let (file, writer) = (LogFile::new(path), OnceLock::new());
        Self { file, writer, space, filter, slots, setups, deadline }
    }

    /// With several GPUs, each has its own run of a point.
    fn key(&self, params: &Map<String, Value>, ordinal: Option<u32>) -> u128 {
        let ordinal = if self.slots.len() > 1 { ordinal } else { None };
        xxh3_128(serde_json::json!([params, ordinal]).to_string().as_bytes())
    }

    /// Whether the line still says what a run would.
    fn holds(&self, line: &Line, slot: usize) -> Result<bool> {
        if line.setup != self.setups[slot] {
            return Ok(false);
        }
        for figures in line.ruled_out.iter().flatten() {
            if self.filter.meets(slot, &line.run.params, figures)? == Some(true) {
                return Ok(false);
            }
        }
        Ok(!timed_out(line) || line.timeout_s >= self.deadline.as_secs_f64())
    }

    /// What the line says under today's constraints, which may rule out a variant that once ran.
    fn outcome_of(&self, line: Line, slot: usize) -> Result<TrialOutcome> {
        let Line { run, ruled_out, admitted_by, .. } = line;
        if let Some(figures) = ruled_out {
            return Ok(TrialOutcome::RuledOut(figures));
        }
        match admitted_by {
            Some(figures) if !self.filter.keeps_kernel(slot, &run.params, &figures)? => {
                Ok(TrialOutcome::RuledOut(vec![figures]))
            }
            admitted_by => Ok(Measured { run, is_final: true, admitted_by }.into()),
        }
    }

    fn writer(&self) -> Result<&File> {
        if let Some(file) = self.writer.get() {
            return Ok(file);
        }
        let file = self.file.open()?;
        Ok(self.writer.get_or_init(|| file))
    }
}

impl Store<TrialOutcome> for Log<'_> {
    fn replay(
        &self,
        trials: &[Trial],
        on_outcome: &mut dyn FnMut(Trial, TrialOutcome) -> Result<()>,
    ) -> Result<()> {
        // Nothing is handed over from a log that is refused.
        self.file
            .read(&mut |line| self.file.check_setup(self.setups, &line.setup).map(|()| true))?;

        // A point that is listed twice has two trials, and takes two lines.
        let mut missing = HashMap::<u128, Vec<Trial>>::new();
        for trial in trials.iter().rev() {
            let key = self.key(&self.space.params(trial.point), self.slots[trial.slot].ordinal());
            missing.entry(key).or_default().push(*trial);
        }
        // A timeout counts only if the point was not finished later, under a longer one.
        for takes_timeouts in [false, true] {
            self.file.read(&mut |line| {
                if timed_out(&line) == takes_timeouts
                    && let Some(waiting) =
                        missing.get_mut(&self.key(&line.run.params, line.run.ordinal))
                    && let Some(&trial) = waiting.last()
                    && self.holds(&line, trial.slot)?
                {
                    waiting.pop();
                    on_outcome(trial, self.outcome_of(line, trial.slot)?)?;
                }
                Ok(true)
            })?;
        }
        Ok(())
    }

    fn open(&self) -> Result<()> {
        self.writer().map(drop)
    }

    fn add(&self, trial: Trial, outcome: &TrialOutcome) -> Result<()> {
        let (slot, setup) = (&self.slots[trial.slot], self.setups[trial.slot].clone());
        let line_of = |run| Line::new(run, self.deadline.as_secs_f64(), setup);
        let line = match outcome {
            TrialOutcome::Ran(measured) if !measured.is_final => return Ok(()),
            TrialOutcome::Ran(measured) => {
                Line { admitted_by: measured.admitted_by.clone(), ..line_of(measured.run.clone()) }
            }
            TrialOutcome::RuledOut(figures) => {
                let run = Run::new(self.space.params(trial.point), slot.arch, slot.ordinal());
                Line { ruled_out: Some(figures.clone()), ..line_of(run) }
            }
        };
        self.file.add(self.writer()?, &line)
    }
}
