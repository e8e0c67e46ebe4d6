//! The commands, and the parser that is made of them.

use super::{output::Output, overview};
use clap::{ArgMatches, Args, Command, FromArgMatches};
use cuprobe::Error;
use std::ffi::OsString;

/// The outer error is a wrong command line.
type Outcome = Result<Result<u8, Error>, clap::Error>;

struct Subcommand {
    name: &'static str,
    about: &'static str,
    example: &'static str,
    add_options: fn(Command) -> Command,
    run: fn(&mut ArgMatches, &Output) -> Outcome,
}

macro_rules! subcommand {
    ($name:literal, $module:ident, $about:literal, $example:literal) => {
        Subcommand {
            name: $name,
            about: $about,
            example: concat!("Example:\n  ", $example),
            add_options: super::$module::Args::augment_args,
            run: |matches, out| run_with(super::$module::run, matches, out),
        }
    };
}

const SUBCOMMANDS: &[Subcommand] = &[
    subcommand!(
        "sm-count",
        sm_count,
        "Print a GPU's number of streaming multiprocessors",
        "cuprobe sm-count --device 0 --arch 90a"
    ),
    subcommand!(
        "get",
        get,
        "Print one field or driver attribute of a GPU",
        "taskset -c \"$(cuprobe get cpu_affinity --device 1)\" ./train"
    ),
    subcommand!("devices", devices, "Describe every visible GPU", "cuprobe devices --json"),
    subcommand!(
        "toolkits",
        toolkits,
        "List every nvcc and say which one is used, or install one",
        "cuprobe toolkits"
    ),
    subcommand!(
        "doctor",
        doctor,
        "Prove that the toolchain works, or name the cause and a fix",
        "cuprobe doctor --compile-only --arch \"80;90a\""
    ),
    subcommand!(
        "explain",
        explain,
        "Say what an error number, name or code means",
        "cuprobe explain 209"
    ),
    subcommand!("gpus", gpus, "List the built-in catalog of GPUs", "cuprobe gpus h100"),
    subcommand!(
        "snapshot",
        snapshot,
        "Record this machine's GPUs, driver and toolkit as JSON",
        "cuprobe snapshot -o node.json --launcher \"srun --gpus=1\""
    ),
    subcommand!(
        "diff",
        diff,
        "Compare snapshots, and point out the odd machines",
        "cuprobe diff nodes/*.json"
    ),
    subcommand!(
        "emit",
        emit,
        "Print a build's targets and launch constants, for nvcc, Make, CMake and others",
        "cuprobe emit --format cmake --gpu h100-sxm -o cuprobe.cmake"
    ),
    subcommand!("probes", probes, "List the built-in probes", "cuprobe probes"),
    subcommand!("new", new, "Write a working probe to start from", "cuprobe new saxpy.cu"),
    subcommand!(
        "render",
        render,
        "Print the source that `run` would compile",
        "cuprobe render saxpy.cu --arch 90a --set BLOCK=128"
    ),
    subcommand!(
        "run",
        run,
        "Compile and run a probe, or sweep its parameters. It runs with your rights",
        "cuprobe run saxpy.cu --sweep BLOCK=64,256,1024 --min ms"
    ),
    subcommand!(
        "features",
        features,
        "Say which instructions each target has",
        "cuprobe features --arch \"80;90;90a\""
    ),
    subcommand!(
        "occupancy",
        occupancy,
        "Work out blocks per SM, the grid and waves from a kernel's needs",
        "cuprobe occupancy --registers 64 --block 256 --gpu a100,h100-sxm"
    ),
    subcommand!(
        "kernel",
        kernel,
        "Report the registers, spills and launch of each kernel in a file",
        "cuprobe kernel saxpy.cu --gpu h100-sxm --sweep BLOCK=128,256"
    ),
    subcommand!(
        "measure",
        measure,
        "Measure the bandwidth, arithmetic and latency that a GPU delivers",
        "cuprobe measure memory tensor --html gpu.html"
    ),
    subcommand!("cache", cache, "Show or empty the cache", "cuprobe cache clean"),
    subcommand!(
        "completions",
        completions,
        "Print a script that completes commands in a shell",
        "source <(cuprobe completions bash)"
    ),
];

// The order puts them after a command's own options in its help.
#[derive(Args)]
#[command(next_display_order = 100)]
struct Everywhere {
    /// Print one JSON object
    #[arg(long, global = true)]
    json: bool,
    /// Show every command that is run
    #[arg(short, long, global = true)]
    verbose: bool,
}

fn run_with<A: FromArgMatches>(
    run: fn(&A, &Output) -> Result<u8, Error>,
    matches: &mut ArgMatches,
    out: &Output,
) -> Outcome {
    Ok(run(&A::from_arg_matches_mut(matches)?, out))
}

impl Subcommand {
    fn named(name: &str) -> Option<&'static Self> {
        SUBCOMMANDS.iter().find(|subcommand| subcommand.name == name)
    }

    fn parser(&self) -> Command {
        (self.add_options)(Command::new(self.name)).about(self.about).after_help(self.example)
    }
}

fn root() -> Command {
    Everywhere::augment_args(Command::new("cuprobe"))
        .about("Answers questions about a CUDA machine. With no command, it gives an overview")
        .version(env!("CARGO_PKG_VERSION"))
        .args_conflicts_with_subcommands(true)
}

pub(super) fn whole_parser() -> Command {
    overview::Args::augment_args(root()).subcommands(SUBCOMMANDS.iter().map(Subcommand::parser))
}

/// clap prepares every command that it knows of, which would be a tenth of a cached answer.
fn parser_for(args: &[OsString]) -> Command {
    match args.get(1).and_then(|word| Subcommand::named(word.to_str()?)) {
        Some(only) => root().subcommand(only.parser()),
        None => whole_parser(),
    }
}

/// Gives the exit status, unless the command line is wrong or asks for help.
pub(super) fn run(args: &[OsString]) -> Result<u8, clap::Error> {
    let mut matches = parser_for(args).try_get_matches_from(args)?;
    let Everywhere { json, verbose } = Everywhere::from_arg_matches_mut(&mut matches)?;
    let out = Output { json, verbose };
    let chosen = matches.remove_subcommand();
    let outcome = match chosen.and_then(|(name, own)| Some((Subcommand::named(&name)?, own))) {
        Some((subcommand, mut own)) => (subcommand.run)(&mut own, &out),
        None => run_with(overview::run, &mut matches, &out),
    };
    Ok(outcome?.unwrap_or_else(|error| out.fail(&error)))
}
