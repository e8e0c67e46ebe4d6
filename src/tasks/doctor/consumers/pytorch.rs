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
    toolkit::{python, search::Candidate},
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
    Ok(format!("an extension builds with {home}, and {}", context.extent()))
}
