//! `tune`: tries a kernel's variants in cuprobe's own harness, at each size and on each model of GPU.
//!
//! `inputs` checks the spec before any tool starts. Each `size` is then a sweep of its own, and
//! `finals` finds its winner, after a `vote` if nothing says which output is right. `record` is what
//! a tuned file keeps of that, and `page` the report. `replay` searches a recording instead.

mod finals;
mod inputs;
mod page;
mod record;
pub(crate) mod replay;
pub(crate) mod result;
mod size;
mod vote;

use crate::{
    Code, Error, TuneOptions, TuneProgress, TuneSpec, Tuning, Via,
    base::error::Result,
    compile::Compiler,
    gpus::{
        Access, Query, clusters,
        live::inventory_probe,
        slot::{self, DeviceSlot, Placement},
    },
    host::{files, secrets::Secrets, system::System},
    probe::{Unit, points},
    toolkit::nvcc::Nvcc,
    tune::{
        backend::{
            harness::{Model, bench::Bench, memory},
            variants::compile::{VariantCompiler, VariantSource},
        },
        fingerprint::SourceFingerprint,
        space::unused::{self, SweptSource},
        spec::problem::Problem,
        store::{
            log::{
                self, Running,
                setup::{GpuModel, Setup},
            },
            tuned::{Saver, origin::Origin},
        },
    },
};
use inputs::Inputs;
use size::Tuner;
use std::{
    sync::{Mutex, OnceLock},
    time::{Duration, Instant},
};

pub(crate) type OnRun<'a> = &'a mut (dyn FnMut(TuneProgress<'_>) + Send);

/// What is asked of one tuning.
#[derive(Clone, Copy)]
pub(crate) struct TuneRequest<'a> {
    pub spec: &'a TuneSpec,
    pub options: &'a TuneOptions,
    pub placement: Placement,
    /// Of each launch.
    pub deadline: Duration,
}

/// The GPUs of each model.
fn choose_gpus(
    system: &System,
    query: &Query<'_>,
    request: TuneRequest<'_>,
    nvcc: &Nvcc,
    unit: &Unit,
) -> Result<Vec<Vec<DeviceSlot>>> {
    let without_gpu = |error: Error| match error.is_absence() {
        true => {
            let own = error.fix().unwrap_or_default().split("; --arch").next().unwrap_or_default();
            let fix =
                format!("{own}; with no GPU, --compile-only --gpu NAME compiles the variants");
            error.with_fix(fix)
        }
        false => error,
    };
    let TuneRequest { spec, options, placement, .. } = request;
    // The toolkit has enough to compile, and the prebuilt probe finds the same GPUs.
    let is_prebuilt =
        query.access.via == Via::Auto && inventory_probe(Via::Auto).prebuilt().is_ok();
    let access = &Access {
        via: if is_prebuilt { Via::Driver } else { query.access.via },
        ..query.access.clone()
    };
    let query =
        &Query { access, recording: query.recording.clone(), selector: query.selector.clone() };
    let slots = slot::choose(system, query, placement, &nvcc.facts.targets).map_err(without_gpu)?;
    if let Err(no_gpu) = &slots[0].gpu
        && !placement.compile_only
        && options
            .log
            .as_ref()
            .map(|path| log::logged_gpu(path, &slots[0]))
            .transpose()?
            .flatten()
            .is_none()
    {
        return Err(without_gpu(no_gpu.clone()));
    }
    let has_clusters =
        spec.cluster.is_some() || unit.has_text(&|text| text.contains("cluster_dims"));
    let mut models: Vec<Vec<DeviceSlot>> = Vec::new();
    for mut slot in slots {
        let model_of = |slot: &DeviceSlot| slot.facts.as_ref().map(GpuModel::of);
        match models.iter_mut().find(|gpus| model_of(&gpus[0]) == model_of(&slot)) {
            Some(gpus) => gpus.push(slot),
            None => {
                if has_clusters && !placement.compile_only {
                    clusters::add_capacities(system, query.access, slot.facts.as_mut_slice())?;
                }
                models.push(vec![slot]);
            }
        }
    }
    Ok(models)
}

fn check_memory(problem: &Problem<'_>, slot: &DeviceSlot) -> Result<()> {
    let Some(gpu) = &slot.facts else { return Ok(()) };
    let needed = memory::bytes_needed(problem).saturating_add(2 * gpu.l2_cache_bytes.unwrap_or(0));
    let Some(total) = gpu.total_memory_bytes.filter(|total| *total < needed) else { return Ok(()) };
    let gib = |bytes: u64| bytes as f64 / f64::from(1 << 30);
    let message = format!(
        "the arguments at {} need {:.1} GiB, and {} has {:.1}",
        serde_json::json!(problem.size),
        gib(needed),
        gpu.label(),
        gib(total)
    );
    Err(Error::new(Code::LimitExceeded, message)
        .with_fix("tune at a smaller size; each buffer has a copy, from which it is restored"))
}

/// The time for the next of `count` sizes, of which so many are `done`.
fn share_of(limit: Duration, elapsed: Duration, done: usize, count: usize) -> Duration {
    if limit == Duration::MAX || limit.is_zero() {
        return limit;
    }
    let share = limit.saturating_sub(elapsed) / (count - done) as u32;
    // However short the budget, there is to be one winner.
    if done == 0 { share.max(Duration::from_nanos(1)) } else { share }
}

/// Whatever has ended the tuning, the report shows what was finished.
fn with_report(ending: Result<()>, options: &TuneOptions, tuning: &Tuning) -> Result<()> {
    match &options.html {
        Some(path) if !tuning.results.is_empty() => {
            ending.and(files::write_whole(path, &tuning.to_html()))
        }
        _ => ending,
    }
}

/// Tunes at each size. Whatever ends it, `tuning` has what was finished.
pub(crate) fn run(
    system: &System,
    query: &Query<'_>,
    request: TuneRequest<'_>,
    on_run: OnRun<'_>,
    tuning: &mut Tuning,
) -> Result<()> {
    with_report(tune_sizes(system, query, request, on_run, tuning), request.options, tuning)
}

fn tune_sizes(
    system: &System,
    query: &Query<'_>,
    request: TuneRequest<'_>,
    on_run: OnRun<'_>,
    tuning: &mut Tuning,
) -> Result<()> {
    let (started, env) = (Instant::now(), &system.env);
    let TuneRequest { spec, options, placement, deadline } = request;
    options.check(placement.compile_only)?;
    let (inputs, unit, reference_unit) = Inputs::load(spec)?;
    let flags: Vec<_> = unit.flags.iter().map(|flag| flag.to_string_lossy().into_owned()).collect();
    let saver_at = |path| {
        let is_swept = |name: &str| {
            let is_given = spec.probe.params().iter().any(|(given, _)| given == name);
            is_given && !spec.probe.set_names().iter().any(|set| set == name)
        };
        let params = points::as_map(&unit.points.get(0));
        Saver::new(path, Origin::new(path, &unit, env, &flags, params, is_swept))
    };
    let saver = options.save.as_deref().map(saver_at).transpose()?;

    let nvcc = query.access.tools.select(system)?;
    let gpus = choose_gpus(system, query, request, &nvcc, &unit)?;
    let slots: Vec<_> = gpus.iter().map(|of_model| of_model[0].clone()).collect();
    for problem in &inputs.problems {
        slots.iter().try_for_each(|slot| check_memory(problem, slot))?;
    }
    let source_of =
        |unit, kernel: &String| VariantSource::new(unit, std::slice::from_ref(kernel), &slots);
    let source = source_of(unit, &spec.kernel)?;
    let reference = reference_unit.zip(spec.reference.as_ref());
    let reference = reference.map(|(unit, own)| {
        let reference = source_of(unit, &own.kernel);
        reference.map(|it| if own.source.is_none() { it.in_file_of(&source) } else { it })
    });
    let reference = reference.transpose()?;
    let (unit, sources) = (source.unit(), reference.iter().chain([&source]));
    let fingerprint = SourceFingerprint::new(sources.map(VariantSource::unit).collect(), env);
    let compiler = Compiler::new(system, &nvcc).tracked_by(Some(&fingerprint.tracker));
    let is_used =
        |name: &str| inputs.may_use(name) || source.names_in_instances().any(|it| it == name);
    let swept = SweptSource { unit, arch: slots[0].arch, device: slots[0].facts.as_ref() };
    unused::check(&compiler, &[swept], unit.points.swept_names().filter(|name| !is_used(name)))?;

    let builds = source.builds(&nvcc);
    let reference_builds = reference.as_ref().map(|it| it.builds(&nvcc)).unwrap_or_default();
    let (first, mut models) = (unit.points.get(0), Vec::new());
    for (at, slot) in slots.iter().enumerate() {
        let (swept, count) = (unit.points.swept_names().collect(), unit.points.count());
        let of_reference =
            |build| VariantCompiler::new(&compiler, build, &first, Default::default(), 1);
        let usable = gpus[at].iter().filter(|gpu| gpu.gpu.is_ok() && !placement.compile_only);
        models.push(Model {
            slot,
            variants: VariantCompiler::new(&compiler, &builds[at], &first, swept, count)?,
            reference: reference_builds.get(at).map(of_reference).transpose()?,
            benches: usable.map(|gpu| Mutex::new(Bench::new(system, gpu))).collect(),
            code: OnceLock::new(),
            compile_time: OnceLock::new(),
        });
    }

    let digest = fingerprint.digest_with(&["tune".into(), spec.kernel.clone()]);
    let mut setups: Vec<_> =
        slots.iter().map(|slot| Setup::new(env, &nvcc, &flags, &digest, slot, true)).collect();
    let mut limit = options.budget.unwrap_or(Duration::MAX);
    // On a machine with no GPU, such as a login node, a GPU's log is only read.
    if let (Err(_), Some(path)) = (&slots[0].gpu, &options.log) {
        (setups[0].gpu, limit) = (log::logged_gpu(path, &slots[0])?, Duration::ZERO);
    }
    let tuner = Tuner {
        request,
        inputs: &inputs,
        unit,
        compiler: &compiler,
        models: &models,
        slots: &slots,
        setups: &setups,
        fingerprint: &fingerprint,
        secrets: Secrets::of(env, &flags),
        running: Running { deadline, has_time: !limit.is_zero(), uses_gpu: true },
        saver,
        masks: OnceLock::new(),
    };
    tuner.check_saving()?;
    let mut earlier = Vec::new();
    for (done, problem) in inputs.problems.iter().enumerate() {
        let share = share_of(limit, started.elapsed(), done, inputs.problems.len());
        tuner.tune_size(problem, share, &mut earlier, on_run, &mut tuning.results)?;
    }
    system.warn_all(fingerprint.warnings());
    Ok(())
}
