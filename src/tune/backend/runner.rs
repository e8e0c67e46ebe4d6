//! Builds and runs a probe at one point, in one slot.

use super::Measured;
use crate::{
    Arch, Code, Error, Run, Source, Target,
    base::{error::Result, text},
    compile::{Compiler, Job, Outcome, Product, built_in, probe, tracker::JobInputs},
    exec::{
        protocol::Reply,
        run::{self, Invocation},
        values::Printed,
    },
    gpus::{failure, live::Listing, slot::DeviceSlot},
    host::{
        process::{Ending, Output},
        system::System,
    },
    probe::{
        Unit,
        points::{self, Point},
    },
};
use serde_json::Map;
use std::sync::Arc;

/// Of a probe that floods its output, the start is kept.
const KEPT_OF_FLOOD: usize = 64 << 10;

/// Into a pipe, stdout is kept in a buffer, which a probe that crashes or is stopped would lose.
const LINE_BUFFERING: &str = "#include <stdio.h>\n\
    static const int cuprobe_buffering = setvbuf(stdout, 0, _IOLBF, 4096);\n";

/// The source that is compiled for one point.
pub(crate) fn source_for(unit: &Unit, point: &Point, slot: &DeviceSlot, arch: Arch) -> Vec<u8> {
    match unit.device_template(point, arch) {
        Some(template) => template.render().into_bytes(),
        None => {
            [LINE_BUFFERING.as_bytes(), &unit.render(point, arch, slot.facts.as_ref())].concat()
        }
    }
}

pub(super) fn keep_start(text: &mut String) {
    let end = (0..=KEPT_OF_FLOOD).rfind(|at| text.is_char_boundary(*at));
    text.truncate(end.unwrap_or(0));
}

/// Whether the probe is known to have decided how it ended.
fn is_own_ending(system: &System, output: &Output) -> bool {
    match output.ending {
        Ending::NotStarted(_) => false,
        Ending::Exited(status) => {
            // A launcher that gets no node fails just as a silent probe does.
            let may_be_launchers =
                system.launcher.is_some() && !status.success() && output.stdout.is_empty();
            !may_be_launchers && !output.was_terminated()
        }
        Ending::TimedOut(_) | Ending::Flooded => true,
    }
}

pub(crate) struct Runner<'a> {
    pub compiler: Compiler<'a>,
    pub unit: &'a Unit,
    /// Whether a point is done once it is built.
    pub is_compile_only: bool,
}

impl<'a> Runner<'a> {
    pub(crate) fn new(compiler: Compiler<'a>, unit: &'a Unit) -> Self {
        Self { compiler, unit, is_compile_only: false }
    }

    fn job(&self, point: &Point, slot: &DeviceSlot) -> Result<Job<'a>> {
        let arch = self.compiler.nvcc.resolve(slot.arch)?;
        let source = source_for(self.unit, point, slot, arch);
        let mut job =
            probe::job(self.unit, source, Product::Program, &[Target::machine_code(arch)]);
        job.params.clone_from(point);
        if let Some(flag) = self.compiler.nvcc.missing_library_flag() {
            job.flags.insert(0, flag);
        }
        Ok(job)
    }

    pub(super) fn inputs(&self, point: &Point, slot: &DeviceSlot) -> Result<Arc<JobInputs>> {
        // All that these read is embedded in cuprobe.
        if self.unit.device_probe().is_some() {
            return Ok(Arc::default());
        }
        self.compiler.inputs_of(&self.job(point, slot)?)
    }

    /// Fails if the toolkit is broken, which stops the sweep.
    pub(crate) fn build(&self, point: &Point, slot: &DeviceSlot) -> Result<Outcome> {
        let arch = self.compiler.nvcc.resolve(slot.arch)?;
        if let Some(template) = self.unit.device_template(point, arch) {
            return built_in::build(&self.compiler, &template, &self.unit.flags);
        }
        self.compiler.compile(&self.job(point, slot)?)
    }

    /// A failure of the probe, or of its compile, is recorded in the run.
    pub(crate) fn run(
        &self,
        point: &Point,
        slot: &DeviceSlot,
        compiled: &Outcome,
        args: &[String],
    ) -> Result<Measured> {
        let system = self.compiler.system;
        let mut run = Run::new(points::as_map(point), slot.arch, slot.ordinal());
        let program = match compiled {
            Outcome::Built(_) if self.is_compile_only => return Ok(Measured::new(run, false)),
            Outcome::Built(built) => &built.bytes,
            Outcome::Rejected(rejection) => {
                let error =
                    probe::rejected(self.unit, &self.unit.name, point, &rejection.diagnostics);
                return Ok(Measured::new(Run { error: Some(error), ..run }, true));
            }
            Outcome::Unfinished(error) => {
                return Ok(Measured::new(Run { error: Some(error.clone()), ..run }, false));
            }
        };
        let device_probe = self.unit.device_probe();
        let args = match device_probe {
            Some(probe) => probe.args.iter().map(ToString::to_string).collect(),
            None => args.to_vec(),
        };
        let invocation =
            Invocation { program, args: &args, visible: slot.visible.as_deref(), files: &[] };
        let mut output = run::execute(system, &invocation)?;
        if matches!(output.ending, Ending::Flooded) {
            keep_start(&mut output.stdout);
            keep_start(&mut output.stderr);
        }

        let printed = Printed::parse(&output.stdout);
        let is_final = is_own_ending(system, &output);
        run.error = self.failure(&output, &printed, slot);
        if run.error.is_some() {
            // What a failed program printed may be a -1, or half a number.
            run.values = printed.reported;
        } else if device_probe.is_none() {
            run.values = printed.values();
        } else {
            match device_values(system, &output) {
                Ok(values) => run.values = values,
                Err(error) => run.error = Some(error),
            }
        }
        if device_probe.is_none() {
            run.stdout = printed.stdout;
        }
        Ok(Measured::new(Run { stderr: output.stderr, ..run }, is_final))
    }

    pub(super) fn failure(
        &self,
        output: &Output,
        printed: &Printed,
        slot: &DeviceSlot,
    ) -> Option<Error> {
        let env = &self.compiler.system.env;
        let name = &self.unit.name;
        if output.succeeded() {
            // A program that checks no status prints numbers even so.
            if let Err(cause) = &slot.gpu
                && self.unit.device_probe().is_none()
                && self.unit.needs_gpu()
            {
                let message =
                    format!("{name} uses the GPU and had none, so its output means nothing");
                let error = Error::new(Code::ProbeFailed, message).with_evidence(cause.message());
                return Some(error.with_fix(cause.fix().unwrap_or("run it on a GPU")));
            }
            return printed.unreadable.clone();
        }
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
        let mut error = error.with_exit_code(1);
        if self.unit.mentions_cuda()
            && let Err(cause) = &slot.gpu
        {
            error = error.with_evidence(format!("it had no GPU: {}", cause.message()));
            if error.cuda().is_some()
                && let Some(fix) = cause.fix()
            {
                error = error.with_fix(fix);
            }
        }
        Some(error)
    }
}

/// The known fields of the one GPU that a built-in query saw.
fn device_values(system: &System, output: &Output) -> Result<Map<String, serde_json::Value>> {
    let listing = Listing::of(system, &Reply::parse(&output.stdout)?, Source::Nvcc)?;
    if let Some((_, fault)) = listing.faults.into_iter().next() {
        return Err(fault);
    }
    let mut values = Map::new();
    for &name in crate::Device::FACTS {
        let value = listing.devices[0].field(name);
        if !value.is_null() && name != "ordinal" {
            values.insert(name.to_owned(), value);
        }
    }
    Ok(values)
}
