//! The check `python-libraries`: CUDA's libraries are there, and of one major version.

use super::{Exam, Finding, environment::Package};
use crate::{
    Code,
    base::text::join,
    host::files,
    tasks::{doctor::lookup, inspect::names},
};
use std::{cell::LazyCell, path::PathBuf};

/// The major versions of CUDA of `package` and of PyTorch, if one process would get both.
pub(super) fn clash_with_torch(exam: &Exam<'_>, package: &Package) -> Option<(u32, u32)> {
    let (theirs, own) = (*exam.environment.get("torch")?.majors().first()?, package.majors());
    Some((*own.last()?, theirs)).filter(|_| package.loads_cuda() && !own.contains(&theirs))
}

/// Libraries of another major version could overwrite PyTorch's, so the package changes instead.
pub(super) fn fix_for_missing(exam: &Exam<'_>, package: &Package) -> String {
    match clash_with_torch(exam, package) {
        Some(_) => exam.fixes.other_build(package),
        None => exam.fixes.complete(package),
    }
}

pub(super) fn findings(exam: &Exam<'_>) -> Vec<Finding> {
    let (environment, env) = (exam.environment, &exam.setup.system.env);
    let cached = LazyCell::new(|| lookup::cached_libraries(exam.setup));
    let brought: Vec<_> = environment.nvidia_libraries().map(files::name).collect();
    // Packages load their libraries in ways of their own, so one that is anywhere counts.
    let is_somewhere = |name: &String| {
        let roots = ["CUDA_HOME", "CUDA_PATH"].iter().filter_map(|it| env.path(it));
        let dirs = roots.chain([PathBuf::from("/usr/local/cuda")]).map(|root| root.join("lib64"));
        brought.contains(name)
            || dirs.chain([environment.prefix.join("lib")]).any(|dir| dir.join(name).is_file())
            || lookup::loaded(env, &cached, name).is_some()
    };
    let mut findings = Vec::new();
    for package in environment.cuda_packages() {
        let missing = package.survey.missing.iter();
        let missing: Vec<_> =
            missing.filter(|it| names::is_nvidia(&it.name) && !is_somewhere(&it.name)).collect();
        let lacks = |path: &String| missing.iter().find(|library| library.needed_by.contains(path));
        let clash = clash_with_torch(exam, package).map(|(own, theirs)| {
            format!("{package} is for CUDA {own}, and PyTorch for CUDA {theirs}")
        });
        // Optional modules and builds for other versions may lack theirs.
        let lacked: Option<Vec<_>> =
            package.files_with_code().map(|file| lacks(&file.path)).collect();
        if let Some(library) = lacked.unwrap_or_default().last() {
            let lack = format!("{package} needs {}, which is not installed", library.name);
            let message = join([lack].into_iter().chain(clash), ": ");
            findings.push(Finding::fail(
                package,
                Code::PackageMissing,
                message,
                fix_for_missing(exam, package),
            ));
        } else if let Some(clash) = clash {
            let message =
                format!("{clash}, so a process with both has libraries of two major versions");
            let fix = exam.fixes.other_build(package);
            findings.push(Finding::fail(package, Code::PackageMismatch, message, fix).softened());
        }
    }
    findings
}
