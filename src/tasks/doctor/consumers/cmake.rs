//! Configures, builds and runs a project with the user's CMake.

use super::{Context, KERNEL_FILES};
use crate::{
    Code, Error, Version, Warning,
    base::text::join,
    host::{env::Env, files, process::Command},
    plan::emit::cmake_target,
    tasks::doctor::{
        diagnoser::change::Change,
        setup::{Failure, Outcome, Setup, Workdir, labelled},
    },
    toolkit::{
        nvcc::Nvcc,
        search::{self, Candidate},
    },
};
use std::path::PathBuf;

const GENERATOR: &str = "CMAKE_GENERATOR";
const INSTALL_NINJA: &str = "python3 -m pip install ninja";
const PROJECT: (&str, &str) =
    ("CMakeLists.txt", include_str!("../../../../probes/doctor/project.cmake"));
/// The first with `CMAKE_CUDA_ARCHITECTURES`, which the project asks for.
const OLDEST: Version = Version::new(3, 18);
const FIRST_WITH_NATIVE: Version = Version::new(3, 24);

fn find(work: &Workdir<'_>) -> Outcome<(PathBuf, Version)> {
    let absent = |message: &str| {
        let error = Error::new(Code::ConsumerFailed, message);
        error.with_fix("python3 -m pip install cmake")
    };
    let cmake = work.setup.system.env.which("cmake");
    let cmake =
        cmake.ok_or_else(|| Failure::beyond_experiment(absent("there is no cmake on PATH")))?;
    let ask = work.tool(&cmake).args(["--version"]);
    let banner = work.run(&ask, Code::ConsumerFailed, "cmake does not start")?.stdout;
    let version =
        labelled(&banner, "cmake version").and_then(|it| it.split('-').next()?.parse().ok());
    Ok((cmake, version.ok_or_else(|| absent("cmake does not tell its version"))?))
}

/// CMake builds nothing itself. Fails if the program that its generator needs is not there.
fn check_build_program(env: &Env) -> Outcome<()> {
    let has = |names: &[&str]| names.iter().any(|name| env.which(name).is_some());
    let (has_make, has_ninja) =
        (has(&["gmake", "make", "smake"]), has(&["ninja-build", "ninja", "samu"]));
    let generator = env.text(GENERATOR).unwrap_or_else(|| "Unix Makefiles".into());
    let to_ninja = Change::default().set(GENERATOR, "Ninja");
    let (program, fix, hint) = if generator.contains("Ninja") && !has_ninja {
        ("ninja", INSTALL_NINJA.to_owned(), has_make.then(|| Change::default().set(GENERATOR, "")))
    } else if generator.ends_with("Unix Makefiles") && !has_make {
        ("make", format!("{INSTALL_NINJA} && {to_ninja}"), has_ninja.then_some(to_ninja))
    } else {
        return Ok(());
    };
    let message = format!("CMake's generator is {generator}, and there is no {program} on PATH");
    Err(Failure { hint, ..Error::new(Code::PackageMissing, message).with_fix(fix).into() })
}

fn native_is_unknown(version: Version) -> Error {
    let message =
        format!("CMake {version} does not know `native`, which came in {FIRST_WITH_NATIVE}");
    Error::new(Code::ConsumerFailed, message).with_fix("name the archs, or update CMake")
}

/// The note for a `CUDAARCHS` that this machine's CMake cannot read.
pub(crate) fn note(setup: &Setup) -> Option<Warning> {
    if setup.system.env.get("CUDAARCHS")? != "native" {
        return None;
    }
    let (_, version) = find(&Workdir::new(setup, &[]).ok()?).ok()?;
    (version < FIRST_WITH_NATIVE)
        .then(|| native_is_unknown(version).to_warning("CUDAARCHS asks for it"))
}

/// Names the examined toolkit in the variables that CMake prefers to its own search.
fn naming_toolkit(nvcc: &Nvcc) -> Change {
    let change = Change::default().set("CUDACXX", search::nvcc_in(&nvcc.bin()));
    change.set("CUDAToolkit_ROOT", nvcc.root())
}

/// CMake looks beside the C++ compiler before it looks on `PATH`, and may so fail with another nvcc.
fn blaming_other_nvcc(nvcc: &Nvcc, failure: Failure) -> Failure {
    let named = failure.said.lines().find_map(|line| line.trim().strip_prefix("Compiler: "));
    let Some(theirs) = named.map(|path| Candidate::new(path.into(), "CMake", Vec::new())) else {
        return failure;
    };
    if theirs.is_same_as(&nvcc.caller.candidate) {
        return failure;
    }
    let message = format!("CMake takes {} for nvcc, and fails with it", theirs.path.display());
    let error = Error::new(Code::ToolkitConflict, message);
    let error = error.with_evidence(failure.error.evidence().unwrap_or_default());
    Failure { error, ..failure }.with_hint(naming_toolkit(nvcc))
}

/// Warns if CMake took its compiler or its libraries from another release than the one examined.
fn check_toolkit(nvcc: &Nvcc, found: &str) -> Outcome<()> {
    let ours = nvcc.facts.version.release();
    for (label, what) in [("compiler", "compiles with"), ("toolkit", "takes the libraries of")] {
        if let Some(theirs) = labelled(found, label).and_then(|it| it.parse::<Version>().ok())
            && theirs.release() != ours
        {
            let message = format!("CMake {what} CUDA {}, not {ours}", theirs.release());
            return Err(Failure::mild(Error::new(Code::ToolkitConflict, message))
                .with_hint(naming_toolkit(nvcc)));
        }
    }
    Ok(())
}

pub(super) fn build(setup: &Setup, context: &Context<'_>) -> Outcome {
    let work = Workdir::new(setup, &[KERNEL_FILES[0], KERNEL_FILES[1], PROJECT])?;
    let (cmake, version) = find(&work)?;
    if version < OLDEST {
        let message =
            format!("CMake {version} is too old: it has targets for CUDA from {OLDEST} on");
        let error = Error::new(Code::ConsumerFailed, message);
        return Err(Failure::beyond_experiment(
            error.with_fix("python3 -m pip install --upgrade cmake"),
        ));
    }
    check_build_program(&setup.system.env)?;
    let nvcc = setup.nvcc()?;
    let mut targets = context.targets.to_vec();
    if context.wanted.needs_devices() {
        // These are what CMake's own `native` gives, and CMake 3.24 refuses a suffix.
        targets.iter_mut().for_each(|target| target.arch = target.arch.capability().into());
    }
    let archs = join(targets.iter().map(cmake_target), ";");
    let variable = setup.system.env.get("CUDAARCHS");
    let asks_for_native = match variable {
        Some(value) => value == "native",
        None => context.has_arch_option && context.wanted.needs_devices(),
    };
    if asks_for_native && version < FIRST_WITH_NATIVE {
        let hint = Change::default().set("CUDAARCHS", archs);
        return Err(Failure::from(native_is_unknown(version)).with_hint(hint));
    }

    let mut configure = work.tool(&cmake).args(["-S", ".", "-B", "build"]);
    if variable.is_none() {
        configure = configure.args([format!("-DCMAKE_CUDA_ARCHITECTURES={archs}")]);
    }
    let failed = |what: &str| format!("CMake {version} does not {what} a CUDA project");
    work.run(&configure, Code::ConsumerFailed, &failed("configure"))
        .map_err(|failure| blaming_other_nvcc(nvcc, failure))?;
    let build = work.tool(&cmake).args(["--build", "build", "--parallel", "2"]);
    work.run(&build, Code::ConsumerFailed, &failed("build"))?;
    let program = Command::new(work.path("build/program"), setup.system.run_deadline);
    context.start(&work, program, "the program that CMake built does not run")?;

    let found = files::head(&work.path("build/found.txt"), 4096).unwrap_or_default();
    check_toolkit(nvcc, &found)?;
    let used = labelled(&found, "nvcc").unwrap_or("nvcc");
    Ok(format!("CMake {version} builds with {used}, and the program {}", context.extent()))
}
