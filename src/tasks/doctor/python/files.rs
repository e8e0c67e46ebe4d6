//! The check `python-files`: the libraries on disk are those that each package's record lists.

use super::{
    Exam, Finding,
    environment::{Package, RecordedFile},
};
use crate::{Code, host::files, tasks::inspect::survey::is_unreadable};
use std::{collections::HashMap, fs, path::Path};

/// Hashing gigabytes would take seconds, and two builds hardly ever have one size.
fn is_as_recorded(file: &RecordedFile) -> bool {
    fs::metadata(&file.path).is_ok_and(|on_disk| file.bytes == Some(on_disk.len()))
}

/// `winner` has written its own `file` over that of `loser`.
fn overwritten(exam: &Exam<'_>, winner: &Package, loser: &Package, file: &Path) -> Finding {
    let (environment, fixes) = (exam.environment, &exam.fixes);
    let message = format!("{winner} has overwritten {} of {loser}", files::name(file));
    let torch_majors = environment.get("torch").map(Package::majors).unwrap_or_default();
    // The better claim to stay is being used, then fitting the machine and PyTorch, then having
    // CUDA's libraries, then being on disk.
    let claim = |package: &Package| {
        let users = environment.users_of(package);
        let majors = || users.iter().flat_map(|user| user.majors());
        let fits = majors().all(|major| exam.machine.suits(major));
        let has_libraries = majors().any(|major| environment.runtime_majors().contains(&major));
        let fits_torch = majors().any(|major| torch_majors.contains(&major));
        (!users.is_empty(), fits, fits_torch, has_libraries)
    };
    let (kept, dropped) =
        if claim(loser) > claim(winner) { (loser, winner) } else { (winner, loser) };
    let users = environment.users_of(dropped);
    let fix = match users.first() {
        Some(user) if dropped.is_part_of_cuda() => fixes.other_build(user),
        _ => fixes.remove(&[dropped]),
    };
    let is_harmless = kept.name == winner.name && users.is_empty();
    let mut finding = Finding::fail(loser, Code::PackageMismatch, message, fix);
    let harmed = [winner, loser].into_iter().flat_map(|it| environment.users_of(it));
    finding.packages.extend(harmed.map(|user| user.name.clone()));
    if is_harmless { finding.softened() } else { finding }
}

fn damaged(exam: &Exam<'_>, package: &Package) -> Option<Finding> {
    let users = exam.environment.users_of(package);
    let is_cut = |file: &&RecordedFile| {
        let is_shorter = fs::metadata(&file.path).is_ok_and(|it| Some(it.len()) < file.bytes);
        // A stripped library is shorter too, but can still be read.
        is_shorter && is_unreadable(&exam.setup.system, &file.path)
    };
    let gone = package.libraries.iter().find(|file| !file.path.exists());
    let is_of_cuda = !users.is_empty() || super::FRAMEWORKS.contains(&package.name.as_str());
    let (file, state) = match gone {
        _ if !is_of_cuda => return None,
        Some(file) => (file, "is gone"),
        None => (package.libraries.iter().find(is_cut)?, "is cut off"),
    };
    let message = format!("{package} is damaged: {} {state}", file.path.display());
    let mut finding =
        Finding::fail(package, Code::PackageMissing, message, exam.fixes.reinstall(&[package]));
    finding.packages.extend(users.iter().map(|user| user.name.clone()));
    Some(finding)
}

pub(super) fn findings(exam: &Exam<'_>) -> Vec<Finding> {
    // conda changes files after the record is written, and its solver keeps packages apart.
    let wheels = || exam.environment.packages.iter().filter(|it| it.installer != "conda");
    let mut on_disk = HashMap::new();
    for package in wheels() {
        let own = package.libraries.iter().filter(|file| is_as_recorded(file));
        on_disk.extend(own.map(|file| (&file.path, package)));
    }
    let mut findings = Vec::new();
    for package in wheels() {
        let mut changed = package.libraries.iter().filter(|file| !is_as_recorded(file));
        let lost = changed.find_map(|file| Some((*on_disk.get(&file.path)?, &file.path)));
        let is_of_cuda = |it: &Package| it.uses_cuda() || it.is_part_of_cuda();
        match lost {
            Some((winner, file)) if is_of_cuda(winner) || is_of_cuda(package) => {
                findings.push(overwritten(exam, winner, package, file));
            }
            _ => findings.extend(damaged(exam, package)),
        }
    }
    findings
}
