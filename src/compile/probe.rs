//! The job for a user's probe, and what the compiler's answer means for its author.

use super::{Author, InputFile, Job, Product};
use crate::{
    Code, Error, Target, Warning,
    base::text,
    probe::{
        Unit,
        points::{self, Point},
    },
    toolkit::packages,
};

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
        Author::User { source_dir: unit.dir.as_deref(), working_dir: unit.working_dir.as_deref() }
    };
    Job {
        author,
        headers: unit.headers(),
        flags: unit.flags.clone(),
        ..Job::new(InputFile::new("probe.cu", source), product, targets)
    }
}

/// What to do about an error of ptxas's, which sees no macro and no C++.
fn fix_for_ptxas(line: &str) -> &'static str {
    if line.contains("too much shared data") {
        "declare less static shared memory, or ask for it at launch as `extern __shared__`"
    } else if line.contains(".target") {
        "the target lacks that instruction; `cuprobe features` shows which targets have it"
    } else {
        "correct the kernel or its inline PTX"
    }
}

/// The first line in which the compiler or the linker says what is wrong.
pub(crate) fn first_error(said: &str) -> Option<&str> {
    let marks = ["error", "fatal", "undefined reference", "cannot find"];
    let first = said.lines().find(|line| marks.iter().any(|mark| line.contains(mark)));
    // The linker's last line only says that it failed.
    first.filter(|line| !line.starts_with("collect2"))
}

/// Whether the error that `evidence` starts with is in a `#pragma unroll`.
fn is_about_unroll(evidence: &str) -> bool {
    // The next line quotes the code. CUDA 12.0 has an empty line there, and then a warning about the same.
    let next = evidence.lines().skip(1).find(|line| !line.is_empty()).unwrap_or_default();
    next.contains("pragma unroll") || next.contains("unroll pragma")
}

/// The error for `subject`, of which the compiler has `said` this, with these `macros` defined.
pub(crate) fn rejected(unit: &Unit, subject: &str, macros: &Point, said: &str) -> Error {
    let mut message = format!("{subject} does not compile");
    let mut fix = "correct the source; `cuprobe render` shows it with its macros".to_owned();
    let mut evidence = said;

    if let Some(line) = first_error(said) {
        message += &format!(": {}", text::excerpt(line));
        // Warnings can fill an excerpt before the first error.
        evidence = &said[said.find(line).unwrap_or(0)..];
        let is_from_linker = !line.contains("error") && !line.contains("fatal");
        if line.starts_with("nvcc") {
            fix = "correct the flags for nvcc".into();
        } else if line.starts_with("ptxas") {
            fix = fix_for_ptxas(line).into();
        } else if is_about_unroll(evidence) {
            fix = "nvcc expands no macro in `#pragma unroll`; name a parameter or a `constexpr int` there".into();
        } else if !is_from_linker
            && !line.contains("No such file")
            && !line.contains("static assertion")
            && let Some(suspicion) = points::suspicion(macros, line, !line.contains(&unit.name))
        {
            fix += &format!("\n{suspicion}");
        }
    }
    let fix = packages::remedy(said).unwrap_or(fix);
    Error::new(Code::CompileFailed, message).with_evidence(text::excerpt(evidence)).with_fix(fix)
}

/// The warnings among a built point's diagnostics, as one warning of ours.
pub(crate) fn warning(diagnostics: &str) -> Option<Warning> {
    let is_warning = |line: &&str| {
        let marks = ["warning:", "warning #", "warning :", "warning  "];
        // A kernel is often in a header, which is then compiled as the main file.
        let is_ours = line.contains("#pragma once in main file");
        !is_ours && !line.starts_with(' ') && marks.iter().any(|mark| line.contains(mark))
    };
    let warnings = text::join(diagnostics.lines().filter(is_warning), "\n");
    if warnings.is_empty() {
        return None;
    }
    let fix = "correct the source, or pass -w to nvcc";
    Some(Warning::new(Code::CompilerWarning, text::excerpt(&warnings), fix))
}
