//! The other files, compilers and toolkits that a step is tried with.

use super::{
    change::{Change, Edit},
    experiments::Experiment,
};
use crate::{
    Code, Version,
    host::{env::Env, files, platform},
    tasks::doctor::{
        lookup,
        setup::{Failure, Setup},
    },
    toolkit::search,
};
use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

/// Has every tool use the toolkit that was examined, where some may use another or none.
pub(crate) fn same_toolkit(setup: &Setup) -> Option<Experiment> {
    let nvcc = setup.nvcc().ok()?;
    let change = Change::naming_toolkit(setup, &nvcc.bin());
    let root = nvcc.root();
    let experiment =
        Experiment::new(change, format!("with {} named to every tool", root.display()));
    Some(
        experiment.showing(
            Code::NotOnPath,
            format!("it does not find the toolkit in {}", root.display()),
        ),
    )
}

/// Puts the right files ahead of wrong ones that no variable brought in.
pub(crate) fn preferred_files(setup: &Setup, failure: &Failure) -> Vec<Experiment> {
    let mut experiments = Vec::new();
    let mut prefer = |variable, dir: &Path, what: &str| {
        let change = Edit::Prepend(variable, files::real(dir)).into();
        let experiment = Experiment::new(change, format!("with {} first", dir.display()));
        experiments.push(
            experiment
                .showing(Code::WrongFile, format!("{what} is not the one in {}", dir.display())),
        );
    };
    let said = &failure.said;
    if said.contains("libstdc++")
        && let Some(library) = lookup::linked(setup, "libstdc++.so")
        && let Some(dir) = files::real(&library).parent()
    {
        prefer("LD_LIBRARY_PATH", dir, "the libstdc++ that is loaded");
    }
    if said.contains(".so")
        && let Some(dir) = setup.nvcc().ok().and_then(|nvcc| nvcc.library_dir())
    {
        prefer("LD_LIBRARY_PATH", &dir, "a library that is loaded");
        prefer("LIBRARY_PATH", &dir, "a library that is linked");
    }
    let system_bin = Path::new("/usr/bin");
    let env = &setup.system.env;
    let is_replaced = |name| {
        env.which(name).is_some_and(|it| files::real(&it) != files::real(&system_bin.join(name)))
    };
    if is_replaced("ld") || is_replaced("as") {
        prefer("COMPILER_PATH", system_bin, "the linker or assembler that is used");
    }
    // A program's own run path, as conda's Python has, beats `LD_LIBRARY_PATH`.
    if said.contains("libstdc++")
        && let Some(change) = preloading_cxx_library(setup)
    {
        let cause = "an older libstdc++ than the compiler's is loaded".into();
        let experiment = Experiment::new(change, "with the compiler's libstdc++".into());
        experiments.push(experiment.showing(Code::WrongFile, cause));
    }
    experiments
}

pub(crate) fn preloading_cxx_library(setup: &Setup) -> Option<Change> {
    let library = files::real(&lookup::linked(setup, "libstdc++.so")?);
    Some(Edit::Prepend("LD_PRELOAD", library).into())
}

/// The C++ compilers on this machine that could stand in, the newest of each kind first.
fn installed_compilers(env: &Env, nvcc: &Path) -> Vec<PathBuf> {
    let is_compiler = |path: &PathBuf| {
        let name = files::name(path);
        let kind =
            name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.').trim_end_matches('-');
        ["g++", "clang++"].contains(&kind) || kind.ends_with("-conda-linux-gnu-g++")
    };
    let dirs = env.paths("PATH").into_iter().chain(nvcc.parent().map(Into::into));
    let all =
        dirs.chain(platform::compiler_dirs(env)).flat_map(|dir| files::newest_first(&dir, ""));
    let mut seen = HashSet::new();
    all.filter(is_compiler).filter(|path| seen.insert(files::real(path))).collect()
}

pub(crate) fn compilers(setup: &Setup) -> Vec<Experiment> {
    let Ok(candidate) = setup.candidate() else { return Vec::new() };
    let experiment = |compiler: PathBuf| {
        let change = Change::naming_compiler(setup, &compiler);
        Experiment::new(change, format!("with {}", compiler.display()))
            .showing(Code::HostCompilerUnsupported, "the host compiler does not fit".into())
    };
    installed_compilers(&setup.system.env, &candidate.real).into_iter().map(experiment).collect()
}

/// The other toolkits whose programs `driver` runs.
pub(crate) fn toolkits(setup: &Setup, driver: Option<Version>) -> Vec<Experiment> {
    let ours = setup.candidate().ok();
    let mut experiments = Vec::new();
    for other in search::candidates(&setup.system) {
        if !ours.as_ref().is_some_and(|ours| ours.is_same_as(&other))
            && let Ok(nvcc) = setup.tools.inspect(&setup.system, other)
            && driver.is_none_or(|driver| nvcc.facts.version.major <= driver.major)
        {
            let (release, root) = (nvcc.facts.version.release(), nvcc.root());
            let change = Change::naming_toolkit(setup, &nvcc.bin());
            let condition = format!("with CUDA {release} in {}", root.display());
            experiments.push(Experiment::new(change, condition));
        }
    }
    experiments
}
