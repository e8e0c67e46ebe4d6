//! `cuprobe inspect`.

use super::{
    GivenOptions, Printer, Runnable, Section,
    format::{joined, shown, size, table},
    options::{DRIVER, GPUS, SNAPSHOT, STRICT, TARGETS, TIMEOUT},
};
use cuprobe::{Error, FamilyCoverage, InspectedFile, Inspection, Runs, TargetImages, Verdict};
use std::path::PathBuf;

#[derive(clap::Args)]
pub(super) struct InspectCommand {
    /// Programs, libraries, objects, archives, wheels, cubins, fatbins, PTX files or directories
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
}

impl Runnable for InspectCommand {
    const OPTIONS: &[Section] = &[
        Section::general(&[
            STRICT.help("Also fail on `partly`, a damaged file, or a path with no GPU code")
        ]),
        Section::which_gpu(&[
            GPUS,
            TARGETS.help(r#"Answer for GPUs of these architectures, such as "80;90;120""#),
            SNAPSHOT,
            DRIVER,
        ]),
        Section::LIVE,
        Section::which_gpu(&[TIMEOUT.help("Deadline for asking the GPUs [default: 60]")]),
    ];

    fn run(&self, options: GivenOptions<'_>, out: &Printer) -> Result<u8, Error> {
        let answer = options.cuprobe()?.inspect(&self.paths)?;
        out.answer(&answer, &answer.warnings, || describe(&answer))?;
        Ok(u8::from(!answer.ok))
    }
}

fn describe(answer: &Inspection) -> String {
    let mut parts: Vec<_> = answer.files.iter().map(describe_file).collect();
    if answer.files.is_empty() {
        parts.push("No GPU code was found.\n".to_owned());
    } else if answer.verdicts.is_empty() {
        parts.push(describe_families(&answer.families));
    }
    let has_several_files = answer.files.len() > 1;
    parts.push(joined(
        answer.verdicts.iter().map(|one| describe_verdict(one, has_several_files)),
        "",
    ));
    parts.join("\n")
}

fn describe_file(file: &InspectedFile) -> String {
    let mut facts =
        vec![format!("{} module{}", file.modules, if file.modules == 1 { "" } else { "s" })];
    if file.data_modules > 0 {
        facts
            .push(format!("{} of them in its data, for its own code to choose", file.data_modules));
    }
    if file.unlisted_modules > 0 {
        facts.push(format!("{} more in its data (not judged)", file.unlisted_modules));
    }
    facts.extend(file.release.map(|release| format!("built with CUDA {release}")));
    let mut text = table([[format!("{}: {}", file.path, facts.join(", "))]]);
    if !file.needs.is_empty() {
        text += &table([[format!("  needs {}", file.needs.join(", "))]]);
    }

    let mut rows = vec![["  Target", "Kind", "Images", "Size"].map(String::from)];
    rows.extend(file.targets.iter().map(|target| target_row(target, "")));
    rows.extend(file.relocatable_targets.iter().map(|target| target_row(target, ", relocatable")));
    text + &table(rows)
}

fn target_row(target: &TargetImages, remark: &str) -> [String; 4] {
    [
        format!("  {}", shown(target.arch)),
        format!("{}{remark}", target.kind),
        target.images.to_string(),
        size(target.bytes),
    ]
}

/// A row for each family, with its archs under their verdicts.
fn describe_families(coverage: &[FamilyCoverage]) -> String {
    const COLUMNS: [Runs; 4] = [Runs::Native, Runs::Jit, Runs::Partly, Runs::No];
    let mut families: Vec<&str> = Vec::new();
    for one in coverage {
        if !families.contains(&one.family.as_str()) {
            families.push(&one.family);
        }
    }
    let mut rows =
        vec![["Family", "Native", "From PTX", "Partly", "No"].map(String::from).to_vec()];
    for family in families {
        let mut row = vec![family.to_owned()];
        for runs in COLUMNS {
            let found = coverage.iter().filter(|one| one.family == family && one.runs == runs);
            let archs = joined(found.map(|one| one.arch), " ");
            row.push(if archs.is_empty() { "-".to_owned() } else { archs });
        }
        rows.push(row);
    }
    table(rows) + "For a verdict, name a GPU with --gpu or --arch.\n"
}

fn describe_verdict(verdict: &Verdict, names_files: bool) -> String {
    let mut gpu = match &verdict.name {
        Some(name) => format!("{name} ({})", verdict.arch),
        None => verdict.arch.to_string(),
    };
    if let Some(driver) = verdict.driver {
        gpu += &format!(", driver for CUDA {driver}");
    }
    let code = verdict.code.map(|code| format!(" [{code}]")).unwrap_or_default();

    let mut rows = vec![["  why:".to_owned(), verdict.message.clone()]];
    if names_files && !verdict.failing_files.is_empty() {
        rows.push(["  in:".into(), first_few(&verdict.failing_files)]);
    }
    if !verdict.failing_kernels.is_empty() {
        rows.push(["  such as:".into(), verdict.failing_kernels.join(", ")]);
    }
    rows.extend(verdict.fix.iter().map(|fix| ["  fix:".into(), fix.clone()]));
    table([[format!("{gpu}: {}{code}", verdict.runs)]]) + &table(rows)
}

fn first_few(names: &[String]) -> String {
    const SHOWN: usize = 3;
    let listed = joined(names.iter().take(SHOWN), ", ");
    match names.len().saturating_sub(SHOWN) {
        0 => listed,
        more => format!("{listed} and {more} more"),
    }
}
