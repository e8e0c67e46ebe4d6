//! `cuprobe toolkits`.

use super::{
    GivenOptions, Printer, Runnable, Section,
    format::{joined, shown, table},
    options::{CCBIN, TIMEOUT, sections},
};
use cuprobe::{Cuprobe, Error, Toolkit};

/// Those of `Section::TOOLS` that matter to `install`.
const INSTALL_OPTIONS: &[Section] = &[Section::general(&[
    CCBIN.help("Give nvcc this host compiler when trying the toolkit"),
    TIMEOUT.help("Deadline for each child [default: 3600 for the download]"),
])];

#[derive(clap::Subcommand)]
enum ToolkitsAction {
    /// Install a private toolkit that fits the GPUs and the driver, through pip
    #[command(after_help = "Example:\n  cuprobe toolkits install 13.0 --with cublas,curand")]
    #[command(args = sections::arguments(INSTALL_OPTIONS))]
    Install {
        /// A release from 12.0 on [default: the newest that fits]
        version: Option<String>,
        /// Also install these libraries, such as cublas,curand
        #[arg(long, value_name = "LIST", value_delimiter = ',')]
        with: Vec<String>,
    },
}

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub(super) struct ToolkitsCommand {
    #[command(subcommand)]
    action: Option<ToolkitsAction>,
}

impl Runnable for ToolkitsCommand {
    const OPTIONS: &[Section] = &[Section::TOOLS];

    fn run(&self, options: GivenOptions<'_>, out: &Printer) -> Result<u8, Error> {
        let cuprobe = options.cuprobe()?;
        if let Some(ToolkitsAction::Install { version, with }) = &self.action {
            return install(&cuprobe, version.as_deref(), with, out);
        }
        let found = cuprobe.toolkits()?;
        out.answer(&found, &found.warnings, || joined(found.toolkits.iter().map(describe), "\n"))
    }
}

fn install(
    cuprobe: &Cuprobe,
    version: Option<&str>,
    libraries: &[String],
    out: &Printer,
) -> Result<u8, Error> {
    let libraries: Vec<_> = libraries.iter().map(String::as_str).collect();
    let installed = cuprobe.install_toolkit(version.map(str::parse).transpose()?, &libraries)?;
    out.answer(&installed, &installed.warnings, || {
        let version = shown(installed.toolkit.version);
        format!(
            "# nvcc {version} is installed. To use it in your own builds:\n{}",
            installed.activate
        )
    })
}

fn describe(toolkit: &Toolkit) -> String {
    let mark = if toolkit.selected { "*" } else { " " };
    let why = if toolkit.selected { " (selected: the first usable one)" } else { "" };
    let mut rows = vec![("found via", format!("{}{why}", toolkit.found_via))];
    if let Some(root) = &toolkit.root {
        rows.push(("root", root.display().to_string()));
    }
    if let Some(compiler) = &toolkit.host_compiler {
        rows.push(("host compiler", compiler.display().to_string()));
    }
    if !toolkit.targets.is_empty() {
        rows.push(("targets", joined(&toolkit.targets, " ")));
    }
    if let Some(problem) = &toolkit.problem {
        rows.push(("problem", format!("[{}] {}", problem.code(), problem.message())));
    }
    let rows = rows.into_iter().map(|(label, text)| [format!("    {label}"), text]);
    format!("{mark} {}  {}\n{}", shown(toolkit.version), toolkit.nvcc.display(), table(rows))
}
