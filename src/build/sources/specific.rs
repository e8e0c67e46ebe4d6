//! Finds the code that `CUDA_COMPUTE_CAP=90` drops here, and keeps under cudaforge's sm_90a.

use crate::{
    Arch, Target,
    base::error::Result,
    binary::ptx,
    compile::{Compiler, Job, Outcome, Product},
    host::files,
};
use std::path::Path;

/// Parts of the macros by which a source asks for an `a` or `f` target.
const MARKS: [&str; 4] = ["ARCH_FEAT_", "HAS_FEATURE", "ARCH_SPECIFIC", "FAMILY_SPECIFIC"];

/// The `a` target that the toolkit has for the one plain arch of `targets`.
pub(super) fn counterpart(compiler: &Compiler<'_>, targets: &[Target]) -> Option<Arch> {
    let [Target { arch, .. }] = targets else { return None };
    let specific = arch.specific();
    (specific != *arch && compiler.nvcc.facts.targets.contains(&specific)).then_some(specific)
}

/// Whether `job`, which `read` those files, would get other code for `specific`.
pub(super) fn differs(
    compiler: &Compiler<'_>,
    job: &Job<'_>,
    read: &[String],
    specific: Arch,
) -> Result<bool> {
    // The toolkit's own headers always test the macros, and the tools are no text.
    let (toolkit, system) = (compiler.nvcc.root(), Path::new("/usr/bin"));
    let asks = |name: &String| {
        let path = files::real(name.as_ref());
        let is_foreign = path.starts_with(&toolkit) || path.starts_with(system);
        let text = if is_foreign { None } else { files::head(&path, u64::MAX) };
        text.is_some_and(|text| MARKS.iter().any(|mark| text.contains(mark)))
    };
    if !read.iter().any(asks) {
        return Ok(false);
    }
    let digest = |arch| -> Result<Option<u64>> {
        let plain = Job::in_place(job.paths.clone(), Product::Ptx, &[Target { arch, ptx: true }]);
        let job = Job { flags: job.flags.clone(), out_dir: job.out_dir, ..plain };
        Ok(match compiler.compile_in_place(&job)?.0 {
            Outcome::Built(built) => Some(ptx::digest(&String::from_utf8_lossy(&built.bytes))),
            Outcome::Rejected(_) | Outcome::Unfinished(_) => None,
        })
    };
    Ok(digest(job.targets[0].arch)? != digest(specific)?)
}
