//! The store behind `--log`: which trials a log answers for, and which are added to it.

mod file;
pub(crate) mod setup;
#[cfg(test)]
mod tests;
pub(crate) mod validity;

use super::Store;
use crate::{
    Code, Device, Run, Warning,
    base::error::Result,
    gpus::slot::{self, DeviceSlot},
    host::{files, secrets::Secrets},
    tune::{
        Trial,
        backend::{Measured, TrialOutcome},
        space::{Space, filter::Filter, searchable::lattice::Lattice},
    },
};
use file::{Line, LogFile};
use serde_json::{Map, Value};
use setup::GpuModel;
use std::{
    collections::{BTreeSet, HashMap},
    fs::File,
    path::Path,
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};
use validity::{Current, Validity};
use xxhash_rust::xxh3::xxh3_128;

/// The GPU of the log's first line, unless `slot` is built for another.
pub(crate) fn logged_gpu(path: &Path, slot: &DeviceSlot) -> Result<Option<GpuModel>> {
    let mut gpu = None;
    LogFile::new(path).read(&mut |line| {
        gpu = line.setup.gpu;
        Ok(false)
    })?;
    Ok(gpu.filter(|GpuModel { name, sm_count, arch }| {
        let logged =
            Device { name: name.clone(), sm_count: *sm_count, arch: *arch, ..Device::default() };
        slot.facts.as_ref().is_none_or(|named| slot::is_alike(&logged, named))
    }))
}

/// How far a line settles its point. Of several lines for one point, the first kind counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Ending {
    Settled,
    TimedOut,
    /// It failed for a cause that may pass.
    Unsettled,
}

/// How the sweep runs its points.
#[derive(Clone, Copy)]
pub(crate) struct Running {
    /// Of each program or variant.
    pub deadline: Duration,
    /// If not, the log is only read.
    pub has_time: bool,
    pub uses_gpu: bool,
}

pub(crate) struct Log<'a> {
    file: LogFile,
    /// The file, once it is open for adding.
    writer: OnceLock<File>,
    has_added: AtomicBool,
    space: &'a Space<'a>,
    filter: &'a Filter<'a>,
    validity: Validity<'a>,
    secrets: &'a Secrets,
    running: Running,
}

impl<'a> Log<'a> {
    pub(crate) fn new(
        path: &Path,
        space: &'a Space<'a>,
        filter: &'a Filter<'a>,
        current: Current<'a>,
        secrets: &'a Secrets,
        running: Running,
    ) -> Self {
        let (file, writer, has_added) =
            (LogFile::new(path), OnceLock::new(), AtomicBool::new(false));
        Self {
            file,
            writer,
            has_added,
            space,
            filter,
            validity: Validity::new(current),
            secrets,
            running,
        }
    }

    /// The points of `lattice` that it may have, in the order in which they were tried.
    pub(crate) fn points_in(&self, lattice: &Lattice<'_>) -> Result<Vec<usize>> {
        let (mut points, mut seen) = (Vec::new(), BTreeSet::new());
        self.file.read(&mut |line| {
            let new = lattice.point_with(&line.run.params)?.filter(|it| seen.insert(*it));
            points.extend(new.into_iter().flat_map(|point| lattice.with_twins(point)));
            Ok(true)
        })?;
        Ok(points)
    }

    fn slots(&self) -> &[DeviceSlot] {
        self.validity.current.slots
    }

    /// With several GPUs, each has its own run of a point.
    fn key(&self, params: &Map<String, Value>, ordinal: Option<u32>) -> u128 {
        let ordinal = if self.slots().len() > 1 { ordinal } else { None };
        xxh3_128(serde_json::json!([params, ordinal]).to_string().as_bytes())
    }

    fn ending(&self, line: &Line) -> Ending {
        match &line.run.error {
            Some(error) if error.code() == Code::Timeout => Ending::TimedOut,
            Some(error) if validity::may_pass(error, self.running.uses_gpu) => Ending::Unsettled,
            _ => Ending::Settled,
        }
    }

    /// Fails if the log has a line of another sweep. Gives the kinds of its lines.
    fn check_setups(&self) -> Result<BTreeSet<Ending>> {
        let (setups, mut endings) = (self.validity.current.setups, BTreeSet::new());
        self.file.read(&mut |line| {
            let nearest = setups.iter().position(|setup| setup.gpu == line.setup.gpu).unwrap_or(0);
            if let Some(difference) = self.validity.difference(&line, nearest) {
                return Err(self.file.bad(format!("it holds results of {difference}")));
            }
            endings.insert(self.ending(&line));
            Ok(true)
        })?;
        Ok(endings)
    }

    /// Whether the line is of this trial, and today's options could not make it end otherwise.
    fn applies(&self, line: &Line, trial: Trial) -> Result<bool> {
        if self.validity.difference(line, trial.slot).is_some()
            || self.validity.failed_for_its_target(line, trial.slot)
            || line.code_params != validity::code_params(&self.space.point(trial.point))
        {
            return Ok(false);
        }
        for figures in line.ruled_out.iter().flatten() {
            if self.filter.meets(trial.slot, &line.run.params, figures)? == Some(true) {
                return Ok(false);
            }
        }
        Ok(self.ending(line) != Ending::TimedOut
            || line.timeout_s >= self.running.deadline.as_secs_f64())
    }

    /// What the line says under today's constraints, which may rule out a variant that once ran.
    fn outcome_of(&self, line: Line, slot: usize) -> Result<TrialOutcome> {
        let Line { mut run, ruled_out, admitted_by, .. } = line;
        if let Some(figures) = ruled_out {
            return Ok(TrialOutcome::RuledOut(figures));
        }
        run.error = run.error.map(|error| error.map_text(&|text| self.secrets.reveal(text)));
        match admitted_by {
            Some(figures) if !self.filter.keeps_kernel(slot, &run.params, &figures)? => {
                Ok(TrialOutcome::RuledOut(vec![figures]))
            }
            admitted_by => Ok(Measured { run, is_final: true, admitted_by }.into()),
        }
    }

    fn warn_of_outdated(&self, count: usize) {
        if count > 0 {
            let message = format!(
                "{count} logged points may have been built from other headers or libraries, or for another GPU, and count as not run"
            );
            let fix = "none is needed, if that has changed on purpose";
            self.filter.system.warn(Warning::new(Code::SourceChanged, message, fix));
        }
    }

    fn writer(&self) -> Result<&File> {
        if let Some(file) = self.writer.get() {
            return Ok(file);
        }
        let file = self.file.open()?;
        Ok(self.writer.get_or_init(|| file))
    }

    fn line_for(&self, trial: Trial, outcome: &TrialOutcome) -> Result<Line> {
        let (slot, setup) =
            (&self.slots()[trial.slot], self.validity.current.setups[trial.slot].clone());
        let line_of = |run| Line::new(run, self.running.deadline.as_secs_f64(), setup);
        let mut line = match outcome {
            TrialOutcome::Ran(measured) => {
                Line { admitted_by: measured.admitted_by.clone(), ..line_of(measured.run.clone()) }
            }
            TrialOutcome::RuledOut(figures) => {
                let run = Run::new(self.space.params(trial.point), slot.arch, slot.ordinal());
                Line { ruled_out: Some(figures.clone()), ..line_of(run) }
            }
        };
        line.code_params = validity::code_params(&self.space.point(trial.point));
        line.inputs = Some(self.validity.input_digests(trial)?);
        line.change_output(&|text| self.secrets.hide(text));
        line.run.error =
            line.run.error.map(|error| error.map_text(&|text| self.secrets.mask(text)));
        Ok(line)
    }
}

impl Store<TrialOutcome> for Log<'_> {
    fn replay(
        &self,
        trials: &[Trial],
        on_outcome: &mut dyn FnMut(Trial, TrialOutcome) -> Result<()>,
    ) -> Result<Vec<Trial>> {
        // Nothing is handed over from a log that is refused.
        let endings = self.check_setups()?;

        // A point that is listed twice has two trials, and takes two lines.
        let mut missing = HashMap::<u128, Vec<Trial>>::new();
        for trial in trials.iter().rev() {
            let key = self.key(&self.space.params(trial.point), self.slots()[trial.slot].ordinal());
            missing.entry(key).or_default().push(*trial);
        }
        let (mut failed, mut outdated) = (Vec::new(), BTreeSet::new());
        let any_point =
            trials.first().map(|trial| self.space.params(trial.point)).unwrap_or_default();
        for ending in endings {
            self.file.read(&mut |mut line| {
                line.restore_params(&any_point);
                let waiting = missing.get_mut(&self.key(&line.run.params, line.run.ordinal));
                let Some(waiting) = waiting.filter(|_| self.ending(&line) == ending) else {
                    return Ok(true);
                };
                let Some(&trial) = waiting.last() else { return Ok(true) };
                line.change_output(&|text| self.secrets.reveal(text));
                if !self.applies(&line, trial)? {
                    return Ok(true);
                }
                if !self.validity.has_same_inputs(&line, trial)? {
                    outdated.insert(trial);
                    return Ok(true);
                }
                waiting.pop();
                outdated.remove(&trial);
                if ending == Ending::Unsettled && self.running.has_time {
                    failed.push(trial);
                } else {
                    on_outcome(trial, self.outcome_of(line, trial.slot)?)?;
                }
                Ok(true)
            })?;
        }
        self.warn_of_outdated(outdated.len());
        Ok(failed)
    }

    fn open(&self) -> Result<()> {
        self.writer().map(drop)
    }

    fn add(&self, trial: Trial, outcome: &TrialOutcome) -> Result<()> {
        if matches!(outcome, TrialOutcome::Ran(measured) if !measured.is_final) {
            return Ok(());
        }
        let line = self.line_for(trial, outcome)?;
        if self.has_added.load(Relaxed) {
            return self.file.add(self.writer()?, &line);
        }
        // Another sweep may have begun on the same new log. The first to add a line keeps it.
        let _lock = files::lock_beside(&self.file.path);
        self.check_setups()?;
        self.file.add(self.writer()?, &line)?;
        self.has_added.store(true, Relaxed);
        Ok(())
    }
}
