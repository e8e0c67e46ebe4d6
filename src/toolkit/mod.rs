//! CUDA toolkits: finding them, asking them what they can do, and explaining their faults.

pub(crate) mod diagnose;
pub(crate) mod facts;
pub(crate) mod flags;
pub(crate) mod host;
pub(crate) mod nvcc;
pub(crate) mod packages;
pub(crate) mod programs;
pub(crate) mod python;
pub(crate) mod search;
pub(crate) mod variables;

use crate::{
    Arch, Code, Error, Version, Warning,
    base::{error::Result, json::to_object},
    host::{
        parallel,
        scratch::{Purpose, Scratch},
        system::System,
    },
};
use nvcc::{Caller, Nvcc};
use search::Candidate;
use std::path::{Path, PathBuf};

/// One nvcc and the toolkit around it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Toolkit {
    /// The program to call: a link is resolved, and a wrapper is kept.
    pub nvcc: PathBuf,
    /// The directory above the real nvcc's `bin`.
    pub root: Option<PathBuf>,
    /// nvcc's version.
    pub version: Option<Version>,
    /// What led to it: `--nvcc`, a variable's name, `python3`, `system` or `cuprobe`.
    pub found_via: String,
    /// Whether this is the one that cuprobe uses.
    pub selected: bool,
    /// What it can build for.
    pub targets: Vec<Arch>,
    /// The C++ compiler that it will call.
    pub host_compiler: Option<PathBuf>,
    /// The directories of its headers.
    pub include_dirs: Vec<PathBuf>,
    /// The directory of its runtime library.
    pub library_dir: Option<PathBuf>,
    /// The bitcode of its maths functions, for compilers other than nvcc.
    pub libdevice: Option<PathBuf>,
    /// Why it cannot even plan a build. `None` is no proof that it works; the doctor gives that.
    pub problem: Option<Error>,
}

to_object!(Toolkit {
    nvcc: nvcc.to_string_lossy(),
    root: root.as_deref().map(Path::to_string_lossy),
    version,
    found_via,
    selected,
    targets,
    host_compiler: host_compiler.as_deref().map(Path::to_string_lossy),
    include_dirs: include_dirs.iter().map(|dir| dir.to_string_lossy()).collect::<Vec<_>>(),
    library_dir: library_dir.as_deref().map(Path::to_string_lossy),
    libdevice: libdevice.as_deref().map(Path::to_string_lossy),
    problem
});

/// Every toolkit that was found, in order of preference.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Toolkits {
    /// The toolkits. At most one is selected.
    pub toolkits: Vec<Toolkit>,
    /// Variables that hold no toolkit or disagree, or the places searched in vain.
    pub warnings: Vec<Warning>,
}

to_object!(Toolkits { toolkits, warnings });

impl Toolkits {
    /// The toolkit that cuprobe uses.
    pub fn selected(&self) -> Option<&Toolkit> {
        self.toolkits.iter().find(|toolkit| toolkit.selected)
    }
}

/// The `--nvcc` and `--ccbin` of a question.
#[derive(Clone, Debug, Default)]
pub(crate) struct Choice {
    pub nvcc: Option<PathBuf>,
    pub ccbin: Option<PathBuf>,
}

impl Choice {
    pub(crate) fn explicit(&self, system: &System) -> Result<Option<Candidate>> {
        search::explicit(&system.env, self.nvcc.as_deref())
    }

    /// Whether the user named a tool, so that its failure must not be worked around.
    pub(crate) fn is_binding(&self, system: &System) -> bool {
        self.ccbin.is_some() || !matches!(self.explicit(system), Ok(None))
    }

    pub(crate) fn inspect(&self, system: &System, candidate: Candidate) -> Result<Nvcc> {
        let ccbin = host::chosen(&system.env, self.ccbin.as_deref())?;
        let nvcc = Caller { candidate, ccbin }.inspect(system)?;
        diagnose::hazardous_root(&nvcc).map_or(Ok(nvcc), Err)
    }

    /// The named toolkit, or else the first one found that can plan a build.
    pub(crate) fn select(&self, system: &System) -> Result<Nvcc> {
        if let Some(candidate) = self.explicit(system)? {
            return self.inspect(system, candidate);
        }
        warn_of_variables(system);
        let mut faults: Vec<(PathBuf, Error)> = Vec::new();
        for candidate in search::candidates(system) {
            let path = candidate.path.clone();
            match self.inspect(system, candidate) {
                Ok(nvcc) => {
                    for (path, fault) in faults {
                        system.warn(fault.to_warning(&format!("skipping {}", path.display())));
                    }
                    return Ok(nvcc);
                }
                Err(fault) => faults.push((path, fault)),
            }
            system.cancel.check()?;
        }
        match faults.into_iter().next() {
            Some((_, first)) => Err(first),
            None => Err(search::not_found(&system.env)),
        }
    }

    pub(crate) fn list(&self, system: &System) -> Result<Vec<Toolkit>> {
        let explicit = self.explicit(system)?;
        if explicit.is_none() {
            warn_of_variables(system);
        }
        let others = search::candidates(system)
            .filter(|found| !explicit.as_ref().is_some_and(|named| named.is_same_as(found)));
        let candidates: Vec<_> = explicit.clone().into_iter().chain(others).collect();
        let mut toolkits =
            parallel::map(&candidates, |candidate| match self.inspect(system, candidate.clone()) {
                Ok(nvcc) => describe(system, &nvcc),
                Err(problem) => describe_broken(system, candidate.clone(), problem),
            });
        system.cancel.check()?;
        let eligible = if explicit.is_some() { 1 } else { toolkits.len() };
        match toolkits.iter_mut().take(eligible).find(|toolkit| toolkit.problem.is_none()) {
            Some(first) => first.selected = true,
            None if eligible == 0 => {
                let error = search::not_found(&system.env);
                system.warn(
                    error.to_warning(&error.evidence().unwrap_or_default().replace('\n', "; ")),
                );
            }
            None => {}
        }
        match toolkits.first().and_then(|named| named.problem.clone()) {
            Some(problem) if explicit.is_some() && problem.code() == Code::NvccNotFound => {
                Err(problem)
            }
            _ => Ok(toolkits),
        }
    }
}

fn warn_of_variables(system: &System) {
    system.warn_all(
        search::empty_roots(&system.env).into_iter().chain(search::conflict(&system.env)),
    );
}

pub(crate) fn describe(system: &System, nvcc: &Nvcc) -> Toolkit {
    Toolkit {
        nvcc: nvcc.caller.candidate.program.clone(),
        root: Some(nvcc.root()),
        version: Some(nvcc.facts.version),
        found_via: nvcc.caller.candidate.found_via.to_owned(),
        selected: false,
        targets: nvcc.facts.targets.clone(),
        host_compiler: nvcc.locate(system, &nvcc.facts.host_compiler),
        include_dirs: nvcc
            .facts
            .include_dirs
            .iter()
            .map(|dir| crate::host::files::real(dir))
            .collect(),
        library_dir: nvcc.library_dir().map(|dir| crate::host::files::real(&dir)),
        libdevice: nvcc.libdevice(),
        problem: None,
    }
}

pub(crate) fn describe_broken(system: &System, candidate: Candidate, problem: Error) -> Toolkit {
    let caller = Caller { candidate, ccbin: None };
    let (mut version, mut targets) = (None, Vec::new());
    if problem.code() != Code::Timeout
        && let Ok(scratch) = Scratch::new(system, Purpose::Compile)
    {
        version = caller.version(system, &scratch).unwrap_or_default();
        targets = caller.targets(system, &scratch).unwrap_or_default();
    }
    let program = &caller.candidate.program;
    Toolkit {
        nvcc: program.clone(),
        root: if caller.candidate.is_wrapper {
            None
        } else {
            program.ancestors().nth(2).map(Into::into)
        },
        version,
        found_via: caller.candidate.found_via.to_owned(),
        selected: false,
        targets,
        host_compiler: None,
        include_dirs: Vec::new(),
        library_dir: None,
        libdevice: None,
        problem: Some(problem),
    }
}
