//! Where nvcc may be, in order of preference.

use super::python;
use crate::{
    Code, Error, Warning,
    base::{
        error::Result,
        shell,
        text::{join, quote},
    },
    host::{
        env::{Env, absolute},
        files, platform,
        system::System,
    },
};
use std::{
    env::consts::EXE_SUFFIX,
    ffi::OsStr,
    path::{Path, PathBuf},
};

pub(crate) const NVCC_VARIABLES: &[&str] = &["CUPROBE_NVCC", "NVCC", "CUDACXX"];
pub(crate) const ROOT_VARIABLES: &[&str] =
    &["CUDAToolkit_ROOT", "CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CUDA_TOOLKIT_ROOT_DIR"];

/// An nvcc's path and what led to it. This takes one system call, where a [`Candidate`] takes ten.
struct Location {
    path: PathBuf,
    found_via: &'static str,
}

/// An nvcc that exists but has not been run yet.
#[derive(Clone, Debug)]
pub(crate) struct Candidate {
    /// The path by which the user's own builds call it.
    pub path: PathBuf,
    /// What cuprobe calls: `path`, or the real nvcc that it links to.
    pub program: PathBuf,
    /// `path` with every link resolved.
    pub real: PathBuf,
    /// Words that came with it, as in `NVCC="ccache nvcc"`.
    pub leading: Vec<String>,
    /// A wrapper can switch toolkits without changing itself.
    pub is_wrapper: bool,
    pub found_via: &'static str,
}

impl Candidate {
    pub(crate) fn new(path: PathBuf, found_via: &'static str, leading: Vec<String>) -> Self {
        let real = files::real(&path);
        let is_nvcc =
            real.file_stem().is_some_and(|stem| stem == "nvcc") && !files::is_script(&real);
        let is_wrapper = !(is_nvcc && real.with_file_name("nvcc.profile").exists());
        // Through a link nvcc loses its toolkit, while a wrapper such as ccache needs its name.
        let loses_toolkit = is_nvcc && !is_wrapper && path.is_symlink();
        let program = if loses_toolkit { real.clone() } else { path.clone() };
        Self { path, program, real, leading, is_wrapper, found_via }
    }

    fn under(root: &Path, found_via: &'static str) -> Option<Self> {
        Some(Self::new(nvcc_under(root)?, found_via, Vec::new()))
    }

    fn at(location: Location) -> Self {
        Self::new(location.path, location.found_via, Vec::new())
    }

    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        self.real == other.real && self.leading == other.leading
    }
}

pub(crate) fn nvcc_in(dir: &Path) -> PathBuf {
    dir.join(format!("nvcc{EXE_SUFFIX}"))
}

fn nvcc_under(root: &Path) -> Option<PathBuf> {
    Some(nvcc_in(&root.join("bin"))).filter(|path| path.is_file())
}

/// The nvcc in a value with several words, such as `ccache nvcc`.
fn from_command_line(env: &Env, value: &OsStr, found_via: &'static str) -> Option<Candidate> {
    let mut words = shlex::split(value.to_str()?)?;
    if words.len() < 2 {
        return None;
    }
    let program = env.which(words.remove(0))?;
    Some(Candidate::new(program, found_via, words))
}

fn named(env: &Env, value: &OsStr, found_via: &'static str) -> Result<Candidate> {
    if let Some(path) = env.which(value) {
        return Ok(Candidate::new(path, found_via, Vec::new()));
    }
    if let Some(candidate) = from_command_line(env, value, found_via) {
        return Ok(candidate);
    }
    let path = absolute(value);
    let fix = match Candidate::under(&path, found_via) {
        Some(inside) => format!("name the program itself: {}", quote(inside.path)),
        None => format!("correct {found_via} or leave it out; `cuprobe toolkits` then searches"),
    };
    let fault = if path.exists() { "is not a program" } else { "was not found" };
    let message = format!("{found_via} names {}, which {fault}", quote(value));
    Err(Error::new(Code::NvccNotFound, message).with_fix(fix))
}

/// The nvcc that the user named, if any. A wrong name is an error, never a fallback.
pub(crate) fn explicit(env: &Env, option: Option<&Path>) -> Result<Option<Candidate>> {
    if let Some(path) = option {
        return named(env, path.as_os_str(), "--nvcc").map(Some);
    }
    for &name in NVCC_VARIABLES {
        if let Some(value) = env.get(name) {
            return named(env, value, name).map(Some);
        }
    }
    Ok(None)
}

fn locations_from_root_variables(env: &Env) -> Vec<Location> {
    let mut locations = Vec::new();
    for &name in ROOT_VARIABLES {
        if let Some(root) = env.path(name)
            && let Some(path) = nvcc_under(&root)
        {
            locations.push(Location { path, found_via: name });
        }
    }
    locations
}

fn locations_from_path(env: &Env) -> impl Iterator<Item = Location> {
    let programs = env.paths("PATH").into_iter().filter_map(|dir| env.which(nvcc_in(&dir)));
    programs.map(|path| Location { path, found_via: "PATH" })
}

pub(crate) fn by_root_variables(env: &Env) -> impl Iterator<Item = Candidate> {
    locations_from_root_variables(env).into_iter().map(Candidate::at)
}

pub(crate) fn on_path(env: &Env) -> impl Iterator<Item = Candidate> {
    locations_from_path(env).map(Candidate::at)
}

fn in_wheels(sites: Vec<PathBuf>, found_via: &'static str) -> Vec<Candidate> {
    let roots = sites.iter().flat_map(|site| files::newest_first(&site.join("nvidia"), "cu"));
    roots.filter_map(|root| Candidate::under(&root, found_via)).collect()
}

fn in_environments(env: &Env) -> Vec<Candidate> {
    let mut found = Vec::new();
    if let Some(prefix) = env.path("CONDA_PREFIX") {
        for root in [prefix.join("Library"), prefix] {
            found.extend(Candidate::under(&root, "CONDA_PREFIX"));
        }
    }
    if let Some(prefix) = env.path("VIRTUAL_ENV") {
        found.extend(in_wheels(platform::site_packages(&prefix, "python3"), "VIRTUAL_ENV"));
    }
    found
}

pub(crate) fn install_dir(env: &Env) -> Option<PathBuf> {
    Some(platform::data_dir(env)?.join("toolkits"))
}

fn in_usual_places(env: &Env) -> Vec<Candidate> {
    let mut found = Vec::new();
    for root in platform::toolkit_roots(env) {
        found.extend(Candidate::under(&root, "system"));
    }
    if let Some(dir) = install_dir(env) {
        for root in files::newest_first(&dir, "cuda-") {
            found.extend(Candidate::under(&root, "cuprobe"));
        }
    }
    found
}

/// Every nvcc that nobody named, each once. Later places are looked at only if they are reached.
pub(crate) fn candidates(system: &System) -> impl Iterator<Item = Candidate> {
    let later: [fn(&System) -> Vec<Candidate>; 3] = [
        |system| in_environments(&system.env),
        |system| in_wheels(python::site_packages(system), "python3"),
        |system| in_usual_places(&system.env),
    ];
    let named = by_root_variables(&system.env).chain(on_path(&system.env));
    let mut seen: Vec<Candidate> = Vec::new();
    named.chain(later.into_iter().flat_map(|step| step(system))).filter(move |candidate| {
        let is_new = !seen.iter().any(|other| other.is_same_as(candidate));
        seen.push(candidate.clone());
        is_new
    })
}

/// The root variables that are set and hold no nvcc.
pub(crate) fn empty_roots(env: &Env) -> Vec<Warning> {
    let mut warnings = Vec::new();
    for name in ROOT_VARIABLES {
        if let Some(root) = env.path(name)
            && nvcc_under(&root).is_none()
        {
            let message = format!("{name} is {}, which has no bin/nvcc", root.display());
            warnings.push(Warning::new(Code::NvccNotFound, message, shell::unset(&[name])));
        }
    }
    warnings
}

/// Whether the root variables and `PATH` disagree, as far as that shows without running a wrapper.
pub(crate) fn conflict(env: &Env) -> Option<Warning> {
    let mut locations = locations_from_root_variables(env).into_iter();
    let first = locations.next()?;
    let mut others: Vec<_> = locations.chain(locations_from_path(env).next()).collect();
    others.retain(|other| other.path != first.path);
    if others.is_empty() {
        return None;
    }
    let first = Candidate::at(first);
    if first.is_wrapper {
        return None;
    }
    let mut others = others.into_iter().map(Candidate::at);
    let other = others.find(|other| !other.is_wrapper && !other.is_same_as(&first))?;
    let message = format!(
        "{} leads to {}, but {} to {}; cuprobe prefers the first",
        first.found_via,
        first.path.display(),
        other.found_via,
        other.path.display()
    );
    Some(Warning::new(Code::ToolkitConflict, message, switch_to(env, &first.program)))
}

/// The variables, besides `PATH`, that must change for every build tool to use `nvcc`.
pub(crate) fn variables_for<'a>(env: &Env, nvcc: &'a Path) -> Vec<(&'static str, &'a Path)> {
    let root = nvcc.ancestors().nth(2).unwrap_or(nvcc);
    let mut variables = Vec::new();
    for (names, wanted) in [(NVCC_VARIABLES, nvcc), (ROOT_VARIABLES, root)] {
        for &name in names {
            // Meson and PyTorch look there, and not on `PATH`.
            let is_needed = name == "CUDA_HOME" && env.get(name).is_none();
            if is_needed || env.get(name).is_some_and(|value| value != wanted) {
                variables.push((name, wanted));
            }
        }
    }
    variables
}

/// What to export for every build tool to use `nvcc`.
pub(crate) fn assignments_for(env: &Env, nvcc: &Path) -> Vec<String> {
    let mut assignments = Vec::new();
    for (name, value) in variables_for(env, nvcc) {
        assignments.push(shell::assignment(name, value));
    }
    assignments.push(shell::prepending("PATH", nvcc.parent().unwrap_or(nvcc)));
    assignments
}

/// A command that makes every build tool use `nvcc`.
pub(crate) fn switch_to(env: &Env, nvcc: &Path) -> String {
    shell::export(&assignments_for(env, nvcc))
}

pub(crate) fn not_found(env: &Env) -> Error {
    let variables = NVCC_VARIABLES.iter().chain(ROOT_VARIABLES);
    let roots = platform::toolkit_roots(env).into_iter().chain(install_dir(env));
    let places = format!(
        "looked in {}\nthen PATH, CONDA_PREFIX, and the wheels of VIRTUAL_ENV and python3\nthen {}",
        join(variables, ", "),
        join(roots.map(quote), ", ")
    );
    Error::new(Code::NvccNotFound, "no nvcc was found")
        .with_evidence(places)
        .with_fix("cuprobe toolkits install")
}

/// Whether `error` only says that there is no toolkit, which is no fault. Of the errors with
/// this code, only [`not_found`]'s has evidence.
pub(crate) fn found_none(error: &Error) -> bool {
    error.code() == Code::NvccNotFound && error.evidence().is_some()
}
