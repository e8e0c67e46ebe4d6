//! The check `python-builds`: each package is a build for CUDA, for the GPUs and for the driver.

use super::{Exam, FRAMEWORKS, Finding, environment::Package};
use crate::{Code, base::text::join};

fn unfit(exam: &Exam<'_>, package: &Package) -> Option<(Code, String)> {
    if let (Some(driver), Some(&major)) = (exam.machine.driver, package.majors().first())
        && driver.major < major
    {
        let message = format!("{package} is for CUDA {major}, and the driver for CUDA {driver}");
        return Some((Code::DriverTooOld, message));
    }
    let verdict = package.survey.verdicts.iter().find(|verdict| !verdict.ok)?;
    let gpu = verdict.name.clone().unwrap_or_else(|| verdict.arch.to_string());
    Some((verdict.code?, format!("{package} does not run on {gpu}: {}", verdict.message)))
}

/// The frameworks that are installed in a build without CUDA.
pub(super) fn for_cpu<'a>(exam: &Exam<'a>) -> Vec<&'a Package> {
    let without_cuda = |module: &&str| {
        let parts = exam.environment.parts_of(module);
        // Nothing is known of one that has lost its files, or has no record of them.
        let is_whole = |part: &&Package| {
            !part.libraries.is_empty()
                && part.survey.unreadable.is_empty()
                && part.libraries.iter().all(|file| file.path.exists())
        };
        let is_for_cpu = parts.iter().all(|part| !part.uses_cuda() && is_whole(part));
        parts.first().copied().filter(|_| is_for_cpu)
    };
    FRAMEWORKS.iter().filter_map(without_cuda).collect()
}

pub(super) fn findings(exam: &Exam<'_>) -> Vec<Finding> {
    let mut findings = Vec::new();
    let has_cuda = exam.environment.cuda_packages().next().is_some();
    // Other packages often bring JAX or ONNX Runtime along, for work on the CPU.
    for package in for_cpu(exam).into_iter().filter(|it| it.name == "torch" || !has_cuda) {
        let message = format!("{package} was built without CUDA");
        let fix = exam.fixes.other_build(package);
        findings.push(Finding::fail(package, Code::PackageMismatch, message, fix));
    }
    for package in exam.environment.cuda_packages() {
        if let Some((code, message)) = unfit(exam, package) {
            findings.push(Finding::fail(package, code, message, exam.fixes.other_build(package)));
        }
    }
    findings
}

/// For an environment in which nothing could be judged, though it has a framework.
pub(super) fn unreadable(exam: &Exam<'_>) -> Option<Finding> {
    let package = *FRAMEWORKS
        .iter()
        .flat_map(|it| exam.environment.parts_of(it))
        .collect::<Vec<_>>()
        .first()?;
    let message = format!("the libraries of {package} are gone or cannot be read");
    Some(Finding::fail(package, Code::PackageMissing, message, exam.fixes.reinstall(&[package])))
}

pub(super) fn success(exam: &Exam<'_>) -> String {
    let archs = join(exam.machine.gpus.iter().map(|gpu| gpu.arch), " ");
    match (archs.is_empty(), exam.machine.driver) {
        (false, Some(driver)) => {
            format!("they have code for {archs}, and suit a driver for CUDA {driver}")
        }
        (false, None) => format!("they have code for {archs}; no driver was named"),
        (true, Some(driver)) => format!("they suit a driver for CUDA {driver}; no GPU was named"),
        (true, None) => "they are builds for CUDA; no GPU or driver was named".into(),
    }
}
