//! Why a framework failed its proof, or passed it with libraries that are not its own.

use super::{
    Exam, Finding,
    environment::Package,
    libraries::fix_for_missing,
    proofs::{Proof, Proven},
};
use crate::{
    Code,
    base::text,
    host::{env::Env, files},
    tasks::{
        doctor::{diagnoser::change::Change, setup::Setup},
        explain,
    },
};
use std::path::{Path, PathBuf};

/// A library that a variable puts ahead of the environment's own.
struct Shadow {
    variable: &'static str,
    entry: PathBuf,
    library: PathBuf,
}

fn shadows(exam: &Exam<'_>) -> Vec<Shadow> {
    let (env, mut found) = (&exam.setup.system.env, Vec::new());
    for own in exam.environment.nvidia_libraries() {
        let name = files::name(own);
        for entry in env.paths("LD_LIBRARY_PATH") {
            found.push(Shadow { variable: "LD_LIBRARY_PATH", library: entry.join(&name), entry });
        }
        for entry in env.preloads().into_iter().filter(|it| files::name(it).starts_with(&name)) {
            found.push(Shadow { variable: "LD_PRELOAD", library: entry.clone(), entry });
        }
    }
    let is_own =
        |path: &Path| exam.environment.nvidia_libraries().any(|own| files::is_same(own, path));
    found.retain(|shadow| shadow.library.is_file() && !is_own(&shadow.library));
    found
}

fn without(env: &Env, shadows: &[Shadow]) -> Change {
    let mut change = Change::default();
    for variable in shadows.iter().map(|shadow| shadow.variable) {
        let mut entries =
            if variable == "LD_PRELOAD" { env.preloads() } else { env.paths(variable) };
        entries.retain(|entry| !shadows.iter().any(|shadow| shadow.entry == *entry));
        change = change.set(variable, std::env::join_paths(entries).unwrap_or_default());
    }
    change
}

impl Shadow {
    fn described(&self) -> String {
        format!("{} puts {} ahead of the environment's own", self.variable, self.library.display())
    }

    /// Whether a message names it, as `nvJitLink` or `cuDNN`.
    fn is_named_in(&self, said: &str) -> bool {
        let name = files::name(&self.library).to_lowercase();
        let stem = name.trim_start_matches("lib").split(['.', '_']).next().unwrap_or_default();
        said.to_lowercase().contains(stem)
    }
}

/// A warning for a framework that works, so far, with a library from elsewhere.
pub(super) fn foreign_library(
    exam: &Exam<'_>,
    package: &Package,
    proven: &Proven,
) -> Option<Finding> {
    let all = shadows(exam);
    let loaded = all.iter().find(|it| proven.own.loaded.contains(&files::real(&it.library)))?;
    let message = format!("{package} {}, but {}", proven.own.found, loaded.described());
    let fix = without(&exam.setup.system.env, &all).to_string();
    Some(Finding::fail(package, Code::WrongFile, message, fix).softened())
}

/// The message of a traceback's last exception.
pub(super) fn last_error(traceback: &str) -> String {
    let lines: Vec<_> = traceback.lines().collect();
    let frame = lines.iter().rposition(|line| line.starts_with("  File \"")).unwrap_or(0);
    let message = lines[frame..].iter().skip_while(|line| line.starts_with(' '));
    text::excerpt(&text::join(message, "\n"))
}

/// Tries the proof with no library from elsewhere.
fn shadowed(exam: &Exam<'_>, package: &Package, proof: &Proof<'_>, said: &str) -> Option<Finding> {
    let all = shadows(exam);
    let likeliest = all.iter().rev().find(|it| it.is_named_in(said)).or(all.first())?;
    let change = without(&exam.setup.system.env, &all);
    let setup = Setup::new(
        change.applied_to_system(&exam.setup.system),
        exam.setup.tools.clone(),
        Vec::new(),
    );
    proof.run(&setup).ok().filter(|proven| proven.own.error.is_none())?;
    let message = format!("{package} fails: {}", likeliest.described());
    let mut finding = Finding::fail(package, Code::WrongFile, message, change.to_string());
    finding.check.tried = Some("it passes with the environment's own libraries".into());
    Some(finding)
}

/// Reads the cause from the error and the metadata.
fn from_error(exam: &Exam<'_>, package: &Package, said: &str) -> (Code, String, String) {
    let (environment, fixes) = (exam.environment, &exam.fixes);
    if let Some(numpy) = environment.get("numpy").filter(|_| said.contains("using NumPy 1.x")) {
        let fix = fixes.install(package, &["numpy<2".into()]);
        return (
            Code::PackageMismatch,
            format!("it was built for NumPy 1, and not for {numpy}"),
            fix,
        );
    }
    let unmet =
        environment.packages.iter().filter_map(|other| Some((other, package.unmet(other)?)));
    // `nvidia-nccl-cu12` is meant by an error that has `nccl` in it.
    let is_named = |other: &Package| {
        let mut words = other.name.split('-').filter(|word| !["nvidia", "cuda"].contains(word));
        words.next().is_some_and(|word| said.to_lowercase().contains(word))
    };
    if let Some((other, wanted)) =
        unmet.max_by_key(|(other, _)| (is_named(other), other.is_part_of_cuda()))
        && (is_named(other) || other.is_part_of_cuda())
    {
        let cause = format!(
            "it needs {}{}, and {} is installed",
            wanted.name, wanted.versions, other.version
        );
        return (Code::PackageMismatch, cause, fixes.complete(package));
    }
    let lacks = [
        "cannot open shared object",
        "not found",
        "Failure finding",
        "No module named",
        "Unable to load",
    ];
    if lacks.iter().any(|mark| said.contains(mark)) {
        return (
            Code::PackageMissing,
            "something that it needs is not installed".into(),
            fix_for_missing(exam, package),
        );
    }
    if said.contains("is not for jaxlib") {
        return (
            Code::PackageMismatch,
            "its parts are of different releases".into(),
            fixes.complete(package),
        );
    }
    match recognized(said) {
        Some(known) => known,
        None => (Code::ConsumerFailed, "no cause was found".into(), fixes.reinstall(&[package])),
    }
}

/// The code, cause and fix from the table of messages.
fn recognized(said: &str) -> Option<(Code, String, String)> {
    let known = explain::explain(said).ok()?.into_iter().next()?;
    Some((known.code.unwrap_or(Code::ConsumerFailed), known.description, known.fix?))
}

pub(super) fn of_failure(
    exam: &Exam<'_>,
    package: &Package,
    proof: &Proof<'_>,
    proven: &Proven,
) -> Finding {
    let error = last_error(proven.own.error.as_deref().unwrap_or_default());
    let said = format!("{}\n{error}", proven.log);
    let mut finding = shadowed(exam, package, proof, &error).unwrap_or_else(|| {
        let (code, cause, fix) = from_error(exam, package, &said);
        Finding::fail(package, code, format!("{package} fails: {cause}"), fix)
    });
    finding.check.add_evidence(&error);
    finding
}

/// Triton builds a module in C at its first launch.
fn lack_of_c_tools(exam: &Exam<'_>, said: &str) -> Option<(Code, String, String)> {
    let env = &exam.setup.system.env;
    let (cause, fix) = match env.path("CC") {
        Some(named) if env.which(&named).is_none() => {
            (format!("CC names {}, which is no program", named.display()), "unset CC".into())
        }
        None if env.which("gcc").or(env.which("clang")).is_none() => {
            ("there is no C compiler".into(), "sudo apt install gcc  # or with dnf".into())
        }
        _ if said.contains("Python.h: No such file") => {
            let version = exam.environment.python_version();
            let fix =
                format!("sudo apt install python{version}-dev  # with dnf, python{version}-devel");
            ("this Python has no headers".into(), fix)
        }
        _ => return None,
    };
    Some((Code::PackageMissing, cause, fix))
}

/// A warning, since PyTorch works without Triton, but for `torch.compile`.
pub(super) fn of_triton(
    exam: &Exam<'_>,
    torch: &Package,
    proven: &Proven,
    traceback: &str,
) -> Finding {
    let error = last_error(traceback);
    let said = format!("{}\n{error}", proven.log);
    let unknown =
        || (Code::ConsumerFailed, "no cause was found".into(), exam.fixes.complete(torch));
    let (code, cause, fix) =
        lack_of_c_tools(exam, &said).or_else(|| recognized(&said)).unwrap_or_else(unknown);
    let message = format!("Triton, and so torch.compile, fails: {cause}");
    let mut finding = Finding::fail(torch, code, message, fix);
    finding.check.add_evidence(&error);
    finding.softened()
}

/// A script of the user's own with the name of the framework's module.
pub(super) fn hiding_script(exam: &Exam<'_>, package: &Package, module: &str) -> Option<Finding> {
    let mut dirs =
        [PathBuf::from(".")].into_iter().chain(exam.setup.system.env.paths("PYTHONPATH"));
    let script =
        dirs.find_map(|dir| Some(dir.join(format!("{module}.py"))).filter(|it| it.is_file()))?;
    let message = format!("{} is imported in place of {package}", script.display());
    let renamed = script.with_file_name(format!("my_{module}.py"));
    let fix = format!("mv -n {} {}", text::quote(&script), text::quote(&renamed));
    Some(Finding::fail(package, Code::WrongFile, message, fix))
}
