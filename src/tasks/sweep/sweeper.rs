//! A sweep with options, from its sources to its saved point.

use super::{
    batches::{Ended, Fate, Ledger},
    best::{Ranking, Saver},
    log::{GpuModel, Line, Log, Setup},
    options::{FinishedRun, RunOptions, SweepSummary},
    programs,
    sources::{Originals, Sources},
    space::{Filter, Rows, Space},
    variants::{self, Variants},
};
use crate::{
    Code, Error, Probe, Run, Warning,
    base::error::Result,
    gpus::{
        Query,
        place::{self, Place, Placement},
    },
    host::{reporter::Progress, system::System},
    probe::points::Point,
    tasks::kernel::{conditions::Conditions, variants::VariantSource},
    toolkit::{nvcc::Nvcc, variables},
};
use std::{
    fs::File,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

pub(crate) type OnRun<'a> = &'a mut (dyn FnMut(FinishedRun) -> Result<()> + Send);

/// What is asked of one sweep.
pub(crate) struct SweepRequest<'a> {
    pub probe: &'a Probe,
    pub options: &'a RunOptions,
    pub placement: Placement,
    /// Of each program or variant.
    pub deadline: Duration,
}

/// What is known of the runs so far. It does not grow with what they print.
struct Tally<'a> {
    on_run: OnRun<'a>,
    ranking: Option<Ranking>,
    left: usize,
    runs: usize,
    has_failures: bool,
}

/// The ledger of a sweep with options.
struct Books<'a, 'b> {
    request: &'a SweepRequest<'a>,
    started: Instant,
    space: &'a Space<'a>,
    places: &'a [Place],
    /// For each place.
    setups: Vec<Setup>,
    originals: Originals<'a>,
    /// Open only while there are points to run.
    log: Option<(Log, File)>,
    running: Option<Progress<'a>>,
    tally: Mutex<Tally<'b>>,
}

fn check(options: &RunOptions) -> Result<()> {
    let (has_min, has_max, saves) =
        (options.min.is_some(), options.max.is_some(), options.save.is_some());
    let (message, fix) = if has_min && has_max {
        ("--min and --max exclude each other", "give one of them")
    } else if saves && !has_min && !has_max {
        ("--save needs to know which point is the best", "add --min NAME or --max NAME")
    } else if saves && options.shard.is_some() {
        (
            "--save would record the best of one shard",
            "give each shard a --log, join them, and save from that log",
        )
    } else if saves && options.save == options.log {
        ("--save and --log name the same file", "give each a file of its own")
    } else {
        return Ok(());
    };
    Err(Error::new(Code::BadParam, message).with_fix(fix))
}

fn setup_of(
    system: &System,
    nvcc: &Nvcc,
    probe: &Probe,
    source: &str,
    place: &Place,
    keeps_target: bool,
) -> Setup {
    let own = probe.nvcc_flags().iter().map(|flag| flag.to_string_lossy().into_owned());
    Setup {
        source: source.to_owned(),
        flags: own.chain(variables::added_flags(&system.env)).collect(),
        toolkit: nvcc.facts.version.to_string(),
        target: place.arch,
        keeps_plain_target: keeps_target && place.arch.specific() != place.arch,
        gpu: place.gpu.as_ref().ok().map(GpuModel::of),
    }
}

impl<'b> Books<'_, 'b> {
    fn tally(&self) -> MutexGuard<'_, Tally<'b>> {
        self.tally.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn hand_over(
        &self,
        place: usize,
        number: usize,
        run: Option<Run>,
        is_from_log: bool,
    ) -> Result<()> {
        let mut tally = self.tally();
        tally.left -= 1;
        let Some(run) = run else { return Ok(()) };
        let position = number * self.places.len() + place;
        tally.runs += 1;
        tally.has_failures |= run.error.is_some();
        if let Some(ranking) = &mut tally.ranking {
            ranking.add(place, position, &run);
        }
        (tally.on_run)(FinishedRun { position, is_from_log, run })
    }

    /// Names the best run, and saves it for each model of GPU.
    fn conclude(&self, system: &System, saver: Option<&Saver>) -> Result<()> {
        let tally = self.tally();
        if tally.left > 0 {
            let mut message = format!("{} points are left", tally.left);
            if saver.is_some() {
                message += ", so --save records only the best of the others";
            }
            let fix = if self.request.options.log.is_some() {
                "run the same command again, on the GPU"
            } else {
                "with --log, the next sweep would run only those"
            };
            system.warn(Warning::new(Code::PointsLeft, message, fix));
        }
        let Some(ranking) = &tally.ranking else { return Ok(()) };
        if ranking.best(|_| true).is_none() && tally.runs > 0 && !tally.has_failures {
            return Err(ranking.never_reported());
        }
        let Some(saver) = saver else { return Ok(()) };
        for Setup { gpu, toolkit, .. } in &self.setups {
            let (Some(model), Some(best)) =
                (gpu, ranking.best(|place| self.setups[place].gpu == *gpu))
            else {
                return Err(ranking.never_reported().about("nothing was saved").with_exit_code(1));
            };
            saver.save(
                model,
                ranking,
                best,
                &self.space.point(best.position / self.places.len()),
                toolkit,
            )?;
        }
        Ok(())
    }
}

impl Ledger for Books<'_, '_> {
    fn point(&self, number: usize) -> Point {
        self.space.point(number)
    }

    fn record(&self, place: usize, number: usize, fate: Fate) -> Result<()> {
        let (here, setup) = (&self.places[place], self.setups[place].clone());
        let (ended, admitted_by, ruled_out) = match fate {
            Fate::Ran(ended) => (*ended, None, None),
            Fate::Admitted(ended, figures) => (*ended, Some(figures), None),
            Fate::RuledOut(figures) => {
                let run = Run::new(self.space.params(number), here.arch, here.ordinal());
                (Ended { run, is_final: true }, None, Some(figures))
            }
        };
        let mut line = Line::new(ended.run, self.request.deadline.as_secs_f64(), setup);
        line.admitted_by = admitted_by;
        line.ruled_out = ruled_out;
        let logged = match &self.log {
            Some((log, file)) if ended.is_final => log.add(file, &line),
            _ => Ok(()),
        };
        // A full disk must not cost the run as well.
        self.hand_over(place, number, line.ruled_out.is_none().then_some(line.run), false)?;
        self.running.as_ref().map_or(Ok(()), |running| running.after(Ok(())))?;
        logged
    }

    fn time_left(&self) -> Duration {
        let budget = self.request.options.budget.unwrap_or(Duration::MAX);
        budget.saturating_sub(self.started.elapsed())
    }

    fn check_sources(&self) -> Result<()> {
        let RunOptions { log, save, .. } = self.request.options;
        // A single run that is not stored cannot be mixed with those of another text.
        let is_single = self.space.numbers.iter().map(Vec::len).sum::<usize>() == 1;
        if is_single && log.is_none() && save.is_none() {
            return Ok(());
        }
        self.originals.check_headers()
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
    check(options)?;
    let conditions = Conditions::parse(&options.r#where)?;
    let rows = options.points.as_deref().map(Rows::open).transpose()?;
    let columns = rows.as_ref().map(Rows::columns).unwrap_or_default();
    let Sources { swept, declared, host } =
        Sources::load(probe, options.kernel.as_deref(), &columns, conditions.most_points())?;
    let saver = options.save.as_deref().map(|path| Saver::new(path, &swept)).transpose()?;
    let nvcc = query.access.tools.select(system)?;
    let places = place::choose(system, query, placement)?;

    let follows_gpu = place::named_arch(system, &query.selector)?.is_none();
    let gpus = places.iter().map(|place| (place.arch, place.facts.clone())).collect();
    let source = VariantSource::new(swept, gpus, follows_gpu)?;
    let swept = source.unit();
    let fixed = host.as_ref().map(|host| host.points.get(0)).unwrap_or_default();
    let mut space = Space::new(&swept.points, fixed, places.len());
    let filter = Filter { conditions: &conditions, has_figures: host.is_some(), places: &places };
    space.choose(system, &filter, rows, &declared)?;
    let mut queues = space.numbers.clone();
    for queue in &mut queues {
        queue.retain(|number| options.shard.is_none_or(|shard| shard.has(*number)));
    }

    let originals = Originals::new(host.iter().chain([swept]).collect(), &system.env);
    let keeps_target = host.is_some() && !follows_gpu;
    let mut setups: Vec<_> = places
        .iter()
        .map(|place| setup_of(system, &nvcc, probe, &originals.digest, place, keeps_target))
        .collect();
    let log = options.log.as_deref().map(Log::new);
    let only_reads = match &log {
        Some(log) => super::resume::adopt_gpu(log, &places[0], &mut setups[0])?,
        None => false,
    };
    if let Err(cause) = &places[0].gpu
        && !only_reads
        && (host.is_some() || saver.is_some())
    {
        return Err(cause.clone());
    }
    let left = queues.iter().map(Vec::len).sum();
    let tally = Tally {
        on_run,
        ranking: Ranking::new(options, places.len()),
        left,
        runs: 0,
        has_failures: false,
    };
    let mut books = Books {
        request,
        started,
        space: &space,
        places: &places,
        setups,
        originals,
        log: None,
        running: None,
        tally: Mutex::new(tally),
    };

    let sweep = || {
        if let Some(log) = &log {
            let resume = super::resume::Resume {
                system,
                log,
                space: &space,
                filter: &filter,
                setups: &books.setups,
                deadline,
            };
            resume.replay(&mut queues, &mut |place, number, run| {
                books.hand_over(place, number, run, true)
            })?;
        }
        let left = books.tally().left;
        if left == 0 || only_reads {
            return Ok(());
        }
        books.log = log.map(|log| log.open().map(|file| (log, file))).transpose()?;
        books.running = Some(Progress::new(&system.reporter, "ran", left));
        match &host {
            Some(host) => {
                let variants = Variants {
                    system,
                    nvcc: &nvcc,
                    host,
                    source: &source,
                    space: &space,
                    filter: &filter,
                    deadline,
                };
                variants::run(&variants, &queues, &books)
            }
            None => programs::run(system, &nvcc, swept, &places, &queues, &books),
        }
    };
    let ending = sweep().and_then(|()| system.trouble.check()).and_then(|()| {
        system.warn_all(books.originals.warnings());
        books.conclude(system, saver.as_ref())
    });
    let tally = books.tally();
    summary.left = tally.left;
    summary.best =
        tally.ranking.as_ref().and_then(|ranking| ranking.best(|_| true)).map(|best| best.position);
    ending
}
