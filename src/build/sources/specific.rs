//! Refuses PTX that would silently lack the code that a source has for an `a` or `f` target.

use crate::{
    Arch, Code, Error, Target, Variant,
    base::{error::Result, text},
    binary::ptx,
    compile::{Compiler, Job, Outcome, Product, specific},
    host::files,
};
use std::path::Path;

/// Whether a file of the user's asks for such a target. The toolkit's own headers always do.
fn asks_for_suffix(compiler: &Compiler<'_>, path: &Path) -> bool {
    let is_installed = compiler.nvcc.has_file(path) || files::is_of_system(&files::real(path));
    !is_installed
        && files::head(path, u64::MAX).is_some_and(|text| specific::is_mentioned_in(&text))
}

fn digest(compiler: &Compiler<'_>, job: &Job<'_>, arch: Arch) -> Result<Option<u64>> {
    let plain = Job::in_place(job.paths.clone(), Product::Ptx, &[Target { arch, ptx: true }]);
    let job = Job { flags: job.flags.clone(), dirs: job.dirs, ..plain };
    match compiler.compile_in_place(&job)?.0 {
        Outcome::Built(built) => Ok(Some(ptx::digest(&String::from_utf8_lossy(&built.bytes)))),
        Outcome::Rejected(_) => Ok(None),
        Outcome::Unfinished(error) => Err(error),
    }
}

/// Fails if the PTX of `job`, which `read` those files, lacks code that one of `replaced` gets.
pub(super) fn check(
    compiler: &Compiler<'_>,
    job: &Job<'_>,
    read: &[String],
    replaced: &[Arch],
) -> Result<()> {
    if replaced.is_empty() || !read.iter().any(|path| asks_for_suffix(compiler, path.as_ref())) {
        return Ok(());
    }
    let ptx = job.targets[0];
    for &arch in replaced {
        // Only the suffix is in question, since the lowest target was asked for.
        let is_plain = ptx.arch.variant() == Variant::Plain;
        let without_suffix = if is_plain { arch.capability().into() } else { ptx.arch };
        if digest(compiler, job, without_suffix)? != digest(compiler, job, arch)? {
            let name = text::quote(&job.paths[0]);
            let message = format!("{name} has code that only {arch} gets, and {ptx} leaves it out");
            let fix = "call modules(), which keeps every target, or name this file's one target with targets_for()";
            return Err(Error::new(Code::ArchSpecificCode, message).with_fix(fix));
        }
    }
    Ok(())
}
