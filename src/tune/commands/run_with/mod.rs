//! `run` with options: variants, constraints, a points file, a log, a shard, a budget and a best
//! point to save.

pub(crate) mod options;
mod sink;
mod sources;

use crate::{
    Code, Declaration, Device, Probe, Warning,
    base::error::Result,
    gpus::{
        Query,
        slot::{self, DeviceSlot, Placement},
    },
    host::system::System,
    kernel::names,
    probe::{Unit, expression::constraints::Constraints, points::Point},
    tune::{
        backend::{
            Backend, TrialOutcome,
            programs::Programs,
            runner::Runner,
            variants::{Variants, compile::VariantSource},
        },
        fingerprint::SourceFingerprint,
        session::{Session, budget::Budget},
        space::{Rows, Space, filter::Filter, points_file::PointsFile},
        store::{
            Store,
            log::{self, Log, setup::Setup},
            tuned::Saver,
        },
        strategy::all::All,
    },
};
use options::{RunOptions, SweepSummary};
use sink::{OnRun, RunSink};
use sources::Sources;
use std::time::{Duration, Instant};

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
    filter: &Filter<'_>,
) -> Result<Space<'a>> {
    let fixed: Point = host.map(|host| host.points.get(0)).unwrap_or_default();
    let mut known: Vec<&str> = swept.points.names().collect();
    known.extend(fixed.iter().map(|one| &*one.name));
    known.extend(Device::FACTS);
    if filter.has_figures {
        known.extend(names::NEEDS.iter().chain(&names::LAUNCH));
    }
    filter.constraints.check_names(&known)?;

    let mut rows = points_file
        .map(|mut file| std::iter::from_fn(move || file.next_point(declared).transpose()));
    let space = Space::new(&swept.points, fixed, filter, rows.as_mut().map(|rows| rows as Rows))?;
    if space.trials().is_empty() {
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

/// A session, but for its back end.
struct SweepState<'a, 'b> {
    system: &'a System,
    strategy: All,
    log: Option<Log<'a>>,
    budget: Budget<'a>,
    /// `None` for a single run that is not stored, which cannot be mixed with those of another text.
    fingerprint: Option<&'a SourceFingerprint<'a>>,
    sink: RunSink<'b>,
}

impl SweepState<'_, '_> {
    fn run(&mut self, backend: &impl Backend<Outcome = TrialOutcome>) -> Result<()> {
        let session = Session {
            system: self.system,
            backend,
            store: self.log.as_ref().map(|log| log as &dyn Store<_>),
            budget: self.budget,
            check_sources: &|| self.fingerprint.map_or(Ok(()), SourceFingerprint::check_headers),
        };
        session.run(&mut self.strategy, &mut self.sink)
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
    let started = Instant::now();
    let SweepRequest { probe, options, placement, deadline } = *request;

    // The caller's options and files are checked before any tool is started.
    options.check()?;
    let constraints = Constraints::parse(&options.r#where)?;
    let points_file = options.points.as_deref().map(PointsFile::open).transpose()?;
    let columns = points_file.as_ref().map(PointsFile::columns).unwrap_or_default();
    let Sources { swept, declared, host } =
        Sources::load(probe, options.kernel.as_deref(), &columns, constraints.most_points())?;
    let saver = options.save.as_deref().map(|path| Saver::new(path, &swept)).transpose()?;
    let nvcc = query.access.tools.select(system)?;
    let slots = slot::choose(system, query, placement)?;
    let follows_gpu = slot::named_arch(system, &query.selector)?.is_none();

    // The space and the strategy.
    let devices = slots.iter().map(|slot| slot.facts.as_ref()).collect();
    let filter = Filter { system, constraints: &constraints, devices, has_figures: host.is_some() };
    let source = VariantSource::new(swept, &slots, follows_gpu);
    let space = choose_points(source.unit(), host.as_ref(), &declared, points_file, &filter)?;
    let trials = space.trials().to_vec();
    let strategy = match options.shard {
        Some(shard) => shard.of(trials),
        None => All::new(trials),
    };

    // The store.
    let fingerprint =
        SourceFingerprint::new(host.iter().chain([source.unit()]).collect(), &system.env);
    let keeps_target = host.is_some() && !follows_gpu;
    let setup_of =
        |slot| Setup::new(&system.env, &nvcc, probe, &fingerprint.digest, slot, keeps_target);
    let mut setups: Vec<_> = slots.iter().map(setup_of).collect();
    let limit = time_limit(options, &slots, &mut setups)?;
    let log = options
        .log
        .as_deref()
        .map(|path| Log::new(path, &space, &filter, &slots, &setups, deadline));
    let is_stored = log.is_some() || saver.is_some();

    let mut state = SweepState {
        system,
        sink: RunSink::new(on_run, options, slots.len(), strategy.len()),
        strategy,
        log,
        budget: Budget { limit, elapsed: &|| started.elapsed() },
        fingerprint: (is_stored || space.trials().len() > 1).then_some(&fingerprint),
    };
    let ending = match &host {
        Some(host) => {
            let runner = Runner::new(system, &nvcc, host);
            state.run(&Variants::new(&runner, &source, &space, &filter, &slots, deadline))
        }
        None => {
            state.run(&Programs::new(Runner::new(system, &nvcc, source.unit()), &space, &slots))
        }
    };

    let sink = state.sink;
    (summary.left, summary.best) = (sink.left, sink.best());
    ending?;
    system.trouble.check()?;
    system.warn_all(fingerprint.warnings().chain(sink.points_left_warning(options)));
    sink.check_objective()?;
    saver.map_or(Ok(()), |saver| sink.save(&saver, &space, &setups))
}
