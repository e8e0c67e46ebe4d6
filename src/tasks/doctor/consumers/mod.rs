//! Proves a consumer of the toolkit by building as it would.

pub(crate) mod cargo;
pub(crate) mod cmake;
pub(crate) mod host_files;
pub(crate) mod libraries;
mod outputs;
pub(crate) mod own_flags;
mod pytorch;
pub(crate) mod source;

use super::{
    Checks, DoctorOptions,
    diagnoser::{Diagnoser, change::Change},
    setup::{Failure, Outcome, Setup, Workdir},
};
use crate::{
    Code, Error, Event, Target, Verdict, Version,
    base::{error::Result, text},
    gpus::Query,
    host::{
        process::{Command, Output},
        scratch::{Purpose, Scratch},
    },
    plan::wanted::Wanted,
    tasks::inspect::{self, InspectOptions, gpus::Platform},
};
use libraries::{LIBRARIES, Library};
use std::path::{Path, PathBuf};

/// A kernel and its `main`, for the build tools to build.
const KERNEL_FILES: [(&str, &str); 2] = [
    ("consumer.cu", include_str!("../../../../probes/doctor/consumer.cu")),
    ("consumer_main.cpp", include_str!("../../../../probes/doctor/consumer_main.cpp")),
];

#[derive(Clone, PartialEq)]
pub(crate) enum Consumer {
    Source(Vec<PathBuf>),
    Python,
    Pytorch,
    Cmake,
    Cargo,
    Library(&'static Library),
}

impl Consumer {
    fn named(name: &str) -> Result<Self> {
        let mut all = vec![Self::Python, Self::Pytorch, Self::Cmake, Self::Cargo];
        all.extend(LIBRARIES.iter().map(Self::Library));
        let names: Vec<_> = all.iter().map(|consumer| consumer.ids()[0]).collect();
        let wanted = name.trim().to_lowercase();
        match names.iter().position(|name| *name == wanted) {
            Some(index) => Ok(all.swap_remove(index)),
            None => {
                let otherwise = format!("--for takes {}", names.join(", "));
                Err(Error::new(
                    Code::BadParam,
                    format!("{name:?} is nothing that the doctor builds for"),
                )
                .with_fix(text::suggest(&wanted, names, &otherwise)))
            }
        }
    }

    /// The consumers that the options ask for, each once.
    pub(crate) fn all_of(options: &DoctorOptions) -> Result<Vec<Self>> {
        let mut consumers = Vec::from_iter(source::checked(options)?.map(Self::Source));
        for name in &options.consumers {
            let consumer = Self::named(name)?;
            if !consumers.contains(&consumer) {
                consumers.push(consumer);
            }
        }
        if !cfg!(target_os = "linux") && !options.consumers.is_empty() {
            return Err(Error::new(Code::BadParam, "--for works on Linux alone")
                .with_fix("leave it out, and name a file of yours to build"));
        }
        Ok(consumers)
    }

    /// The checks that it adds.
    pub(crate) fn ids(&self) -> Vec<&'static str> {
        match self {
            Self::Source(_) => vec!["source"],
            Self::Python => vec!["python"],
            Self::Pytorch => vec!["pytorch", "pytorch-extension"],
            Self::Cmake => vec!["cmake"],
            Self::Cargo => vec!["cargo"],
            Self::Library(library) => vec![library.name],
        }
    }
}

/// What the earlier checks have established.
pub(crate) struct Context<'a> {
    pub query: &'a Query<'a>,
    pub wanted: &'a Wanted,
    /// Those of the toolchain's checks. Empty if these did not get that far.
    pub targets: &'a [Target],
    /// Whether `--arch` names the targets.
    pub has_arch_option: bool,
    /// Whether there are real or recorded GPUs to judge machine code against.
    pub has_gpus: bool,
    /// Those GPUs and the archs of `--arch`, which a package that is offered has to run on.
    pub platforms: &'a [Platform],
    /// The local GPU on which programs may start.
    pub ordinal: Option<u32>,
    pub driver: Option<Version>,
    /// Whether the test kernel compiles and links.
    pub can_build: bool,
}

impl Context<'_> {
    /// Whether the user named the targets, and so would name them to a build tool.
    fn has_named_targets(&self) -> bool {
        self.wanted.list.is_some() || self.wanted.recording.is_some()
    }

    /// Keeps a command from the GPUs unless they are being checked.
    fn confined(&self, command: Command) -> Command {
        match self.ordinal {
            Some(_) => command,
            None => command.var("CUDA_VISIBLE_DEVICES", ""),
        }
    }

    /// Runs one of the doctor's programs, which uses the GPU if it is given an ordinal.
    fn start(&self, work: &Workdir<'_>, command: Command, message: &str) -> Outcome<Output> {
        let command = self.confined(command).args(self.ordinal.map(|it| it.to_string()));
        work.run(&command, Code::ConsumerFailed, message)
    }

    /// Says how far a program of the doctor's was taken.
    fn extent(&self) -> String {
        match self.ordinal {
            Some(ordinal) => format!("runs on device {ordinal}"),
            None => "loads; no GPU was used".into(),
        }
    }

    /// Fails if one of the GPUs has no code in `file`. `subject` is what to call the file.
    fn check_kernels(&self, setup: &Setup, file: &Path, subject: &str) -> Outcome<()> {
        if !self.has_gpus {
            return Ok(());
        }
        let mut system = setup.system.clone();
        system.reporter = system.reporter.apart();
        let options =
            InspectOptions { archs: None, driver: None, strict: false, requires_native: false };
        let found = inspect::inspect(&system, std::slice::from_ref(self.query), &options, &[file])?;
        if found.files.iter().all(|file| file.modules == 0) {
            return Ok(());
        }
        let has_failure = |verdict: &&Verdict| verdict.files.iter().any(|file| file.fails_verdict);
        let Some(verdict) = found.verdicts.iter().find(has_failure) else {
            return Ok(());
        };
        let gpu = verdict.name.clone().unwrap_or_else(|| verdict.arch.to_string());
        let message = format!("{subject} does not run on {gpu}: {}", verdict.message);
        let error = Error::new(verdict.code.unwrap_or(Code::NoKernelImage), message);
        Err(Failure::beyond_experiment(error.with_fix(verdict.fix.clone().unwrap_or_default())))
    }
}

/// `setup`, with its `--nvcc` and `--ccbin` put where other tools look for them.
fn with_options_exported(setup: &Setup) -> Result<Setup> {
    let mut change = Change::default();
    if let Ok(nvcc) = setup.nvcc() {
        if setup.tools.nvcc.is_some() {
            change.0.extend(Change::naming_toolkit(setup, &nvcc.bin()).0);
        }
        if let (Some(_), Some(compiler)) = (&setup.tools.ccbin, &nvcc.caller.ccbin) {
            change.0.extend(Change::naming_compiler(setup, compiler).0);
        }
    }
    change.applied_to(setup, &Scratch::new(&setup.system, Purpose::Compile)?)
}

pub(crate) fn examine(
    consumer: &Consumer,
    diagnoser: &Diagnoser<'_>,
    context: &Context<'_>,
    options: &DoctorOptions,
    checks: &mut Checks,
) {
    let id = consumer.ids()[0];
    if !context.can_build && *consumer != Consumer::Pytorch {
        return;
    }
    diagnoser.setup.system.tell(Event::Progress(&format!("{id}: building")));
    let exported = |setup: &Setup| with_options_exported(setup).map_err(Failure::from);
    match consumer {
        Consumer::Source(files) => {
            checks.add(source::check(diagnoser, context, files, &options.flags));
        }
        // It builds nothing, and has checks of its own.
        Consumer::Python => {}
        Consumer::Pytorch => {
            if checks.add(diagnoser.check(id, &|setup| pytorch::import(setup, context)))
                && context.can_build
            {
                let step = |setup: &Setup| pytorch::extension(&exported(setup)?, context);
                checks.add(diagnoser.check("pytorch-extension", &step));
            }
        }
        Consumer::Cmake => {
            checks.add(diagnoser.check(id, &|setup| cmake::build(&exported(setup)?, context)));
        }
        Consumer::Cargo => {
            checks.add(diagnoser.check(id, &|setup| cargo::build(&exported(setup)?, context)));
        }
        Consumer::Library(library) => {
            checks.add(diagnoser.check(id, &|setup| library.build(setup, context)));
        }
    }
}
