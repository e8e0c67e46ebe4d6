//! Imports the active PyTorch, and builds an extension with it.

use super::Context;
use crate::{
    Code, Error, Version,
    host::{env::absolute, process::Command},
    plan::torch,
    tasks::doctor::{
        diagnoser::change::Change,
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

/// What PyTorch says of itself.
struct Pytorch {
    name: String,
    cuda: Version,
    printed: String,
}

fn describe(work: &Workdir<'_>) -> Outcome<Pytorch> {
    let command = script(work, "describe")?.var("CUDA_VISIBLE_DEVICES", "");
    let printed = match work.run(&command, Code::ConsumerFailed, "PyTorch cannot be imported") {
        Ok(output) => output.stdout,
        Err(failure) if failure.said.contains("No module named 'torch'") => {
            return Err(Failure::beyond_experiment(failure.error.with_fix(ACTIVATE)));
        }
        Err(failure) => {
            let fix = "python3 -m pip check  # then reinstall torch, which pins its NVIDIA wheels";
            return Err(Failure { error: failure.error.with_fix(fix), ..failure });
        }
    };
    let name = format!("PyTorch {}", labelled(&printed, "version").unwrap_or_default());
    match labelled(&printed, "cuda").and_then(|cuda| cuda.parse().ok()) {
        Some(cuda) => Ok(Pytorch { name, cuda, printed }),
        None => {
            let error = Error::new(Code::PytorchMismatch, format!("{name} was built without CUDA"));
            Err(Failure::beyond_experiment(error.with_fix("install a build of PyTorch for CUDA")))
        }
    }
}

/// The check `pytorch`, which needs no toolkit.
pub(super) fn import(setup: &Setup, context: &Context<'_>) -> Outcome {
    let work = Workdir::new(setup, &FILES)?;
    let Pytorch { name, cuda, printed } = describe(&work)?;
    if let Some(driver) = context.driver.filter(|driver| driver.major < cuda.major) {
        let message = format!("{name} is for CUDA {cuda}, and the driver for {driver}");
        let fix =
            format!("install a build of PyTorch for CUDA {}, or update the driver", driver.major);
        return Err(Failure::beyond_experiment(
            Error::new(Code::PytorchMismatch, message).with_fix(fix),
        ));
    }
    let kernels = Path::new(labelled(&printed, "library").unwrap_or_default());
    if kernels.is_file() {
        context.check_kernels(setup, kernels, &name).map_err(|failure| Failure {
            error: failure.error.with_fix("install a build of PyTorch that has code for this GPU"),
            ..failure
        })?;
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

/// The command that installs a package into the Python that has `said` this. uv's have no pip.
fn pip_install(said: &str, package: &str) -> String {
    format!("{} pip install {package}", labelled(said, "installer").unwrap_or("python3 -m"))
}

/// The failure of a build that lacked setuptools, Python's headers or memory.
fn unmet_need(failure: &Failure) -> Option<Failure> {
    let said = &failure.said;
    let failed = |code, message: &str, fix: String| {
        let error = Error::new(code, format!("PyTorch does not build an extension: {message}"));
        error.with_fix(fix).with_evidence(failure.error.evidence().unwrap_or_default())
    };
    if said.contains("lacks setuptools") {
        let fix = pip_install(said, "setuptools");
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
            if let Some(unmet) = unmet_need(&failure) {
                return Err(unmet);
            }
            check_toolkit(setup, &describe(&work)?, &failure.said)?;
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
    let fix = pip_install(&built, "ninja");
    Ok(format!("{found}. cpp_extension.load() would fail until you run `{fix}`"))
}
