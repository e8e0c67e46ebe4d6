//! Runs an author's probe at each point of a sweep.

mod result;

pub use result::{Rendered, Run, Sweep};

use crate::{
    Arch, Code, Error, Probe, Source, Target,
    base::{error::Result, text},
    compile::{
        source::{Compiler, Outcome},
        template::{self, read_program},
    },
    exec::values::Printed,
    exec::{
        protocol::Reply,
        run::{self, Job},
    },
    gpus::place::{self, Place, Placement},
    gpus::{Query, failure, live::Listing},
    host::{
        parallel::{self, Pool},
        process::{Ending, Output},
        system::{Progress, System},
    },
    probe::{
        self, Unit,
        points::{self, Point},
    },
    toolkit::nvcc::Nvcc,
};
use serde_json::Map;
use std::ffi::OsString;

/// Programs wait in memory for their turn, so only this many per thread are compiled ahead.
const AHEAD: usize = 32;
/// Of a probe that floods its output, the start is kept.
const KEPT_OF_FLOOD: usize = 64 << 10;

/// Into a pipe, stdout is kept in a buffer, which a probe that crashes or is stopped would lose.
const LINE_BUFFERING: &str = "#include <stdio.h>\n\
    static const int cuprobe_buffering = setvbuf(stdout, 0, _IOLBF, 4096);\n";

fn source_for(unit: &Unit, point: &Point, place: &Place, arch: Arch) -> String {
    match probe::query_template(&unit.name, arch).filter(|_| unit.is_built_in) {
        Some((template, _)) => template.render(),
        None => LINE_BUFFERING.to_owned() + &unit.render(point, arch, place.facts.as_ref()),
    }
}

pub(crate) fn render(
    system: &System,
    query: &Query<'_>,
    placement: Placement,
    probe: &Probe,
) -> Result<Rendered> {
    let unit = Unit::load(probe)?;
    let places = place::choose(system, query, placement)?;
    if unit.points.count() > 1 || places.len() > 1 {
        return Err(Error::new(Code::BadParam, "only one point can be rendered at a time")
            .with_fix("give each parameter one value, and name one device"));
    }
    let (point, place) = (unit.points.get(0), &places[0]);
    // A toolkit may know the arch by another name.
    let named = query.access.tools.select(system).and_then(|nvcc| nvcc.resolve(place.arch));
    let source = source_for(&unit, &point, place, named.unwrap_or(place.arch));
    Ok(Rendered { source, params: points::as_map(&point), warnings: system.take_warnings() })
}

/// Builds and runs one unit.
pub(crate) struct Runner<'a> {
    compiler: Compiler<'a>,
    unit: &'a Unit,
}

impl<'a> Runner<'a> {
    pub(crate) fn new(system: &'a System, nvcc: &'a Nvcc, unit: &'a Unit) -> Self {
        Self { compiler: Compiler::new(system, nvcc, unit), unit }
    }

    pub(crate) fn build(&self, point: &Point, place: &Place) -> Result<Outcome> {
        let Compiler { system, nvcc, .. } = self.compiler;
        let arch = nvcc.resolve(place.arch)?;
        let query = probe::query_template(&self.unit.name, arch).filter(|_| self.unit.is_built_in);
        if let Some((template, _)) = query {
            return Ok(Ok(template::compile(system, nvcc, &template)?.bytes.into()));
        }
        let args = ["-o".into(), "probe".into(), Target::machine_code(arch).gencode().into()];
        let args: Vec<OsString> = args.into_iter().chain(nvcc.missing_library_flag()).collect();
        let source = source_for(self.unit, point, place, arch);
        self.compiler.compile(&source, &args, &|scratch, _| read_program(scratch))
    }

    /// A failure of the probe is recorded in the run.
    pub(crate) fn run(
        &self,
        point: &Point,
        place: &Place,
        program: &Outcome,
        args: &[String],
    ) -> Result<Run> {
        let system = self.compiler.system;
        let mut run = Run {
            params: points::as_map(point),
            values: Map::new(),
            stdout: String::new(),
            stderr: String::new(),
            error: None,
            arch: place.arch,
            ordinal: place.gpu.as_ref().ok().and_then(|gpu| gpu.ordinal),
        };
        let program = match program {
            Ok(program) => program,
            Err(error) => return Ok(Run { error: Some(error.clone()), ..run }),
        };
        let query = probe::query_template(&self.unit.name, place.arch);
        let query = query.filter(|_| self.unit.is_built_in).map(|(_, argument)| argument);
        let args: Vec<_> =
            query.flatten().map(String::from).into_iter().chain(args.to_vec()).collect();
        let job = Job { program, args: &args, visible: place.visible.as_deref(), files: &[] };
        let mut output = run::execute(system, &job)?;
        if matches!(output.ending, Ending::Flooded) {
            for text in [&mut output.stdout, &mut output.stderr] {
                text.truncate(
                    (0..=KEPT_OF_FLOOD).rfind(|at| text.is_char_boundary(*at)).unwrap_or(0),
                );
            }
        }
        let printed = Printed::parse(&output.stdout);
        run.error = self.failure(&output, &printed, place);
        run.values = match query {
            // What a failed program printed may be a -1, or half a number.
            _ if run.error.is_some() => printed.reported,
            Some(_) => device_values(system, &output).unwrap_or_else(|error| {
                run.error = Some(error);
                Map::new()
            }),
            None => printed.values(),
        };
        let stdout = if query.is_some() { String::new() } else { printed.stdout };
        Ok(Run { stdout, stderr: output.stderr, ..run })
    }

    fn failure(&self, output: &Output, printed: &Printed, place: &Place) -> Option<Error> {
        let env = &self.compiler.system.env;
        if output.succeeded() {
            return printed.unreadable.clone();
        }
        let name = &self.unit.name;
        let error = match (&printed.failure, &output.ending) {
            (Some(call), Ending::Exited(_)) => failure::in_probe(env, call),
            _ => {
                let general = output.failure(Code::ProbeFailed, name);
                let fix = match output.ending {
                    Ending::TimedOut(_) => "look for a loop that does not end, or raise --timeout",
                    Ending::Flooded => "have it print less",
                    _ => {
                        "have it exit with 0; it runs in a temporary directory, so its paths must be absolute"
                    }
                };
                Error::new(general.code(), general.message())
                    .with_evidence(text::excerpt(&output.stderr))
                    .with_fix(fix)
            }
        };
        let without_gpu = place.gpu.as_ref().err().filter(|_| self.unit.mentions_cuda());
        let blame = |error: Error, cause: &Error| {
            let fix = cause
                .fix()
                .filter(|_| error.cuda().is_some())
                .or(error.fix())
                .unwrap_or_default()
                .to_owned();
            error.with_evidence(format!("it had no GPU: {}", cause.message())).with_fix(fix)
        };
        Some(without_gpu.into_iter().fold(error, blame).with_exit_code(1))
    }
}

/// The known fields of the one GPU that a built-in query saw.
fn device_values(system: &System, output: &Output) -> Result<Map<String, serde_json::Value>> {
    let listing = Listing::of(system, &Reply::parse(&output.stdout)?, Source::Nvcc)?;
    if let Some((_, fault)) = listing.faults.into_iter().next() {
        return Err(fault);
    }
    let device = &listing.devices[0];
    let fields = crate::Device::FACTS.iter().map(|name| ((*name).to_owned(), device.field(name)));
    Ok(fields.filter(|(name, value)| !value.is_null() && name != "ordinal").collect())
}

pub(crate) fn run(
    system: &System,
    query: &Query<'_>,
    placement: Placement,
    probe: &Probe,
) -> Result<Sweep> {
    let unit = Unit::load(probe)?;
    let nvcc = query.access.tools.select(system)?;
    let places = place::choose(system, query, placement)?;
    if unit.mentions_cuda() {
        place::check_without_gpu(system, &places)?;
    }
    let (runner, pool) = (Runner::new(system, &nvcc, &unit), Pool::new(system));
    let count = unit.points.count();
    let [compiled, ran] =
        ["compiled", "ran"].map(|verb| Progress::new(system, verb, count * places.len()));

    let mut runs = Vec::new();
    let batch = (pool.size * AHEAD).div_ceil(places.len());
    for start in (0..count).step_by(batch) {
        let points: Vec<_> =
            (start..count.min(start + batch)).map(|i| unit.points.get(i)).collect();
        let jobs: Vec<_> = places
            .iter()
            .flat_map(|place| points.iter().map(move |point| (point, place)))
            .collect();
        let programs =
            pool.try_map(&jobs, |(point, place)| compiled.after(runner.build(point, place)))?;
        // Nothing compiles while a probe runs, since that would disturb its host-side timings.
        let on_one_gpu = |(place, programs): (&Place, &[Outcome])| {
            let run = |(point, program)| ran.after(runner.run(point, place, program, &[]));
            points.iter().zip(programs).map(run).collect::<Result<Vec<_>>>()
        };
        let by_gpu = parallel::map(places.iter().zip(programs.chunks(points.len())), on_one_gpu);
        let mut by_gpu: Vec<_> =
            by_gpu.into_iter().map(|runs| runs.map(Vec::into_iter)).collect::<Result<_>>()?;
        for _ in &points {
            runs.extend(by_gpu.iter_mut().filter_map(Iterator::next));
        }
    }
    Ok(Sweep { runs, warnings: system.take_warnings() })
}
