//! `cuprobe diff`.

use super::{
    GivenOptions, Printer, Runnable,
    format::{joined, table},
};
use cuprobe::{Diff, DiffGroup, Difference, Error, Outlier};
use std::path::PathBuf;

#[derive(clap::Args)]
pub(super) struct DiffCommand {
    /// Two or more snapshots
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
}

impl Runnable for DiffCommand {
    fn run(&self, options: GivenOptions<'_>, out: &Printer) -> Result<u8, Error> {
        let diff = options.cuprobe()?.diff(&self.files)?;
        out.answer(&diff, &diff.warnings, || describe(&diff, self.files.len()))?;
        Ok(u8::from(!diff.same))
    }
}

fn describe(diff: &Diff, machines: usize) -> String {
    if diff.same {
        return format!("All {machines} machines are alike.");
    }
    let mut parts = Vec::new();
    if let [usual, odd @ ..] = &diff.groups[..]
        && !odd.is_empty()
    {
        parts.push(format!("Compared with: {}\n", names(usual, 3)));
        for group in odd {
            let differences = table(group.differences.iter().map(difference_row));
            parts.push(format!("Different: {}\n{differences}", names(group, usize::MAX)));
        }
    }
    if !diff.laggards.is_empty() {
        let outliers = table(diff.laggards.iter().map(outlier_row));
        parts.push(format!("Behind others of their model:\n{outliers}"));
    }
    parts.join("\n")
}

fn names(group: &DiffGroup, most: usize) -> String {
    let listed = joined(group.files.iter().take(most).map(|file| file.display()), ", ");
    match group.files.len().saturating_sub(most) {
        0 => listed,
        more => format!("{listed} and {more} more"),
    }
}

fn difference_row(difference: &Difference) -> [String; 4] {
    let place = match &difference.devices[..] {
        [] => String::new(),
        positions => format!("device {}: ", joined(positions, ",")),
    };
    let field = format!("  {place}{}", difference.field);
    [field, difference.expected.to_string(), "->".into(), difference.found.to_string()]
}

fn outlier_row(outlier: &Outlier) -> [String; 4] {
    let Outlier { file, device, name, value, peers, unit, .. } = outlier;
    [
        format!("  {}", file.display()),
        format!("device {device}"),
        name.clone(),
        format!("{value:.1} {unit}, against {peers:.1}"),
    ]
}
