//! Whether the CUDA packages of a Python environment will run. It needs no toolkit.
//!
//! `environment` reads the packages. `kernels`, `files` and `libraries` judge them without running
//! anything. Then `proofs` runs each framework, `causes` explains a failure, and `fixes` words the
//! command that mends it.

pub(super) mod builds;
mod causes;
pub(super) mod environment;
mod extensions;
mod files;
pub(super) mod fixes;
mod kernels;
mod libraries;
mod proofs;
mod requirement;

use super::{
    report::{Check, Status},
    setup::Setup,
};
use crate::{
    Code, Error, Event, Version, Warning,
    base::text::{join, printable},
    host::{env::absolute, parallel},
    tasks::inspect::gpus::Platform,
    toolkit::python,
};
use builds::Machine;
use environment::{Environment, Package};
use fixes::Fixes;
use proofs::{Proof, Proven};
use std::path::{Path, PathBuf};

/// The modules that there is a proof for. Each is also the name of its check.
const FRAMEWORKS: [&str; 4] = ["torch", "jax", "cupy", "onnxruntime"];

/// Which environment, and on what.
pub(super) struct Question<'a> {
    /// An interpreter or its environment's directory, in place of the one on `PATH`.
    pub python: Option<&'a Path>,
    pub gpus: Vec<Platform>,
    pub driver: Option<Version>,
    /// The local GPU that the frameworks may use.
    pub ordinal: Option<u32>,
}

struct Exam<'a> {
    setup: &'a Setup,
    environment: &'a Environment,
    machine: &'a Machine,
    fixes: Fixes<'a>,
}

/// One fault. A check can have several.
struct Finding {
    check: Check,
    /// The packages that it keeps from working. Later checks have nothing to add about them.
    packages: Vec<String>,
}

impl Finding {
    fn fail(package: &Package, code: Code, message: String, fix: String) -> Self {
        let check = Check::fail("python", &Error::new(code, printable(&message)).with_fix(fix));
        Self { check, packages: vec![package.name.clone()] }
    }

    fn softened(self) -> Self {
        Self { check: self.check.softened(), ..self }
    }
}

/// The checks so far.
struct Findings<'a> {
    environment: &'a Environment,
    checks: Vec<Check>,
    /// The packages whose fault is known, each with the check that found it.
    blamed: Vec<(String, &'static str)>,
    fixes: Vec<String>,
}

impl Findings<'_> {
    fn blamed_by(&self, name: &str) -> Option<&'static str> {
        // An extension is replaced or mended with its PyTorch.
        let is_extension =
            self.environment.get(name).is_some_and(|it| it.torch_extensions().next().is_some());
        let is_meant = |other: &str| other == name || (is_extension && other == "torch");
        self.blamed.iter().find(|(other, _)| is_meant(other)).map(|(_, id)| *id)
    }

    /// The first new finding is the check. The others add their messages, and their fixes in order.
    fn add(&mut self, id: &'static str, mut findings: Vec<Finding>, success: String) {
        findings.sort_by_key(|finding| finding.check.status != Status::Fail);
        let (mut whole, mut earlier) = (None::<Check>, None);
        for Finding { check, packages } in findings {
            if let Some(cause) = packages.iter().find_map(|name| self.blamed_by(name)) {
                earlier = earlier.or(Some(cause));
                continue;
            }
            if check.status == Status::Fail {
                self.blamed.extend(packages.into_iter().map(|name| (name, id)));
            }
            let fix = check.fix.clone().unwrap_or_default();
            match &mut whole {
                None => whole = Some(Check { id, ..check }),
                Some(_) if self.fixes.contains(&fix) => {}
                Some(first) => {
                    first.add_evidence(&format!("also: {}", check.message));
                    first.fix = first.fix.take().map(|own| format!("{own}\n{fix}"));
                }
            }
            self.fixes.push(fix);
        }
        let skipped =
            earlier.map(|cause| Check::plain(id, Status::Skip, format!("{cause} failed")));
        self.checks.push(whole.or(skipped).unwrap_or_else(|| Check::pass(id, success)));
    }
}

fn interpreter(setup: &Setup, named: Option<&Path>) -> Option<PathBuf> {
    match named {
        Some(dir) if dir.is_dir() => Some(absolute(dir.join("bin/python"))),
        Some(path) if path.components().count() > 1 => Some(absolute(path)),
        Some(name) => setup.system.env.which(name),
        None => python::interpreter(&setup.system),
    }
    .filter(|path| path.is_file())
}

fn add_proof(
    exam: &Exam<'_>,
    package: &Package,
    proof: &Proof<'_>,
    proven: &Proven,
    all: &mut Findings<'_>,
) {
    let extent = match proof.ordinal {
        Some(ordinal) => format!(" on device {ordinal}"),
        None => "; no GPU was used".into(),
    };
    if proven.own.error.is_some() {
        return all.add(
            proof.module,
            vec![causes::of_failure(exam, package, proof, proven)],
            String::new(),
        );
    }
    let warning = causes::foreign_library(exam, package, proven);
    all.add(
        proof.module,
        Vec::from_iter(warning),
        format!("{package} {}{extent}", proven.own.found),
    );
    if !proof.extensions.is_empty() {
        all.add(
            "torch-extensions",
            extensions::findings(exam, proven),
            extensions::success(exam, proven),
        );
    }
    if let Some(step) = &proven.triton {
        let warning = step.error.as_deref().map(|it| causes::of_triton(exam, package, proven, it));
        all.add("triton", Vec::from_iter(warning), format!("Triton {}", step.found));
    }
}

fn prove(exam: &Exam<'_>, ordinal: Option<u32>, all: &mut Findings<'_>) {
    let (mut proofs, for_cpu) = (Vec::new(), kernels::for_cpu(exam));
    for module in FRAMEWORKS {
        let parts = exam.environment.parts_of(module);
        let Some(package) = parts.iter().copied().max_by_key(|part| part.uses_cuda()) else {
            continue;
        };
        if let Some(cause) = parts.iter().find_map(|part| all.blamed_by(&part.name)) {
            all.checks.push(Check::plain(module, Status::Skip, format!("{cause} failed")));
        } else if let Some(finding) = causes::hiding_script(exam, package, module) {
            all.add(module, vec![finding], String::new());
        } else if !for_cpu.iter().any(|it| parts.iter().any(|part| part.name == it.name)) {
            let linked = extensions::packages(exam).filter(|_| module == "torch");
            let extensions = linked.flat_map(|it| extensions::targets(exam, it)).collect();
            proofs.push((
                package,
                Proof { interpreter: &exam.environment.executable, module, ordinal, extensions },
            ));
        }
    }
    exam.setup.system.tell(Event::Progress("python: importing"));
    let outcomes = parallel::map(&proofs, |(_, proof)| proof.run(exam.setup));
    for ((package, proof), outcome) in proofs.iter().zip(outcomes) {
        match outcome {
            Ok(proven) => add_proof(exam, package, proof, &proven, all),
            Err(error) => all.checks.push(Check::fail(proof.module, &error)),
        }
    }
}

/// The checks, starting with `python`, and the notes.
pub(super) fn examine(setup: &Setup, question: Question<'_>) -> (Vec<Check>, Vec<Warning>) {
    let failure = |error: Error| {
        let fix = "activate the environment that has your packages, or name it with --python";
        (vec![Check::fail("python", &error.with_fix(fix))], Vec::new())
    };
    let Some(interpreter) = interpreter(setup, question.python) else {
        let place = question.python.map_or("PATH".into(), |path| path.display().to_string());
        return failure(Error::new(Code::ConsumerFailed, format!("there is no Python in {place}")));
    };
    let machine = &Machine { gpus: question.gpus, driver: question.driver };
    let environment = &match Environment::read(setup, &interpreter, &machine.gpus) {
        Ok(environment) => environment,
        Err(fault) => return failure(fault.error),
    };
    let place =
        format!("Python {} in {}", environment.python_version(), environment.prefix.display());
    let frameworks = FRAMEWORKS.iter().flat_map(|module| environment.parts_of(module));
    let mut listed: Vec<_> = environment.cuda_packages().collect();
    if listed.is_empty() {
        listed.extend(frameworks);
    }
    if listed.is_empty() {
        return failure(Error::new(
            Code::PackageMissing,
            format!("{place} has no package that uses CUDA"),
        ));
    }

    let fixes = Fixes { environment, machine, variables: &setup.system.env };
    let exam = &Exam { setup, environment, machine, fixes };
    let first = Check::pass("python", printable(&format!("{place}, with {}", join(listed, ", "))));
    let mut all =
        Findings { environment, checks: vec![first], blamed: Vec::new(), fixes: Vec::new() };
    let mut findings = kernels::findings(exam);
    if findings.is_empty() && environment.cuda_packages().next().is_none() {
        findings.extend(kernels::unreadable(exam));
    }
    all.add("python-builds", findings, kernels::success(exam));
    all.add(
        "python-files",
        files::findings(exam),
        "no library is overwritten, cut off or gone".into(),
    );
    all.add(
        "python-libraries",
        libraries::findings(exam),
        "the CUDA libraries that they link are there".into(),
    );
    prove(exam, question.ordinal, &mut all);

    let unblamed =
        kernels::for_cpu(exam).into_iter().filter(|it| all.blamed_by(&it.name).is_none());
    let note = |package: &Package| {
        let message = format!("{package} was built without CUDA, and runs on the CPU");
        Warning::new(Code::PackageMismatch, message, exam.fixes.other_build(package))
    };
    let notes = unblamed.map(note).collect();
    (all.checks, notes)
}
