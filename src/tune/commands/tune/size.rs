//! Tunes at one size.

use super::{
    OnRun, TuneRequest,
    finals::{self, Finals, Tried},
    inputs::Inputs,
};
use crate::{
    Code, Finalist, Run, TuneProgress, TuneResult, TuneRun, Warning,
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
        fingerprint::SourceFingerprint,
        session::{ResultSink, Session, budget::Budget},
        space::{Space, filter::Filter},
        spec::{
            formula::{Rule, Scope},
            problem::Problem,
        },
        store::{
            Store,
            log::{Log, Running, setup::Setup, validity::Current},
        },
        strategy::all::All,
    },
};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use std::sync::OnceLock;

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
    pub budget: Budget<'b>,
}

struct Sink<'a, 'b> {
    size: &'a Map<String, Value>,
    on_run: OnRun<'b>,
    /// For each model, as is `left`.
    runs: Vec<Vec<Tried>>,
    left: Vec<usize>,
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
        if let Some(run) = outcome.into_run() {
            (self.on_run)(TuneProgress {
                size: self.size,
                is_from_log,
                run: &tune_run(&run, self.size),
            });
            self.runs[trial.slot].push((trial.point, run));
        }
        Ok(())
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

    /// Tries the points, and gives how many of them each model has.
    fn sweep(
        &self,
        backend: &Harnessed<'_, '_>,
        sink: &mut Sink<'_, '_>,
    ) -> (Vec<usize>, Result<()>) {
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
            budget: self.budget,
            check_sources: &|| fingerprint.check_headers(),
        };
        let trials = space.trials().to_vec();
        let mut strategy = options
            .shard
            .map_or_else(|| All::new(trials.clone()), |shard| shard.of(trials.clone()));
        let count = |trials: &[Trial]| {
            (0..slots.len())
                .map(|slot| trials.iter().filter(|it| it.slot == slot).count())
                .collect()
        };
        sink.left = count(strategy.trials());
        (count(&trials), session.run(&mut strategy, sink))
    }

    /// Adds a result for each model, even if an error ends the tuning.
    pub(super) fn tune_size(
        &self,
        problem: &Problem<'_>,
        on_run: OnRun<'_>,
        results: &mut Vec<TuneResult>,
    ) -> Result<()> {
        let (system, size, inputs) = (self.compiler.system, problem.size, self.inputs);
        let devices = self.slots.iter().map(|slot| slot.facts.as_ref()).collect();
        let filter =
            Filter { system, constraints: &inputs.constraints, devices, has_figures: true };
        let fixed = size
            .iter()
            .map(|(name, value)| Binding::new(name, None, &value.as_i64().unwrap_or(0).into()));
        let space = Space::new(&self.unit.points, fixed.collect::<Result<_>>()?, &filter, None)?;
        let backend = Harnessed {
            compiler: self.compiler,
            models: self.models,
            launcher: &inputs.launcher,
            reference: inputs.reference.as_ref(),
            problem,
            space: &space,
            filter: &filter,
            deadline: self.request.deadline,
            states: self.models.iter().map(|_| SizeState::default()).collect(),
            data_digest: OnceLock::new(),
        };
        let mut sink =
            Sink { size, on_run, runs: vec![Vec::new(); self.models.len()], left: Vec::new() };
        let (points, mut ending) = self.sweep(&backend, &mut sink);
        for (slot, mut runs) in sink.runs.into_iter().enumerate() {
            let mut result = self.blank_result(slot, size);
            (result.points, result.left) = (points[slot], sink.left[slot]);
            if ending.is_err() && runs.is_empty() {
                continue;
            }
            if !self.request.placement.compile_only {
                let has_gpu = ending.is_ok() && !self.models[slot].benches.is_empty();
                let mut finals = Finals {
                    backend: &backend,
                    slot,
                    runs: &mut runs,
                    checked_by: inputs.checked_by,
                    has_gpu,
                };
                ending = ending.and(self.add_winner(&mut finals, &mut result));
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

    fn add_winner(&self, finals: &mut Finals<'_, '_>, result: &mut TuneResult) -> Result<()> {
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
            }
            Err(error) => result.error = Some(error),
        }
        Ok(())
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
