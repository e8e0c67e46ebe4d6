//! `tune --replay`: the search on recorded times, with no compiler and no GPU.

mod recording;

use super::{
    finals::no_winner,
    size::{Found, known_starts},
};
use crate::{
    Code, Device, Error, Finalist, TuneOptions, TuneResult, TuneRun, Tuning,
    base::error::Result,
    host::{files, system::System},
    probe::points,
    tune::{
        Trial,
        best::Objective,
        commands::choice::Choice,
        space::searchable::lattice::Lattice,
        store::{
            log::setup::GpuModel,
            tuned::{Key, Saver, Winner, origin::Origin},
        },
        strategy::{Score, Strategy, search::starts},
    },
};
use recording::Recording;
use std::{
    path::Path,
    time::{Duration, Instant},
};

struct Replay<'a> {
    system: &'a System,
    options: &'a TuneOptions,
    saver: Option<Saver>,
    earlier: Vec<Found>,
}

fn run_of(recording: &Recording, row: usize) -> TuneRun {
    let outcome = recording.outcomes[row];
    let error = outcome.err().map(|code| {
        Error::new(code, "the recording has no time for it")
            .with_fix("none is needed, if it failed then")
    });
    TuneRun { params: points::as_map(&recording.point(row)), ms: outcome.ok(), error, kernel: None }
}

impl Replay<'_> {
    /// The rows that the strategy asks for. It learns the times of no others.
    fn play(
        &self,
        recording: &Recording,
        strategy: &mut dyn Strategy,
        limit: Duration,
    ) -> Result<Vec<usize>> {
        let (started, mut rows, mut scores) = (Instant::now(), Vec::new(), Vec::new());
        while rows.is_empty() || started.elapsed() < limit {
            self.system.cancel.check()?;
            let trials = strategy.next_round(&scores)?;
            if trials.is_empty() {
                break;
            }
            rows.extend(trials.iter().map(|trial| trial.point));
            let score = |trial: Trial| Score { trial, value: recording.outcomes[trial.point].ok() };
            scores = trials.into_iter().map(score).collect();
        }
        Ok(rows)
    }

    fn search(
        &mut self,
        recording: &Recording,
        gpu: &GpuModel,
        limit: Duration,
    ) -> Result<TuneResult> {
        let (options, size, first) = (self.options, &recording.size, recording.point(0));
        let is_own = |row: &usize| options.shard.is_none_or(|shard| shard.has(*row));
        let own = || (0..recording.outcomes.len()).filter(is_own);
        let values = |row| (row, recording.point(row).into_iter().map(|it| it.value).collect());
        let names: Vec<_> = first.iter().map(|binding| &*binding.name).collect();
        let lattices = &[Lattice::listed(&names, own().map(values))];
        let trials = Some(own().map(|point| Trial { slot: 0, point }).collect());
        let wants_all = options.shard.is_some();
        let choice = Choice { lattices, trials, limits: options.limits(), wants_all };
        let key = Key { kernel: None, gpu, size };
        let known = |_| known_starts(&self.earlier, self.saver.as_ref(), key);
        let rows = self.play(recording, &mut *choice.strategy(None, &known)?, limit)?;

        let mut result = TuneResult {
            size: size.clone(),
            gpu: gpu.name.clone(),
            arch: gpu.arch,
            points: Some(recording.outcomes.len()),
            left: own().count() - rows.len(),
            runs: rows.iter().map(|row| run_of(recording, *row)).collect(),
            ..TuneResult::default()
        };
        let timed = rows.iter().filter_map(|row| Some((*row, recording.outcomes[*row].ok()?)));
        let Some((winner, ms)) = timed.clone().min_by(|a, b| a.1.total_cmp(&b.1)) else {
            result.error = Some(no_winner(result.runs.first().and_then(|run| run.error.as_ref())));
            return Ok(result);
        };
        let (point, starts) =
            (recording.point(winner), starts::distinct(&lattices[0], winner, timed.collect()));
        result.best = Some(Finalist { params: points::as_map(&point), ms, ..Finalist::default() });
        if let Some(saver) = &self.saver {
            self.system.warn_all(saver.save(&Winner {
                key,
                objective: &Objective::min("ms"),
                value: ms.into(),
                point: &point,
                starts: &starts[1..],
                launch: None,
                headers: &[],
                toolkit: None,
                has_points_left: result.left > 0,
                has_unsettled: false,
                is_settled: &|params| result.runs.iter().any(|run| run.params == *params),
            })?);
        }
        self.earlier.push(Found { size: size.clone(), starts });
        Ok(result)
    }
}

/// A recording that names no GPU is of the one that is `named`, or else goes by its file's name.
pub(crate) fn run(
    system: &System,
    path: &Path,
    named: Option<&Device>,
    options: &TuneOptions,
) -> Result<Tuning> {
    let started = Instant::now();
    options.check(false)?;
    if options.log.is_some() || options.html.as_ref().is_some_and(|html| files::is_same(html, path))
    {
        let message = "--replay runs nothing for a --log, and its file is no place for --html";
        return Err(Error::new(Code::BadParam, message).with_fix("leave that option out"));
    }
    let recordings = Recording::read_all(path)?;
    let params = points::as_map(&recordings[0].point(0));
    let saver = options.save.as_ref().map(|it| Saver::new(it, Origin::of_recording(it, params)));
    let mut replay = Replay { system, options, saver: saver.transpose()?, earlier: Vec::new() };
    let mut tuning = Tuning::default();
    for (done, recording) in recordings.iter().enumerate() {
        let stem = path.file_stem().map(|stem| stem.to_string_lossy().into_owned());
        let gpu = match named.filter(|_| recording.gpu.is_none()) {
            Some(device) => GpuModel::of(device),
            None => GpuModel { name: recording.gpu.clone().or(stem), sm_count: None, arch: None },
        };
        let limit = options.budget.unwrap_or(Duration::MAX);
        let share = super::share_of(limit, started.elapsed(), done, recordings.len());
        tuning.results.push(replay.search(recording, &gpu, share)?);
    }
    tuning.warnings = system.take_warnings();
    super::with_report(Ok(()), options, &tuning).map(|()| tuning)
}
