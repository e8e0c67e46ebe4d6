//! `run` with options: variants, constraints, a points file, a log, a shard, a search and a best
//! point to save.

pub(crate) mod options;
mod sink;
mod sources;

use super::choice::{Choice, saved_starts};
use crate::{
    Code, Declaration, Device, Probe, Warning,
    base::{error::Result, text},
    compile::Compiler,
    gpus::{
        Query,
        slot::{self, DeviceSlot, Placement},
    },
    host::{secrets::Secrets, system::System},
    kernel::names,
    probe::{
        Unit,
        expression::constraints::Constraints,
        mentions,
        points::{self, Point},
    },
    tune::{
        Trial,
        backend::{
            Backend, TrialOutcome,
            programs::Programs,
            runner::Runner,
            variants::{Variants, compile::VariantSource},
        },
        fingerprint::SourceFingerprint,
        session::{Session, budget::Budget},
        space::{
            Space,
            filter::Filter,
            points_file::PointsFile,
            searchable::{Searchable, lattice::Lattice},
            unused::{self, SweptSource},
        },
        store::{
            Store,
            log::{self, Log, Running, setup::Setup, validity::Current},
            tuned::{Key, Saver, origin::Origin},
        },
        strategy::{Strategy, search::Limits},
    },
};
use options::{RunOptions, SweepSummary};
use serde_json::Map;
use sink::{OnRun, RunSink};
use sources::Sources;
use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

/// What is asked of one sweep.
pub(crate) struct SweepRequest<'a> {
    pub probe: &'a Probe,
    pub options: &'a RunOptions,
    pub placement: Placement,
    /// Of each program or variant.
    pub deadline: Duration,
}

/// The points of `swept` and of the points file that `filter` keeps. `host` runs the variants.
fn choose_points<'a>(
    swept: &'a Unit,
    host: Option<&Unit>,
    declared: &[Declaration],
    points_file: Option<PointsFile>,
    filter: &'a Filter<'a>,
    options: &RunOptions,
) -> Result<Searchable<'a>> {
    let fixed: Point = host.map(|host| host.points.get(0)).unwrap_or_default();
    let mut known: Vec<&str> = swept.points.names().collect();
    known.extend(fixed.iter().map(|one| &*one.name));
    known.extend(Device::FACTS);
    if filter.has_figures {
        known.extend(names::NEEDS.iter().chain(&names::LAUNCH));
    }
    filter.constraints.check_names(&known)?;

    let space = match points_file {
        Some(mut file) => {
            let mut rows = std::iter::from_fn(|| file.next_point(declared).transpose());
            let space = Space::new(&swept.points, fixed, filter, Some(&mut rows))?;
            Searchable::listed(space, filter, options.shard)
        }
        None => Searchable::new(&swept.points, fixed, filter, options.shard)?,
    };
    if space.trials().is_none() && options.objective().is_none() {
        let fix = "sweep fewer values at a time, or search them with --min or --max";
        return Err(points::too_many(points::LIMIT).with_fix(fix));
    }
    if space.space.some_points(1).is_empty() {
        let warning = Warning::new(Code::BadParam, "--where leaves out every point", "loosen it");
        filter.system.warn(warning);
    }
    Ok(space)
}

/// How long the sweep may start points. On a machine with no GPU, such as a login node, a GPU's log
/// is only read: `setups` then takes that GPU, and there is no time for any other point.
fn time_limit(
    options: &RunOptions,
    slots: &[DeviceSlot],
    setups: &mut [Setup],
) -> Result<Duration> {
    if let Err(no_gpu) = &slots[0].gpu {
        if let Some(path) = &options.log {
            setups[0].gpu = log::logged_gpu(path, &slots[0])?;
        }
        if setups[0].gpu.is_some() {
            return Ok(Duration::ZERO);
        }
        if options.kernel.is_some() || options.save.is_some() {
            return Err(no_gpu.clone());
        }
    }
    Ok(options.budget.unwrap_or(Duration::MAX))
}

/// Refuses a name that varies although no source, constraint or probe uses it.
fn check_unused(
    compiler: &Compiler<'_>,
    source: SweptSource<'_>,
    host: Option<&Unit>,
    used_names: &[&str],
    columns: &[&str],
) -> Result<()> {
    let is_used_elsewhere = |name: &str| {
        used_names.contains(&name)
            || host
                .is_some_and(|host| host.has_text(&|text| mentions::as_variant_param(text, name)))
    };
    let names = source.unit.points.swept_names().chain(columns.iter().copied());
    unused::check(compiler, &[source], names.filter(|name| !is_used_elsewhere(name)))
}

/// Fails now for an entry that saving would refuse to replace. Only a `host` knows which kernel it
/// times, so those are checked that it plainly may.
fn check_saving(saver: &Saver, setups: &[Setup], swept: &Unit, host: Option<&Unit>) -> Result<()> {
    let mut kernels = BTreeSet::from([None]);
    if let Some(host) = host {
        let names = |unit: &Unit, name: &str| text::words(&unit.text).any(|word| word == name);
        let has_one_kernel = swept.text.matches("__global__").count() == 1;
        let may_be_timed =
            |name: &String| names(swept, name) && (has_one_kernel || names(host, name));
        let saved = saver.before.entries.iter().filter_map(|entry| entry.kernel.clone());
        kernels = saved.filter(may_be_timed).map(Some).collect();
    }
    for gpu in setups.iter().flat_map(|setup| &setup.gpu) {
        for kernel in &kernels {
            saver.check(Key { kernel: kernel.as_deref(), gpu, size: &Map::new() }, None)?;
        }
    }
    Ok(())
}

/// A sweep that lacks only its back end.
struct SweepState<'a> {
    system: &'a System,
    options: &'a RunOptions,
    points: &'a Searchable<'a>,
    filter: &'a Filter<'a>,
    slots: &'a [DeviceSlot],
    /// For each slot.
    setups: &'a [Setup],
    fingerprint: &'a SourceFingerprint<'a>,
    /// Not for a single run that is not stored, which cannot be mixed with those of another text.
    watches_sources: bool,
    secrets: Secrets,
    saver: Option<Saver>,
    running: Running,
    budget: Budget<'a>,
}

impl SweepState<'_> {
    fn strategy<'a>(
        &self,
        lattices: &'a [Lattice<'a>],
        log: Option<&Log<'_>>,
    ) -> Result<Box<dyn Strategy + 'a>> {
        let RunOptions { evaluations, budget, seed, .. } = *self.options;
        let has_budget = budget.is_some() && self.options.objective().is_some();
        let limits = Limits { evaluations, has_budget, seed };
        let earlier = |slot: usize| match &self.setups[slot].gpu {
            Some(gpu) => {
                saved_starts(self.saver.as_ref(), Key { kernel: None, gpu, size: &Map::new() })
            }
            None => Vec::new(),
        };
        Choice { lattices, trials: self.points.trials(), limits, wants_all: true }
            .strategy(log, &earlier)
    }

    fn run(
        &self,
        backend: &impl Backend<Outcome = TrialOutcome>,
        on_run: OnRun<'_>,
        summary: &mut SweepSummary,
    ) -> Result<()> {
        let Self { system, options, filter, slots, setups, fingerprint, .. } = *self;
        let (space, lattices) = (&self.points.space, self.points.lattices());
        let inputs_of = |trial: Trial| backend.inputs(trial);
        let runs_variants = options.kernel.is_some();
        let current =
            Current { slots, setups, sources: fingerprint, inputs_of: &inputs_of, runs_variants };
        let open = |path| Log::new(path, space, filter, current, &self.secrets, self.running);
        let log = options.log.as_deref().map(open);
        let session = Session {
            system,
            backend,
            store: log.as_ref().map(|log| log as &dyn Store<_>),
            budget: self.budget,
            check_sources: &|| {
                if self.watches_sources { fingerprint.check_headers() } else { Ok(()) }
            },
        };
        let mut strategy = self.strategy(&lattices, log.as_ref())?;
        let trials = lattices.iter().map(Lattice::most_points).sum();
        let mut sink = RunSink::new(on_run, options, slots.len(), trials, self.running.uses_gpu);
        let ending = session.run(&mut *strategy, &mut sink);

        (summary.left, summary.best) = (sink.left, sink.best());
        ending?;
        system.trouble.check()?;
        system.warn_all(fingerprint.warnings().chain(sink.points_left_warning(options)));
        sink.check_objective()?;
        if let Some(saver) = &self.saver {
            system.warn_all(sink.save(saver, space, &lattices, &current)?);
        }
        Ok(())
    }
}

/// Runs the sweep. Whatever ends it, `summary` says how far it came.
pub(crate) fn run(
    system: &System,
    query: &Query<'_>,
    request: &SweepRequest<'_>,
    on_run: OnRun<'_>,
    summary: &mut SweepSummary,
) -> Result<()> {
    let (started, env) = (Instant::now(), &system.env);
    let SweepRequest { probe, options, placement, deadline } = *request;

    // The caller's options and files are checked before any tool is started.
    options.check(placement.compile_only)?;
    let constraints = Constraints::parse(&options.r#where)?;
    let points_file = options.points.as_deref().map(PointsFile::open).transpose()?;
    let columns = points_file.as_ref().map(PointsFile::columns).unwrap_or_default();
    let most_points =
        options.objective().map_or(constraints.most_points(), |_| points::UNCHOSEN_LIMIT);
    let Sources { swept, declared, host } =
        Sources::load(probe, options.kernel.as_deref(), &columns, most_points)?;
    let flags: Vec<_> =
        probe.nvcc_flags().iter().map(|flag| flag.to_string_lossy().into_owned()).collect();
    let is_swept = |name: &str| {
        let is_given = columns.iter().chain(probe.params()).any(|(given, _)| given == name);
        is_given && !probe.set_names().iter().any(|set| set == name)
    };
    let any_point: Point = host.iter().chain([&swept]).flat_map(|it| it.points.get(0)).collect();
    let saver_at = |path| {
        Saver::new(
            path,
            Origin::new(path, &swept, env, &flags, points::as_map(&any_point), is_swept),
        )
    };
    let saver = options.save.as_deref().map(saver_at).transpose()?;
    let nvcc = query.access.tools.select(system)?;
    let slots = slot::choose(system, query, placement, &nvcc.facts.targets)?;

    // The space.
    let devices = slots.iter().map(|slot| slot.facts.as_ref()).collect();
    let filter = Filter { system, constraints: &constraints, devices, has_figures: host.is_some() };
    let source = VariantSource::new(swept, &options.instantiate, &slots)?;
    let swept = source.unit();
    let points = choose_points(swept, host.as_ref(), &declared, points_file, &filter, options)?;
    let space = &points.space;
    let fingerprint = SourceFingerprint::new(host.iter().chain([swept]).collect(), env);
    let watches_sources = options.log.is_some() || saver.is_some() || space.trials().len() != 1;
    let compiler =
        Compiler::new(system, &nvcc).tracked_by(watches_sources.then_some(&fingerprint.tracker));
    let in_first_slot =
        SweptSource { unit: swept, arch: slots[0].arch, device: slots[0].facts.as_ref() };
    let column_names: Vec<_> = columns.iter().map(|(name, _)| name.as_str()).collect();
    let used_names: Vec<_> = constraints.names().chain(source.names_in_instances()).collect();
    check_unused(&compiler, in_first_slot, host.as_ref(), &used_names, &column_names)?;

    // The store.
    let digest = fingerprint.digest_with(&options.instantiate);
    let setup_of = |slot| Setup::new(env, &nvcc, &flags, &digest, slot, host.is_some());
    let mut setups: Vec<_> = slots.iter().map(setup_of).collect();
    let limit = match placement.compile_only {
        true => options.budget.unwrap_or(Duration::MAX),
        false => time_limit(options, &slots, &mut setups)?,
    };
    if let Some(saver) = &saver {
        check_saving(saver, &setups, swept, host.as_ref())?;
    }

    let state = SweepState {
        system,
        options,
        points: &points,
        filter: &filter,
        slots: &slots,
        setups: &setups,
        fingerprint: &fingerprint,
        watches_sources,
        secrets: Secrets::of(env, &flags),
        saver,
        running: Running {
            deadline,
            has_time: !limit.is_zero(),
            uses_gpu: host.is_some() || swept.mentions_cuda(),
        },
        budget: Budget { limit, elapsed: &|| started.elapsed(), ..Budget::UNLIMITED },
    };
    let runner = Runner {
        compiler,
        unit: host.as_ref().unwrap_or(swept),
        is_compile_only: placement.compile_only,
    };
    if host.is_some() {
        let builds = source.builds(&nvcc);
        let variants = Variants::new(&runner, &builds, space, &filter, &slots, deadline)?;
        state.run(&variants, on_run, summary)
    } else {
        state.run(&Programs::new(runner, space, &slots), on_run, summary)
    }
}
