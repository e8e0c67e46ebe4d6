//! The job for a user's probe, and what the compiler's answer means for its author.

use super::{Author, InputFile, Job, Product, Rejection};
use crate::{Code, Error, Target, Warning, base::text, probe::Unit};

/// The job that compiles `source`, which is `unit` as rendered for one point.
pub(crate) fn job<'a>(
    unit: &'a Unit,
    source: Vec<u8>,
    product: Product,
    targets: &[Target],
) -> Job<'a> {
    let author = if unit.is_built_in && unit.flags.is_empty() {
        Author::Cuprobe
    } else {
        Author::User { source_dir: unit.dir.as_deref() }
    };
    Job {
        author,
        headers: unit.headers(),
        flags: unit.flags.clone(),
        ..Job::new(InputFile::new("probe.cu", source), product, targets)
    }
}

/// The error for a point that the compiler rejected.
pub(crate) fn rejected(unit: &Unit, rejection: &Rejection) -> Error {
    let said = &rejection.diagnostics;
    let mut message = format!("{} does not compile", unit.name);
    let mut fix = "correct the source; `cuprobe render` shows it with its macros".to_owned();
    let mut evidence = said.as_str();

    let marks = ["error", "fatal", "undefined reference", "cannot find"];
    let first_error = said.lines().find(|line| marks.iter().any(|mark| line.contains(mark)));
    // The linker's last line only says that it failed.
    if let Some(line) = first_error.filter(|line| !line.starts_with("collect2")) {
        message += &format!(": {}", text::excerpt(line));
        // Warnings can fill an excerpt before the first error.
        evidence = &said[said.find(line).unwrap_or(0)..];
        let is_from_linker = !line.contains("error") && !line.contains("fatal");
        if !is_from_linker
            && let Some(suspicion) = unit.points.suspicion(line, !line.contains(&unit.name))
        {
            fix += &format!("\n{suspicion}");
        }
    }
    Error::new(Code::CompileFailed, message).with_evidence(text::excerpt(evidence)).with_fix(fix)
}

/// The warnings among a built point's diagnostics, as one warning of ours.
pub(crate) fn warning(diagnostics: &str) -> Option<Warning> {
    let is_warning = |line: &&str| {
        let marks = ["warning:", "warning #", "warning :", "warning  "];
        !line.starts_with(' ') && marks.iter().any(|mark| line.contains(mark))
    };
    let warnings = text::join(diagnostics.lines().filter(is_warning), "\n");
    if warnings.is_empty() {
        return None;
    }
    let fix = "correct the source, or pass -w to nvcc";
    Some(Warning::new(Code::CompilerWarning, text::excerpt(&warnings), fix))
}
