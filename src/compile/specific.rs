//! Finds out, without a second compile, whether an `a` target might get other code than the job's.
//!
//! Any header can test the macros of such a target, and CCCL always does, so their names prove
//! nothing. Only a source whose preprocessed text differs, or that does not compile for the plain
//! target, has its PTX compared.

use super::{preprocessed::included_files, workspace::Workspace};
use crate::{Target, base::error::Result, host::files};
use std::path::Path;

/// Parts of the macros that nvcc defines only for `a` and `f` targets.
const NVCC_MARKS: [&str; 4] =
    ["ARCH_FEAT_", "ARCH_HAS_FEATURE", "ARCH_SPECIFIC", "FAMILY_SPECIFIC"];
const OWN_MACROS: [&str; 2] = ["CUPROBE_ARCH_SPECIFIC", "CUPROBE_ARCH_NAME"];
/// Every source gets this header. It only defines more macros with those marks.
const DEFINING_HEADER: &str = "crt/host_defines.h";

/// Whether `text` could tell an `a` target from the plain one.
pub(crate) fn is_mentioned_in(text: &str) -> bool {
    NVCC_MARKS.iter().chain(&OWN_MACROS).any(|mark| text.contains(mark))
}

/// The preprocessor's output without its notes of files and lines.
fn code_lines(preprocessed: &str) -> impl Iterator<Item = &str> {
    let is_code = |line: &&str| !line.trim().is_empty() && !line.starts_with("# ");
    preprocessed.lines().filter(is_code)
}

/// Asked once the job has been built. When in doubt, the answer is yes.
pub(super) fn may_differ(workspace: &Workspace<'_>) -> Result<bool> {
    let Some(specific) = workspace.job.specific_arch else { return Ok(false) };
    let Some(plain) = workspace.kept_text("cpp1.ii")? else { return Ok(true) };
    let headers = included_files(&plain);

    let source = String::from_utf8_lossy(&workspace.job.files[0].bytes);
    let mut texts = vec![source.replace("#define CUPROBE_ARCH_", "")];
    texts.extend(workspace.job.flags.iter().map(|flag| flag.to_string_lossy().into_owned()));
    for header in headers.keys().filter(|name| !name.ends_with(DEFINING_HEADER)) {
        texts.extend(files::head(&workspace.resolve(Path::new(header)), u64::MAX));
    }
    let mentions = |marks: &[&str]| texts.iter().any(|text| marks.iter().any(|m| text.contains(m)));
    if mentions(&OWN_MACROS) {
        return Ok(true);
    }
    if !headers.is_empty() && !mentions(&NVCC_MARKS) {
        return Ok(false);
    }

    let path = workspace.scratch.path().join("specific.ii");
    let command = workspace.nvcc_command(&["-E"], &[Target::machine_code(specific)], &path);
    let output = command.run_tool(workspace.system, &workspace.scratch)?;
    let bytes = workspace.read(&path)?.unwrap_or_default();
    Ok(!output.succeeded() || code_lines(&plain).ne(code_lines(&String::from_utf8_lossy(&bytes))))
}
