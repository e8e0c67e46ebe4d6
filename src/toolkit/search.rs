//! Where nvcc may be, in order of preference.

use super::python;
use crate::{
    Code, Error, Warning,
    base::{
        error::Result,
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

/// An nvcc's path and what led to it, which take one system call where a candidate takes ten.
type Sighting = (PathBuf, &'static str);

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
        let lost = is_nvcc && !is_wrapper && path.is_symlink();
        let program = if lost { real.clone() } else { path.clone() };
        Self { path, program, real, leading, is_wrapper, found_via }
    }

    fn under(root: &Path, found_via: &'static str) -> Option<Self> {
        nvcc_under(root).map(|path| Self::at((path, found_via)))
    }

    fn at((path, found_via): Sighting) -> Self {
        Self::new(path, found_via, Vec::new())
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

fn named(env: &Env, value: &OsStr, found_via: &'static str) -> Result<Candidate> {
    let whole = || env.which(value).map(|path| Candidate::new(path, found_via, Vec::new()));
    let with_words = || {
        let mut words = shlex::split(value.to_str()?).filter(|words| words.len() > 1)?;
        Some(Candidate::new(env.which(words.remove(0))?, found_via, words))
    };
    whole().or_else(with_words).ok_or_else(|| {
        let path = absolute(value);
        let fix = match Candidate::under(&path, found_via) {
            Some(inside) => format!("name the program itself: {}", quote(inside.path)),
            None => {
                format!("correct {found_via} or leave it out; `cuprobe toolkits` then searches")
            }
        };
        let fault = if path.exists() { "is not a program" } else { "was not found" };
        let message = format!("{found_via} names {}, which {fault}", quote(value));
        Error::new(Code::NvccNotFound, message).with_fix(fix)
    })
}

/// The nvcc that the user named, if any. A wrong name is an error, never a fallback.
pub(crate) fn explicit(env: &Env, option: Option<&Path>) -> Result<Option<Candidate>> {
    let from_option = option.map(|path| (path.as_os_str(), "--nvcc"));
    let from_variable = || NVCC_VARIABLES.iter().find_map(|name| Some((env.get(name)?, *name)));
    from_option.or_else(from_variable).map(|(value, via)| named(env, value, via)).transpose()
}

fn seen_by_root_variables(env: &Env) -> Vec<Sighting> {
    ROOT_VARIABLES.iter().filter_map(|name| Some((nvcc_under(&env.path(name)?)?, *name))).collect()
}

fn seen_on_path(env: &Env) -> impl Iterator<Item = Sighting> {
    env.paths("PATH").into_iter().filter_map(|dir| Some((env.which(nvcc_in(&dir))?, "PATH")))
}

pub(crate) fn by_root_variables(env: &Env) -> impl Iterator<Item = Candidate> {
    seen_by_root_variables(env).into_iter().map(Candidate::at)
}

pub(crate) fn on_path(env: &Env) -> impl Iterator<Item = Candidate> {
    seen_on_path(env).map(Candidate::at)
}

fn in_wheels(sites: Vec<PathBuf>, found_via: &'static str) -> Vec<Candidate> {
    let roots = sites.iter().flat_map(|site| files::newest_first(&site.join("nvidia"), "cu"));
    roots.filter_map(|root| Candidate::under(&root, found_via)).collect()
}

fn in_environments(env: &Env) -> Vec<Candidate> {
    let conda = env.path("CONDA_PREFIX").into_iter().flat_map(|dir| [dir.join("Library"), dir]);
    let sites = env.path("VIRTUAL_ENV").map(|dir| platform::site_packages(&dir, "python3"));
    let wheels = in_wheels(sites.unwrap_or_default(), "VIRTUAL_ENV");
    conda.filter_map(|root| Candidate::under(&root, "CONDA_PREFIX")).chain(wheels).collect()
}

pub(crate) fn install_dir(env: &Env) -> Option<PathBuf> {
    Some(platform::data_dir(env)?.join("toolkits"))
}

fn in_usual_places(env: &Env) -> Vec<Candidate> {
    let own = install_dir(env).map(|dir| files::newest_first(&dir, "cuda-")).unwrap_or_default();
    let roots = platform::toolkit_roots(env).into_iter();
    let system = roots.filter_map(|root| Candidate::under(&root, "system"));
    system.chain(own.iter().filter_map(|root| Candidate::under(root, "cuprobe"))).collect()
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
    let check = |name: &&'static str| {
        let root = env.path(name).filter(|root| nvcc_under(root).is_none())?;
        let message = format!("{name} is {}, which has no bin/nvcc", root.display());
        Some(Warning::new(Code::NvccNotFound, message, format!("unset {name}")))
    };
    ROOT_VARIABLES.iter().filter_map(check).collect()
}

/// Whether the root variables and `PATH` disagree, as far as that shows without running a wrapper.
pub(crate) fn conflict(env: &Env) -> Option<Warning> {
    let mut named = seen_by_root_variables(env).into_iter();
    let first = named.next()?;
    let others: Vec<_> =
        named.chain(seen_on_path(env).next()).filter(|other| other.0 != first.0).collect();
    let first =
        (!others.is_empty()).then(|| Candidate::at(first)).filter(|first| !first.is_wrapper)?;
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

/// A command that makes every build tool use `nvcc`.
pub(crate) fn switch_to(env: &Env, nvcc: &Path) -> String {
    let bin = nvcc.parent().unwrap_or(nvcc);
    let root = bin.parent().unwrap_or(bin);
    let redirect = |names: &[&str], to: &Path| -> Vec<String> {
        let stale = names.iter().filter(|name| env.get(name).is_some_and(|value| value != to));
        stale.map(|name| format!("{name}={} ", quote(to))).collect()
    };
    let assignments = [redirect(NVCC_VARIABLES, nvcc), redirect(ROOT_VARIABLES, root)].concat();
    format!("export {}PATH={}:\"$PATH\"", assignments.concat(), quote(bin))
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

/// Whether `error` only says that there is no toolkit, which is no fault. Only that one lists places.
pub(crate) fn found_none(error: &Error) -> bool {
    error.code() == Code::NvccNotFound && error.evidence().is_some()
}
