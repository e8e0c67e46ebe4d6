//! Imports the active PyTorch, and builds an extension with it.

use super::Context;
use crate::{
    Code, Error, Version,
    host::{env::absolute, process::Command},
    plan::torch,
    tasks::doctor::{
        diagnoser::change::Change,
        python::{
            builds::Machine,
            environment::{Environment, Package},
            fixes::Fixes,
        },
        setup::{Failure, Outcome, Setup, Workdir, labelled},
    },
    tasks::explain,
    toolkit::{packages, python, search::Candidate},
};
use std::path::Path;

const FILES: [(&str, &str); 3] = [
    ("pytorch.py", include_str!("../../../../probes/doctor/pytorch.py")),
    ("extension.cu", include_str!("../../../../probes/doctor/extension.cu")),
    ("extension_module.cpp", include_str!("../../../../probes/doctor/extension_module.cpp")),
];
const ARCH_VARIABLE: &str = "TORCH_CUDA_ARCH_LIST";
const ACTIVATE: &str = "activate the environment that has PyTorch, or install it";

fn script(work: &Workdir<'_>, action: &str) -> Outcome<Command> {
    let python = python::interpreter(&work.setup.system).ok_or_else(|| {
        let error = Error::new(Code::ConsumerFailed, "there is no python3 on PATH");
        Failure::beyond_experiment(error.with_fix(ACTIVATE))
    })?;
    // pyenv picks a version by directory, and the child runs in another.
    Ok(work.tool(python).var("PYENV_DIR", absolute(".")).args(["-B", FILES[0].0, action]))
}

/// A command for the tool that installed PyTorch. `None` if none did, as with a tree on `PYTHONPATH`.
fn command_for(
    setup: &Setup,
    context: &Context<'_>,
    word: impl Fn(&Fixes<'_>, &Package) -> String,
) -> Option<String> {
    let machine = &Machine { gpus: context.platforms.to_vec(), driver: context.driver };
    let environment = &Environment::read(setup, &python::interpreter(&setup.system)?, &[]).ok()?;
    let fixes = Fixes { environment, machine, variables: &setup.system.env };
    Some(word(&fixes, environment.get("torch")?))
}

/// `error`, for a PyTorch that has to make way for a build that runs on the machine.
fn wrong_build(setup: &Setup, context: &Context<'_>, error: Error) -> Failure {
    let fix = command_for(setup, context, |fixes, torch| fixes.other_build(torch));
    let by_hand = || "install a build of PyTorch for CUDA that suits this GPU and driver".into();
    Failure::beyond_experiment(error.with_fix(fix.unwrap_or_else(by_hand)))
}

fn install(setup: &Setup, context: &Context<'_>, package: &str) -> String {
    command_for(setup, context, |fixes, torch| fixes.install(torch, &[package.into()]))
        .unwrap_or_else(|| format!("python3 -m pip install {package}"))
}

/// What PyTorch says of itself.
struct Pytorch {
    name: String,
    cuda: Version,
    printed: String,
}

fn describe(work: &Workdir<'_>, context: &Context<'_>) -> Outcome<Pytorch> {
    let command = script(work, "describe")?.var("CUDA_VISIBLE_DEVICES", "");
    let printed = match work.run(&command, Code::ConsumerFailed, "PyTorch cannot be imported") {
        Ok(output) => output.stdout,
        Err(failure) if failure.said.contains("No module named 'torch'") => {
            return Err(Failure::beyond_experiment(failure.error.with_fix(ACTIVATE)));
        }
        Err(failure) => {
            let fix = "cuprobe doctor --for python  # looks for the package at fault";
            return Err(Failure { error: failure.error.with_fix(fix), ..failure });
        }
    };
    let name = format!("PyTorch {}", labelled(&printed, "version").unwrap_or_default());
    match labelled(&printed, "cuda").and_then(|cuda| cuda.parse().ok()) {
        Some(cuda) => Ok(Pytorch { name, cuda, printed }),
        None => {
            let error = Error::new(Code::PytorchMismatch, format!("{name} was built without CUDA"));
            Err(wrong_build(work.setup, context, error))
        }
    }
}

/// The check `pytorch`, which needs no toolkit.
pub(super) fn import(setup: &Setup, context: &Context<'_>) -> Outcome {
    let work = Workdir::new(setup, &FILES)?;
    let Pytorch { name, cuda, printed } = describe(&work, context)?;
    if let Some(driver) = context.driver.filter(|driver| driver.major < cuda.major) {
        let message = format!("{name} is for CUDA {cuda}, and the driver for {driver}");
        return Err(wrong_build(setup, context, Error::new(Code::PytorchMismatch, message)));
    }
    let kernels = Path::new(labelled(&printed, "library").unwrap_or_default());
    if kernels.is_file() {
        context
            .check_kernels(setup, kernels, &name)
            .map_err(|failure| wrong_build(setup, context, failure.error))?;
    }
    if context.ordinal.is_some() {
        context.start(
            &work,
            script(&work, "describe")?,
            &format!("{name} does not run on the GPU"),
        )?;
    }
    Ok(format!("{name}, for CUDA {cuda}, {}", context.extent()))
}

/// PyTorch builds only with a toolkit of its own major version. It finds that toolkit by itself.
fn check_toolkit(setup: &Setup, pytorch: &Pytorch, said: &str) -> Outcome<()> {
    let Some(home) = labelled(said, "home") else { return Ok(()) };
    let candidate = Candidate::new(Path::new(home).join("bin/nvcc"), "PyTorch", Vec::new());
    let Ok(nvcc) = setup.tools.inspect(&setup.system, candidate) else { return Ok(()) };
    let (Pytorch { name, cuda, .. }, release) = (pytorch, nvcc.facts.version.release());
    if release.major == cuda.major {
        return Ok(());
    }
    let message =
        format!("{name} is for CUDA {cuda}, and refuses to build with {release} in {home}");
    let fix = format!("use CUDA {cuda}, or install a build of PyTorch for CUDA {}", release.major);
    let error = Error::new(Code::PytorchMismatch, message).with_fix(fix);
    Err(Failure { needs: Some(*cuda), ..error.into() })
}

/// The failure of a build that lacked setuptools, Python's headers or memory.
fn unmet_need(setup: &Setup, context: &Context<'_>, failure: &Failure) -> Option<Failure> {
    let said = &failure.said;
    let failed = |code, message: &str, fix: String| {
        let error = Error::new(code, format!("PyTorch does not build an extension: {message}"));
        error.with_fix(fix).with_evidence(failure.error.evidence().unwrap_or_default())
    };
    if said.contains("lacks setuptools") {
        let fix = install(setup, context, "setuptools");
        return Some(failed(Code::PackageMissing, "this Python has no setuptools", fix).into());
    }
    if packages::missing_header(said) == Some("Python.h") {
        let version = labelled(said, "python").unwrap_or("3");
        let fix =
            format!("sudo apt install python{version}-dev  # with dnf, python{version}-devel");
        return Some(failed(Code::PackageMissing, "this Python has no headers", fix).into());
    }
    if explain::causes(said).iter().any(|cause| cause.code == Some(Code::OutOfResources)) {
        let one_job = Change::default().set("MAX_JOBS", "1");
        let message = "a compiler was killed, most often because memory ran out";
        let error = failed(
            Code::OutOfResources,
            message,
            "free some memory, or build for fewer archs".into(),
        );
        return Some(Failure { is_final: false, ..error.into() }.with_hint(one_job));
    }
    None
}

/// The check `pytorch-extension`.
pub(super) fn extension(setup: &Setup, context: &Context<'_>) -> Outcome {
    let work = Workdir::new(setup, &FILES)?;
    let archs = torch::list(context.targets);
    let has_variable = setup.system.env.get(ARCH_VARIABLE).is_some();
    let mut build = context.confined(script(&work, "build")?);
    if !has_variable && (context.has_named_targets() || setup.system.launcher.is_some()) {
        build = build.var(ARCH_VARIABLE, &archs);
    }
    let built = match work.run(&build, Code::ConsumerFailed, "PyTorch does not build an extension")
    {
        Ok(output) => output.stdout,
        Err(failure) if failure.is_final => return Err(failure),
        Err(failure) => {
            if let Some(unmet) = unmet_need(setup, context, &failure) {
                return Err(unmet);
            }
            check_toolkit(setup, &describe(&work, context)?, &failure.said)?;
            if !failure.said.contains("_get_cuda_arch_flags") {
                return Err(failure);
            }
            let message = format!("PyTorch needs {ARCH_VARIABLE} to name archs that it knows");
            let error = Error::new(Code::ConsumerFailed, message);
            let error = error.with_evidence(failure.error.evidence().unwrap_or_default());
            return Err(Failure::from(error).with_hint(Change::default().set(ARCH_VARIABLE, archs)));
        }
    };
    context.start(
        &work,
        script(&work, "load")?,
        "an extension builds, but PyTorch cannot use it",
    )?;
    let home = labelled(&built, "home").unwrap_or_default();
    let found = format!("an extension builds with {home}, and {}", context.extent());
    if !built.contains("lacks ninja") {
        return Ok(found);
    }
    // This is no failure of the step, since a fix of something else must be able to pass.
    let fix = install(setup, context, "ninja");
    Ok(format!("{found}. cpp_extension.load() would fail until you run `{fix}`"))
}
