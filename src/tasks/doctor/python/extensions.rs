//! The check `torch-extensions`: the libraries that link PyTorch's load with the one installed.

use super::{
    Exam, Finding,
    causes::last_error,
    environment::{Package, is_of_torch},
    libraries::clash_with_torch,
    proofs::Proven,
};
use crate::Code;

pub(super) fn packages<'a>(exam: &Exam<'a>) -> impl Iterator<Item = &'a Package> {
    exam.environment.packages.iter().filter(|package| package.torch_extensions().next().is_some())
}

/// Why it may be for another PyTorch although its libraries load.
fn doubt(exam: &Exam<'_>, package: &Package) -> Option<String> {
    let pin = package.unmet(exam.environment.get("torch")?);
    let pin = pin.map(|wanted| format!("it needs torch{}", wanted.versions));
    pin.or_else(|| clash_with_torch(exam, package).map(|(own, _)| format!("it is for CUDA {own}")))
}

/// Loading its libraries runs less of a package than importing it, which is done only in doubt.
pub(super) fn targets(exam: &Exam<'_>, package: &Package) -> Vec<String> {
    let files = || package.torch_extensions();
    let module =
        files().next().filter(|_| doubt(exam, package).is_some()).map(|file| file.top.clone());
    files().map(|file| file.path.display().to_string()).chain(module).collect()
}

/// Whether the loader misses a function or library of PyTorch's. A package may load others itself.
fn misses_torch(error: &str) -> bool {
    const NAMESPACES: [&str; 6] = ["3c10", "2at", "5torch", "6caffe2", "aoti_torch_", "torch_"];
    match error.split_once("undefined symbol: ") {
        Some((_, symbol)) => {
            let name = symbol.trim_start_matches(['_', 'Z', 'N', 'K', 'T', 'I', 'V', 'R']);
            NAMESPACES.iter().any(|namespace| name.starts_with(namespace))
        }
        None => error.split(' ').any(is_of_torch),
    }
}

fn finding(exam: &Exam<'_>, package: &Package, proven: &Proven) -> Option<Finding> {
    let torch = exam.environment.get("torch")?;
    let errors = targets(exam, package).into_iter().map(|target| {
        let error = last_error(proven.extensions.get(&target)?.error.as_deref()?);
        (!target.starts_with('/') || misses_torch(&error)).then_some(error)
    });
    let errors: Vec<_> = errors.collect();
    // A package may hold a build for each release, in folders such as `torch27-cu126`.
    let has_choice =
        package.torch_extensions().all(|it| it.path.to_string_lossy().contains("/torch2"));
    let error = errors.iter().flatten().next().filter(|_| !has_choice || !errors.contains(&None));
    let doubt = doubt(exam, package);
    let reason = doubt.as_ref().map(|it| format!(": {it}")).unwrap_or_default();
    let message = format!("{package} was built for another PyTorch than {}{reason}", torch.version);
    let mut finding =
        Finding::fail(package, Code::PackageMismatch, message, exam.fixes.for_this_torch(package));
    match error {
        Some(error) => finding.check.add_evidence(error),
        None => finding = doubt.map(|_| finding.softened())?,
    }
    Some(finding)
}

pub(super) fn findings(exam: &Exam<'_>, proven: &Proven) -> Vec<Finding> {
    packages(exam).filter_map(|package| finding(exam, package, proven)).collect()
}

pub(super) fn success(exam: &Exam<'_>, proven: &Proven) -> String {
    let loaded = proven.extensions.values().filter(|step| step.error.is_none()).count();
    let all: usize = packages(exam).map(|package| targets(exam, package).len()).sum();
    let names = crate::base::text::join(packages(exam).map(|package| &package.name), ", ");
    format!(
        "{loaded} of {all} libraries of {names} load by themselves, and none misses a part of PyTorch"
    )
}
