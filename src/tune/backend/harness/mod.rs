//! Runs the points of a sweep in cuprobe's own harness, which takes a kernel's arguments as data.
//!
//! `plan` works out a variant's launch. A `bench` is one GPU: it keeps the harness's `process`
//! running, with the arguments in its `memory`, holds each variant against an `answer`, and gets
//! its `timing`.

mod answer;
pub(crate) mod bench;
pub(crate) mod memory;
pub(crate) mod plan;
pub(crate) mod process;
pub(crate) mod timing;

use super::{
    Backend, Figures, Measured, Recorder, TrialOutcome,
    variants::compile::{CompiledVariant, VariantCompiler},
};
use crate::{
    Code, Error, Run, Warning,
    base::error::Result,
    compile::{Compiler, tracker::JobInputs},
    gpus::slot::DeviceSlot,
    host::parallel::{self, lock},
    kernel::shared,
    probe::points::at_point,
    tune::{
        Trial,
        space::{Space, filter::Filter},
        spec::{formula::Scope, problem::Problem},
    },
};
use bench::{Bench, Task, Tried};
use plan::{Launcher, Plan, Runnable};
use process::HarnessCode;
use serde_json::{Map, Value, json};
use std::{
    collections::HashMap,
    sync::{Arc, Mutex, OnceLock},
    time::{Duration, Instant},
};
use timing::Timing;

const MOST_REFERENCE_TRIES: usize = 5;

/// One model of GPU. It lasts from one size to the next.
pub(crate) struct Model<'a> {
    pub slot: &'a DeviceSlot,
    pub variants: VariantCompiler<'a>,
    pub reference: Option<VariantCompiler<'a>>,
    /// One for each GPU; none if nothing is run.
    pub benches: Vec<Mutex<Bench<'a>>>,
    pub code: OnceLock<Result<HarnessCode>>,
    /// Of the first compile to end, which on a budget has one point.
    pub compile_time: OnceLock<Duration>,
}

/// What is known of one model of GPU at one size.
#[derive(Default)]
pub(crate) struct SizeState {
    is_preparing: Mutex<()>,
    reference: OnceLock<Result<Option<Runnable>>>,
    /// By the digest of the launch.
    tried: Mutex<HashMap<u128, Result<Tried>>>,
    /// The best time so far of the variants that gave each answer.
    best_ms: Mutex<HashMap<Option<u64>, (f64, usize)>>,
}

/// The back end for one size. Its slots are models of GPU.
pub(crate) struct Harnessed<'a, 'b> {
    pub compiler: &'b Compiler<'b>,
    pub models: &'b [Model<'a>],
    pub launcher: &'b Launcher<'b>,
    pub reference: Option<&'b Launcher<'b>>,
    pub problem: &'b Problem<'b>,
    pub space: &'b Space<'b>,
    pub filter: &'b Filter<'b>,
    /// Of each launch.
    pub deadline: Duration,
    /// For each model.
    pub states: Vec<SizeState>,
    pub data_digest: OnceLock<Result<u128>>,
}

fn values_of(
    runnable: &Runnable,
    Tried { timing, answer, is_outvoted }: Tried,
    slot: &DeviceSlot,
) -> Map<String, Value> {
    let (shape, rate) = (runnable.shape, runnable.variant.arithmetic);
    let peak = rate
        .zip(slot.facts.as_ref())
        .and_then(|(rate, gpu)| rate.tflops(gpu, gpu.clock_mhz?.into()));
    let values = json!({
        "ms": timing.ms, "spread": timing.spread, "launches": timing.launches,
        "grid": shape.grid, "block": shape.block, "cluster": shape.cluster,
        "dynamic_smem_bytes": shape.dynamic_smem_bytes, "cooperative": shape.is_cooperative,
        "peak_gflop_per_s": peak.map(|tflops| timing::rounded(1e3 * tflops)),
        "launch": format!("{:032x}", runnable.digest),
        "answer": answer.map(|checksum| format!("{checksum:016x}")), "outvoted": is_outvoted,
    });
    values.as_object().cloned().unwrap_or_default()
}

impl SizeState {
    /// The best time of a variant that is right or, for all that is known yet, agrees with most.
    pub(crate) fn best_ms(&self) -> f64 {
        let all = lock(&self.best_ms);
        let most = all.values().map(|(_, count)| *count).max().unwrap_or(0);
        let leading = all.values().filter(|(_, count)| *count == most).map(|(ms, _)| *ms);
        leading.reduce(f64::max).unwrap_or(f64::INFINITY)
    }

    fn note(&self, tried: &Tried) {
        let mut all = lock(&self.best_ms);
        let (ms, count) = all.entry(tried.answer).or_insert((f64::INFINITY, 0));
        (*ms, *count) = (ms.min(tried.timing.ms), *count + 1);
    }
}

impl Harnessed<'_, '_> {
    fn plan_reference(&self, slot: usize) -> Result<Option<Runnable>> {
        let model = &self.models[slot];
        let (Some(launcher), Some(compiler)) = (self.reference, &model.reference) else {
            return Ok(None);
        };
        let mut first_error = None;
        // A source may refuse some of its points, even where the reference has no use for them.
        for number in self.space.some_points(MOST_REFERENCE_TRIES) {
            let (point, params) = (self.space.point(number), self.space.params(number));
            let variant = Arc::new(compiler.compile_alone(&point)?);
            let scope = Scope { params: &params, device: model.slot.facts.as_ref() };
            match launcher.plan((compiler, &variant), self.problem, scope, &|_| Ok(true))? {
                Plan::Ready(runnable, _) => return Ok(Some(*runnable)),
                Plan::Failed(error, _) => drop(first_error.get_or_insert(at_point(error, &params))),
                Plan::RuledOut(_) => {}
            }
        }
        first_error.map_or(Ok(None), |error| Err(error.about("the reference")))
    }

    /// With `leader`, the variants are held against that one of them.
    fn task<'c>(&'c self, slot: usize, leader: Option<&'c Runnable>) -> Result<Task<'c>> {
        let model = &self.models[slot];
        let (code, reference) = parallel::both(
            || model.code.get_or_init(|| HarnessCode::compile(self.compiler, model.slot.arch)),
            || self.states[slot].reference.get_or_init(|| self.plan_reference(slot)),
        );
        let reference = reference.as_ref().map_err(Clone::clone)?.as_ref();
        Ok(Task {
            code: code.as_ref().map_err(Clone::clone)?,
            problem: self.problem,
            standard: leader
                .map(|it| (it, "other variants give"))
                .or(reference.map(|it| (it, "the reference gives"))),
            deadline: self.deadline,
        })
    }

    /// Compiles the harness, starts it on each GPU, and gives it the arguments.
    fn prepare_benches(&self, slot: usize) -> Result<()> {
        let task = self.task(slot, None)?;
        parallel::map(&self.models[slot].benches, |bench| lock(bench).prepare(task))
            .into_iter()
            .collect()
    }

    pub(crate) fn plan(
        &self,
        Trial { slot, point }: Trial,
        variant: &Arc<CompiledVariant>,
    ) -> Result<Plan> {
        let (model, params) = (&self.models[slot], &self.space.params(point));
        let scope = Scope { params, device: model.slot.facts.as_ref() };
        let keeps = |figures: &Figures| self.filter.keeps_kernel(slot, params, figures);
        self.launcher.plan((&model.variants, variant), self.problem, scope, &keeps)
    }

    /// What `work` gives on the model's first GPU, with the variants held against any `leader`.
    fn on_first_gpu<T>(
        &self,
        slot: usize,
        leader: Option<&Runnable>,
        work: impl FnOnce(&mut Bench<'_>, Task<'_>) -> Result<T>,
    ) -> Result<T> {
        work(&mut lock(&self.models[slot].benches[0]), self.task(slot, leader)?)
    }

    /// Runs a variant once more. The inner error says why it is wrong.
    pub(crate) fn check(
        &self,
        slot: usize,
        leader: Option<&Runnable>,
        runnable: &Runnable,
    ) -> Result<Result<()>> {
        self.on_first_gpu(slot, leader, |bench, task| bench.check_variant(task, runnable))
    }

    /// Checks the finalists once more, and times them against each other for about `most_ms`.
    pub(crate) fn race(
        &self,
        slot: usize,
        leader: Option<&Runnable>,
        finalists: &[(&Runnable, f64)],
        most_ms: f64,
    ) -> Result<Result<Vec<Timing>>> {
        let (runnables, first_ms): (Vec<_>, Vec<_>) = finalists.iter().copied().unzip();
        self.on_first_gpu(slot, leader, |bench, task| {
            bench.race(task, &runnables, &first_ms, most_ms)
        })
    }

    /// Variants with the same code and launch are tried once.
    fn try_once(
        &self,
        slot: usize,
        bench: &Mutex<Bench<'_>>,
        task: Task<'_>,
        runnable: &Runnable,
    ) -> Result<Result<Tried>> {
        let state = &self.states[slot];
        if let Some(known) = lock(&state.tried).get(&runnable.digest) {
            return Ok(known.clone());
        }
        let tried = lock(bench).try_variant(task, runnable, state.best_ms())?;
        tried.iter().for_each(|tried| state.note(tried));
        lock(&state.tried).insert(runnable.digest, tried.clone());
        Ok(tried)
    }

    /// With no `gpu`, the variant is only planned.
    fn outcome(
        &self,
        trial: Trial,
        variant: &Arc<CompiledVariant>,
        gpu: Option<(&Mutex<Bench<'_>>, Task<'_>)>,
    ) -> Result<TrialOutcome> {
        let mut run = Run::new(
            self.space.params(trial.point),
            variant.arch,
            self.models[trial.slot].slot.ordinal(),
        );
        match self.plan(trial, variant)? {
            Plan::RuledOut(figures) => return Ok(TrialOutcome::RuledOut(vec![figures])),
            Plan::Failed(error, figures) => (run.error, run.kernel) = (Some(error), figures),
            Plan::Ready(runnable, figures) => {
                run.kernel = Some(figures);
                let tried =
                    gpu.map(|(bench, task)| self.try_once(trial.slot, bench, task, &runnable));
                match tried.transpose()? {
                    Some(Ok(tried)) => {
                        run.values = values_of(&runnable, tried, self.models[trial.slot].slot)
                    }
                    Some(Err(error)) => run.error = Some(error),
                    None => {}
                }
            }
        }
        // A harness that ends with no word from CUDA was most likely stopped from outside.
        let was_stopped =
            |error: &Error| error.code() == Code::ProbeFailed && error.cuda().is_none();
        let is_final = !variant.is_unfinished && !run.error.as_ref().is_some_and(was_stopped);
        Ok(Measured { admitted_by: run.kernel.clone(), run, is_final }.into())
    }

    /// Of all that a point's result depends on besides its code.
    fn launch_digest(&self, Trial { slot, point }: Trial) -> Result<u128> {
        let mut text = self.data_digest.get_or_init(|| self.problem.digest()).clone()?.to_string();
        let scope = Scope {
            params: &self.space.params(point),
            device: self.models[slot].slot.facts.as_ref(),
        };
        for rule in self.launcher.rules.rules().chain(self.problem.scalars()) {
            text += &rule.describe(scope);
        }
        Ok(xxhash_rust::xxh3::xxh3_128(text.as_bytes()))
    }
}

impl Backend for Harnessed<'_, '_> {
    type Compiled = Arc<CompiledVariant>;
    type Outcome = TrialOutcome;

    const MOST_IN_COMPILE: usize = shared::MOST_POINTS;

    fn batch_size(&self, threads: usize) -> usize {
        shared::MOST_POINTS * threads.max(4)
    }

    fn group(&self, slot: usize, points: Vec<usize>) -> Result<Vec<Vec<usize>>> {
        self.models[slot].variants.group(points, self.space)
    }

    fn compile(&self, slot: usize, points: &[usize]) -> Result<Vec<Self::Compiled>> {
        let points: Vec<_> = points.iter().map(|number| self.space.point(*number)).collect();
        let compile = || {
            let (model, started) = (&self.models[slot], Instant::now());
            let variants = model.variants.compile(&points)?;
            model.compile_time.get_or_init(|| started.elapsed());
            Ok(variants)
        };
        // A GPU takes a second to wake, so the first to come has it do that meanwhile.
        let Ok(_first) = self.states[slot].is_preparing.try_lock() else { return compile() };
        let (prepared, variants) = parallel::both(|| self.prepare_benches(slot), compile);
        variants.and_then(|variants| prepared.map(|()| variants))
    }

    fn measure(
        &self,
        slot: usize,
        batch: &[(usize, Self::Compiled)],
        recorder: &dyn Recorder<TrialOutcome>,
    ) -> Result<()> {
        let (task, queue) = (self.task(slot, None)?, Mutex::new(batch.iter()));
        let work = |bench: Option<&Mutex<Bench<'_>>>| {
            while recorder.has_time() {
                let Some((point, variant)) = lock(&queue).next() else { break };
                let trial = Trial { slot, point: *point };
                recorder
                    .record(trial, self.outcome(trial, variant, bench.map(|it| (it, task)))?)?;
            }
            Ok(())
        };
        match &self.models[slot].benches[..] {
            [] => work(None),
            benches => parallel::map(benches, |bench| work(Some(bench))).into_iter().collect(),
        }
    }

    fn inputs(&self, trial: Trial) -> Result<Vec<Arc<JobInputs>>> {
        let model = &self.models[trial.slot];
        let mut inputs = vec![Arc::new(JobInputs {
            own_digest: self.launch_digest(trial)?,
            ..JobInputs::default()
        })];
        if let Some(reference) = &model.reference {
            inputs.push(reference.inputs(&self.space.any_point())?);
        }
        inputs.push(model.variants.inputs(&self.space.point(trial.point))?);
        Ok(inputs)
    }

    fn warnings(&self) -> Vec<Warning> {
        self.models.iter().flat_map(|model| model.variants.warnings()).collect()
    }
}
