//! `cuprobe features`.

use super::{
    GivenOptions, Printer, Runnable, Section,
    format::table,
    options::{COMPILE_ONLY, TARGETS},
};
use cuprobe::{Arch, Error, Feature, Lack, TargetFeatures, Variant};

#[derive(clap::Args)]
pub(super) struct FeaturesCommand {}

impl Runnable for FeaturesCommand {
    const OPTIONS: &[Section] = &[
        Section::general(&[
            TARGETS.help(
                r#"Ask about these targets, such as "80;90a;100f" [default: those of the GPUs]"#,
            ),
            COMPILE_ONLY,
        ]),
        Section::LIVE,
        Section::RECORDED,
        Section::BUILDING,
        Section::TOOLS,
    ];

    fn run(&self, options: GivenOptions<'_>, out: &Printer) -> Result<u8, Error> {
        let has_named_targets = options.has(&TARGETS);
        let answer = options.cuprobe()?.features()?;
        out.answer(&answer, &answer.warnings, || {
            let mut text = table(rows(&answer.targets));
            if !has_named_targets
                && answer.targets.iter().any(|target| has_specific_form(target.arch))
            {
                text += "\nThe GPU has more in its `a` target, which --specific asks about.";
            }
            text
        })?;
        let mut all = answer.targets.iter().flat_map(|target| target.features.values());
        Ok(u8::from(all.any(|feature| feature.runs == Some(false))))
    }
}

fn has_specific_form(arch: Arch) -> bool {
    arch.variant() == Variant::Plain && arch.capability().major >= 9
}

/// A header, then a row for each feature, with a column for each target.
fn rows(targets: &[TargetFeatures]) -> Vec<Vec<String>> {
    let mut header = vec![String::new()];
    header.extend(targets.iter().map(|target| target.arch.to_string()));
    let mut rows = vec![header];
    let Some(first) = targets.first() else { return rows };
    for (name, feature) in &first.features {
        let mut row = vec![name.clone()];
        row.extend(targets.iter().map(|target| verdict(&target.features[name]).into()));
        row.push(feature.description.clone());
        rows.push(row);
    }
    rows
}

fn verdict(feature: &Feature) -> &'static str {
    match (feature.reason, feature.runs) {
        (Some(Lack::ToolkitTooOld), _) => "toolkit too old",
        (Some(_), _) => "no",
        (None, None) => "compiles",
        (None, Some(true)) => "runs",
        (None, Some(false)) => "FAILS",
    }
}
