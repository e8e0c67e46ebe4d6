//! The commands, and the parser that is made of them.

use super::{overview::OverviewCommand, *};
use clap::{ArgMatches, Args, Command, FromArgMatches, builder::Styles};

/// The commands, under the headings that the help has for them.
const GROUPS: &[(&str, &[Subcommand])] = &[
    (
        "Ask about GPUs",
        &[
            Subcommand::of::<sm_count::SmCountCommand>(
                "sm-count",
                "Print a GPU's number of streaming multiprocessors",
                "cuprobe sm-count --device 0 --arch 90a",
            ),
            Subcommand::of::<get::GetCommand>(
                "get",
                "Print one field or driver attribute of a GPU",
                "taskset -c \"$(cuprobe get cpu_affinity --device 1)\" ./train",
            ),
            Subcommand::of::<devices::DevicesCommand>(
                "devices",
                "Describe every visible GPU",
                "cuprobe devices --json",
            ),
            Subcommand::of::<gpus::GpusCommand>(
                "gpus",
                "List the built-in catalog of GPUs",
                "cuprobe gpus h100",
            ),
            Subcommand::of::<snapshot::SnapshotCommand>(
                "snapshot",
                "Record this machine's GPUs, driver and toolkit as JSON",
                "cuprobe snapshot -o node.json --launcher \"srun --gpus=1\"",
            ),
            Subcommand::of::<diff::DiffCommand>(
                "diff",
                "Compare snapshots, and point out the odd machines",
                "cuprobe diff nodes/*.json",
            ),
            Subcommand::of::<measure::MeasureCommand>(
                "measure",
                "Measure the bandwidth, arithmetic and latency that a GPU delivers",
                "cuprobe measure memory tensor --html gpu.html",
            ),
        ],
    ),
    (
        "Check a toolchain",
        &[
            Subcommand::of::<doctor::DoctorCommand>(
                "doctor",
                "Prove that the toolchain works, or name the cause and a fix",
                "cuprobe doctor --compile-only --arch \"80;90a\"",
            ),
            Subcommand::of::<explain::ExplainCommand>(
                "explain",
                "Say what an error, a message or a log means, and what to run next",
                "cuprobe explain - < build.log",
            ),
            Subcommand::of::<toolkits::ToolkitsCommand>(
                "toolkits",
                "List every nvcc and say which one is used, or install one",
                "cuprobe toolkits",
            ),
        ],
    ),
    (
        "Set up a build",
        &[
            Subcommand::of::<emit::EmitCommand>(
                "emit",
                "Print a build's targets and launch constants, for nvcc, Make, CMake and others",
                "cuprobe emit --format cmake --gpu h100-sxm -o cuprobe.cmake",
            ),
            Subcommand::of::<features::FeaturesCommand>(
                "features",
                "Say which instructions each target has",
                "cuprobe features --arch \"80;90;90a\"",
            ),
            Subcommand::of::<inspect::InspectCommand>(
                "inspect",
                "Say whether a built program, library or wheel runs on a GPU",
                "cuprobe inspect dist/*.whl --gpu t4,a100,h100-sxm --driver 12.4",
            ),
        ],
    ),
    (
        "Tune kernels",
        &[
            Subcommand::of::<tune::TuneCommand>(
                "tune",
                "Find a kernel's fastest variant that is right. It runs with your rights",
                "cuprobe tune saxpy.toml",
            ),
            Subcommand::of::<kernel::KernelCommand>(
                "kernel",
                "Report the registers, spills and launch of each kernel in a file",
                "cuprobe kernel saxpy.cu --gpu h100-sxm --sweep BLOCK=128,256",
            ),
            Subcommand::of::<occupancy::OccupancyCommand>(
                "occupancy",
                "Work out blocks per SM, the grid and waves from a kernel's needs",
                "cuprobe occupancy --registers 64 --block 256 --gpu a100,h100-sxm",
            ),
            Subcommand::of::<run::RunCommand>(
                "run",
                "Compile and run a probe, or sweep its parameters. It runs with your rights",
                "cuprobe run saxpy.cu --sweep BLOCK=64,256,1024 --min ms",
            ),
            Subcommand::of::<new::NewCommand>(
                "new",
                "Write a working spec or probe to start from",
                "cuprobe new saxpy.toml",
            ),
            Subcommand::of::<render::RenderCommand>(
                "render",
                "Print the source that `run` would compile",
                "cuprobe render saxpy.cu --arch 90a --set BLOCK=128",
            ),
            Subcommand::of::<probes::ProbesCommand>(
                "probes",
                "List the built-in probes",
                "cuprobe probes",
            ),
        ],
    ),
    (
        "Other",
        &[
            Subcommand::of::<cache::CacheCommand>(
                "cache",
                "Show or empty the cache, or compile through it",
                "cuprobe cache clean",
            ),
            Subcommand::of::<completions::CompletionsCommand>(
                "completions",
                "Print a script that completes commands in a shell",
                "source <(cuprobe completions bash)",
            ),
        ],
    ),
];

// The order puts them after a command's own options in its help.
#[derive(Args)]
#[command(next_display_order = 100)]
struct GlobalArgs {
    /// Print one JSON object
    #[arg(long, global = true)]
    json: bool,
    /// Show every command that is run
    #[arg(short, long, global = true)]
    verbose: bool,
}

/// A [`Runnable`] with its name and help, and without its type.
struct Subcommand {
    name: &'static str,
    about: &'static str,
    example: &'static str,
    add_options: fn(Command) -> Command,
    run: fn(ArgMatches, Cuprobe, &Printer) -> Result<u8, clap::Error>,
}

impl Subcommand {
    const fn of<R: Runnable>(
        name: &'static str,
        about: &'static str,
        example: &'static str,
    ) -> Self {
        Self { name, about, example, add_options: add_options::<R>, run: run_as::<R> }
    }

    fn all() -> impl Iterator<Item = &'static Self> {
        GROUPS.iter().flat_map(|(_, subcommands)| *subcommands)
    }

    fn named(name: &str) -> Option<&'static Self> {
        Self::all().find(|subcommand| subcommand.name == name)
    }

    fn parser(&self) -> Command {
        (self.add_options)(Command::new(self.name))
            .about(self.about)
            .after_help(format!("Example:\n  {}", self.example))
    }
}

fn add_options<R: Runnable>(parser: Command) -> Command {
    R::augment_args(parser).args(options::sections::arguments(R::OPTIONS))
}

fn run_as<R: Runnable>(
    mut matches: ArgMatches,
    base: Cuprobe,
    out: &Printer,
) -> Result<u8, clap::Error> {
    // In `toolkits install`, the options follow the last word.
    let inner = matches.subcommand().map(|(_, inner)| inner.clone());
    let command = R::from_arg_matches_mut(&mut matches)?;
    let matches = &inner.unwrap_or(matches);
    let options = GivenOptions { base, sections: R::OPTIONS, matches };
    let status = command.run(options, out);
    progress::finish();
    Ok(status.unwrap_or_else(|error| out.fail(&error)))
}

fn root() -> Command {
    GlobalArgs::augment_args(Command::new("cuprobe"))
        .about("Answers questions about a CUDA machine. With no command, it gives an overview")
        .version(env!("CARGO_PKG_VERSION"))
        .args_conflicts_with_subcommands(true)
}

/// clap lists all commands under one heading, so the template has the list.
fn help_template() -> String {
    let styles = Styles::default();
    let (header, literal) = (styles.get_header(), styles.get_literal());
    let width = Subcommand::all().map(|subcommand| subcommand.name.len()).max().unwrap_or(0);
    let mut template = "{about}\n\n{usage-heading} {usage}\n".to_owned();
    for (heading, subcommands) in GROUPS {
        template += &format!("\n{header}{heading}:{header:#}\n");
        for Subcommand { name, about, .. } in *subcommands {
            template += &format!("  {literal}{name:width$}{literal:#}  {about}\n");
        }
    }
    template
        + &format!(
            "\n{header}Options:{header:#}\n{{options}}\n\n`cuprobe COMMAND --help` has a command's options and an example."
        )
}

pub(super) fn whole_parser() -> Command {
    add_options::<OverviewCommand>(root())
        .subcommands(Subcommand::all().map(Subcommand::parser))
        .help_template(help_template())
}

/// clap prepares every command that it knows of, which would be a tenth of a cached answer.
fn parser_for(args: &[OsString]) -> Command {
    match args.get(1).and_then(|word| Subcommand::named(word.to_str()?)) {
        Some(only) => root().subcommand(only.parser()),
        None => whole_parser(),
    }
}

/// Gives the exit status, unless the command line is wrong or asks for help.
pub(super) fn run(args: &[OsString], cuprobe: Cuprobe) -> Result<u8, clap::Error> {
    let mut matches = parser_for(args).try_get_matches_from(args)?;
    let GlobalArgs { json, verbose } = GlobalArgs::from_arg_matches_mut(&mut matches)?;
    let name = matches.subcommand_name().unwrap_or("cuprobe").to_owned();
    let cuprobe = cuprobe.on_event(move |event| {
        progress::update(&name, event);
        printer::note_event(event, verbose);
    });
    let out = Printer { json };
    if let Some((name, own)) = matches.remove_subcommand()
        && let Some(subcommand) = Subcommand::named(&name)
    {
        return (subcommand.run)(own, cuprobe, &out);
    }
    run_as::<OverviewCommand>(matches, cuprobe, &out)
}
