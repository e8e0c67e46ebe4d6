//! Tunes at one size.

use super::{
    OnRun, TuneRequest,
    finals::{self, Finals, Tried},
    inputs::{self, Inputs},
};
use crate::{
    CheckedBy, Code, Finalist, Run, TuneProgress, TuneResult, TuneRun, Warning,
    base::error::Result,
    compile::Compiler,
    gpus::slot::DeviceSlot,
    host::secrets::Secrets,
    probe::{Unit, param::Binding},
    tune::{
        Trial,
        backend::{
            Backend, TrialOutcome,
            harness::{Harnessed, Model, SizeState, timing::rounded},
        },
        commands::choice::{self, Choice},
        fingerprint::SourceFingerprint,
        session::{ResultSink, Session, budget::Budget},
        space::{
            filter::Filter,
            searchable::{Masks, Searchable, lattice::Lattice},
        },
        spec::{
            formula::{Rule, Scope},
            problem::Problem,
        },
        store::{
            Store,
            log::{
                Log, Running,
                setup::Setup,
                validity::{self, Current},
            },
            tuned::{Key, Saver},
        },
        strategy::search::starts::Starts,
    },
};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use std::{
    sync::OnceLock,
    time::{Duration, Instant},
};

/// What is the same at every size.
pub(super) struct Tuner<'a, 'b> {
    pub request: TuneRequest<'b>,
    pub inputs: &'b Inputs<'b>,
    pub unit: &'b Unit,
    pub compiler: &'b Compiler<'b>,
    pub models: &'b [Model<'a>],
    /// For each model, as are the setups.
    pub slots: &'b [DeviceSlot],
    pub setups: &'b [Setup],
    pub fingerprint: &'b SourceFingerprint<'b>,
    pub secrets: Secrets,
    pub running: Running,
    pub saver: Option<Saver>,
    /// Set if no condition depends on the size.
    pub masks: OnceLock<Masks>,
}

/// What the search at one size has found.
pub(super) struct Found {
    pub size: Map<String, Value>,
    pub starts: Starts,
}

/// What other sizes have found, the nearest first, and then what the tuned file has.
pub(super) fn known_starts(earlier: &[Found], saver: Option<&Saver>, key: Key<'_>) -> Vec<Starts> {
    let mut earlier: Vec<_> = earlier.iter().collect();
    earlier.sort_by_key(|found| choice::distance(&found.size, key.size));
    let saved = choice::saved_starts(saver, key);
    let nearest = earlier.into_iter().take(choice::MOST_SOURCES);
    nearest.map(|found| found.starts.clone()).chain(saved).collect()
}

struct Sink<'a, 'b> {
    size: &'a Map<String, Value>,
    on_run: OnRun<'b>,
    /// For each model, as is `left`.
    runs: Vec<Vec<Tried>>,
    left: Vec<usize>,
    /// How many more variants must be timed before there can be a winner.
    lacking: usize,
    /// Whether a point failed that may well be the best, as on a GPU that was full.
    has_unsettled: bool,
}

/// In a run, the size is among the parameters, so that a log tells one size from another.
fn without_size(run: &Run, size: &Map<String, Value>) -> Map<String, Value> {
    let mut params = run.params.clone();
    params.retain(|name, _| !size.contains_key(name));
    params
}

fn tune_run(run: &Run, size: &Map<String, Value>) -> TuneRun {
    let (error, kernel) = (run.error.clone(), run.kernel.clone());
    TuneRun { params: without_size(run, size), ms: finals::ms_of(run), error, kernel }
}

impl ResultSink<TrialOutcome> for Sink<'_, '_> {
    fn add(&mut self, trial: Trial, outcome: TrialOutcome, is_from_log: bool) -> Result<()> {
        self.left[trial.slot] -= 1;
        self.has_unsettled |= matches!(&outcome, TrialOutcome::Ran(measured) if !measured.is_final);
        if let Some(run) = outcome.into_run() {
            self.has_unsettled |= validity::is_unsettled(&run, true);
            self.lacking = self.lacking.saturating_sub(run.error.is_none().into());
            (self.on_run)(TuneProgress {
                size: self.size,
                is_from_log,
                run: &tune_run(&run, self.size),
            });
            self.runs[trial.slot].push((trial.point, run));
        }
        Ok(())
    }

    /// A variant that is fast and seems wrong must not draw the search.
    fn score(&self, outcome: &TrialOutcome) -> Option<f64> {
        let run = outcome.run()?;
        finals::ms_of(run).filter(|_| value(run, "outvoted") != Some(true))
    }

    fn has_best(&self) -> bool {
        self.lacking == 0
    }
}

fn value<T: DeserializeOwned>(run: &Run, name: &str) -> Option<T> {
    T::deserialize(run.values.get(name)?).ok()
}

impl Tuner<'_, '_> {
    fn finalist(
        &self,
        run: &Run,
        size: &Map<String, Value>,
        slot: &DeviceSlot,
    ) -> Result<Finalist> {
        let (ms, device) = (finals::ms_of(run).unwrap_or_default(), slot.facts.as_ref());
        let rate = |work: &Option<Rule<'_>>| -> Result<_> {
            let work = work.as_ref().map(|rule| rule.value(Scope { params: &run.params, device }));
            Ok(work.transpose()?.and_then(|work| Some(rounded(work.as_f64()? / ms / 1e6))))
        };
        let (gflop_per_s, gb_per_s) = (rate(&self.inputs.flops)?, rate(&self.inputs.bytes)?);
        Ok(Finalist {
            params: without_size(run, size),
            ms,
            spread: value(run, "spread"),
            grid: value(run, "grid"),
            block: value(run, "block"),
            cluster: value(run, "cluster"),
            dynamic_smem_bytes: value(run, "dynamic_smem_bytes"),
            checked_by: Some(self.inputs.checked_by),
            gflop_per_s,
            peak_gflop_per_s: gflop_per_s.and(value(run, "peak_gflop_per_s")),
            gb_per_s,
            peak_gb_per_s: gb_per_s.and(device.and_then(|gpu| gpu.memory_bandwidth_gb_per_s)),
        })
    }

    /// `None` with no GPU.
    pub(super) fn key<'c>(&'c self, slot: usize, size: &'c Map<String, Value>) -> Option<Key<'c>> {
        let kernel = Some(inputs::bare_name(&self.request.spec.kernel));
        Some(Key { kernel, gpu: self.setups[slot].gpu.as_ref()?, size })
    }

    fn sweep(
        &self,
        backend: &Harnessed<'_, '_>,
        choice: Choice<'_>,
        earlier: &[Found],
        budget: Budget<'_>,
        sink: &mut Sink<'_, '_>,
    ) -> Result<()> {
        let Self { slots, setups, fingerprint, .. } = *self;
        let (options, space) = (self.request.options, backend.space);
        let inputs_of = |trial: Trial| backend.inputs(trial);
        let current = Current {
            slots,
            setups,
            sources: fingerprint,
            inputs_of: &inputs_of,
            runs_variants: true,
        };
        let open =
            |path| Log::new(path, space, backend.filter, current, &self.secrets, self.running);
        let log = options.log.as_deref().map(open);
        let session = Session {
            system: self.compiler.system,
            backend,
            store: log.as_ref().map(|log| log as &dyn Store<_>),
            budget: Budget {
                reserve: &|| finals::time_needed(backend).min(budget.limit / 3),
                ..budget
            },
            check_sources: &|| fingerprint.check_headers(),
        };
        let known = |slot| match self.key(slot, backend.problem.size) {
            Some(key) => known_starts(earlier, self.saver.as_ref(), key),
            None => Vec::new(),
        };
        session.run(&mut *choice.strategy(log.as_ref(), &known)?, sink)
    }

    /// Adds a result for each model, even if an error ends the tuning. It may take `limit`.
    pub(super) fn tune_size(
        &self,
        problem: &Problem<'_>,
        limit: Duration,
        earlier: &mut Vec<Found>,
        on_run: OnRun<'_>,
        results: &mut Vec<TuneResult>,
    ) -> Result<()> {
        let (system, size, inputs) = (self.compiler.system, problem.size, self.inputs);
        let (started, TuneRequest { options, placement, .. }) = (Instant::now(), self.request);
        let budget = Budget { limit, elapsed: &|| started.elapsed(), ..Budget::UNLIMITED };
        // There may be many such sizes, and even counting their points takes time.
        if limit.is_zero() && self.running.has_time && options.log.is_none() {
            let (left, error) = (self.unit.points.count(), Some(finals::no_winner(None)));
            let untried =
                |slot| TuneResult { left, error: error.clone(), ..self.blank_result(slot, size) };
            results.extend((0..self.slots.len()).map(untried));
            return Ok(());
        }
        let devices = self.slots.iter().map(|slot| slot.facts.as_ref()).collect();
        let filter =
            Filter { system, constraints: &inputs.constraints, devices, has_figures: true };
        let fixed = size
            .iter()
            .map(|(name, value)| Binding::new(name, None, &value.as_i64().unwrap_or(0).into()));
        let fixed: Vec<_> = fixed.collect::<Result<_>>()?;
        let sweeps = &self.unit.points;
        let names_size = |name: &String| inputs.conditions.iter().any(|rule| rule.may_use(name));
        let masks = match self.masks.get() {
            Some(masks) => masks.clone(),
            None => Masks::new(sweeps, &fixed, &filter)?,
        };
        if !size.keys().any(names_size) {
            self.masks.get_or_init(|| masks.clone());
        }
        let points = Searchable::with_masks(sweeps, fixed, &filter, masks, options.shard)?;
        let backend = Harnessed {
            compiler: self.compiler,
            models: self.models,
            launcher: &inputs.launcher,
            reference: inputs.reference.as_ref(),
            problem,
            space: &points.space,
            filter: &filter,
            deadline: self.request.deadline,
            states: self.models.iter().map(|_| SizeState::default()).collect(),
            data_digest: OnceLock::new(),
        };
        let lattices = &points.lattices();
        let mut sink = Sink {
            size,
            on_run,
            runs: vec![Vec::new(); self.models.len()],
            left: lattices.iter().map(Lattice::most_points).collect(),
            lacking: self.models.len()
                * if inputs.checked_by == CheckedBy::Agreement { 2 } else { 1 },
            has_unsettled: false,
        };
        let wants_all = placement.compile_only || options.shard.is_some();
        let choice =
            Choice { lattices, trials: points.trials(), limits: options.limits(), wants_all };
        let mut ending = self.sweep(&backend, choice, earlier, budget, &mut sink);
        for (slot, mut runs) in sink.runs.into_iter().enumerate() {
            let mut result = self.blank_result(slot, size);
            (result.points, result.left) = (points.count(slot), sink.left[slot]);
            if ending.is_err() && runs.is_empty() {
                continue;
            }
            if !placement.compile_only {
                let has_gpu =
                    ending.is_ok() && !limit.is_zero() && !self.models[slot].benches.is_empty();
                let checked_by = inputs.checked_by;
                let mut finals = Finals {
                    backend: &backend,
                    slot,
                    runs: &mut runs,
                    checked_by,
                    has_gpu,
                    budget,
                };
                let winner = self.add_winner(&mut finals, &mut result);
                ending = ending.and(winner).and_then(|winner| {
                    let Some(winner) = winner else { return Ok(()) };
                    let starts = finals.starts(winner, &lattices[slot]);
                    self.save(&finals, winner, &starts, &result, sink.has_unsettled)?;
                    earlier.push(Found { size: size.clone(), starts });
                    Ok(())
                });
            }
            result.runs = runs.iter().map(|(_, run)| tune_run(run, size)).collect();
            self.warn_of_left(&result);
            results.push(result);
        }
        ending.and(system.trouble.check())
    }

    fn blank_result(&self, slot: usize, size: &Map<String, Value>) -> TuneResult {
        let logged = self.setups[slot].gpu.as_ref().and_then(|gpu| gpu.name.clone());
        let named =
            self.slots[slot].facts.as_ref().and_then(|gpu| gpu.name.clone().or(gpu.slug.clone()));
        TuneResult {
            size: size.clone(),
            gpu: logged.or(named),
            arch: Some(self.slots[slot].arch),
            ..TuneResult::default()
        }
    }

    /// Gives the position of its run.
    fn add_winner(
        &self,
        finals: &mut Finals<'_, '_>,
        result: &mut TuneResult,
    ) -> Result<Option<usize>> {
        match finals.run()? {
            Ok(winners) => {
                let finalist = |at: &usize| {
                    self.finalist(&finals.runs[*at].1, &result.size, &self.slots[finals.slot])
                };
                result.ties = winners.iter().map(finalist).collect::<Result<_>>()?;
                result.best = Some(result.ties.remove(0));
                if !finals.has_gpu {
                    let message = "the finalists were not timed again, so the winner is that of the first timings";
                    let fix = "run the same command with --log, on the GPU";
                    self.compiler.system.warn(Warning::new(Code::ApproximateValue, message, fix));
                }
                Ok(Some(winners[0]))
            }
            Err(error) => {
                result.error = Some(error);
                Ok(None)
            }
        }
    }

    fn warn_of_left(&self, result: &TuneResult) {
        let system = self.compiler.system;
        if result.runs.is_empty() && result.left == 0 {
            system.warn(Warning::new(
                Code::BadParam,
                "`where` leaves out every point",
                "loosen it",
            ));
        }
    }
}
