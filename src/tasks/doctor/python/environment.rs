//! The packages of a Python environment, and what their metadata and binaries say about CUDA.

use super::requirement::Requirement;
use crate::{
    Code, Error, Version,
    host::{env::absolute, files, parallel::Pool, process::Command},
    tasks::{
        doctor::setup::{Outcome, Setup, Workdir},
        inspect::{
            gpus::Platform,
            names,
            survey::{Survey, SurveyedFile, survey},
        },
    },
};
use std::{
    collections::BTreeSet,
    fmt, fs,
    path::{Path, PathBuf},
};

const SCRIPT: (&str, &str) =
    ("python_packages.py", include_str!("../../../../probes/doctor/python_packages.py"));

#[derive(serde::Deserialize)]
pub(crate) struct Environment {
    pub executable: PathBuf,
    pub prefix: PathBuf,
    version: String,
    /// Whether it is the system's, which pip leaves alone unless told otherwise.
    pub is_managed: bool,
    pub packages: Vec<Package>,
}

#[derive(serde::Deserialize)]
pub(crate) struct Package {
    /// In lower case, with hyphens.
    pub name: String,
    pub version: String,
    /// `pip`, `uv` or `conda`, as its own record has it.
    pub installer: String,
    pub origin: Option<Origin>,
    /// The directory that it is installed in.
    pub site: PathBuf,
    pub requires: Vec<Requirement>,
    pub libraries: Vec<RecordedFile>,
    #[serde(skip)]
    pub survey: Survey,
}

/// Where a package came from, if not from an index. There its name may be another project's.
#[derive(serde::Deserialize)]
pub(crate) struct Origin {
    pub url: String,
    pub is_editable: bool,
}

/// A shared library as the installer wrote it.
#[derive(serde::Deserialize)]
pub(crate) struct RecordedFile {
    pub path: PathBuf,
    /// The top-level module that it lies in.
    pub top: String,
    pub bytes: Option<u64>,
}

/// The major version of CUDA in a name such as `cupy-cuda12x` or `nvidia-nccl-cu13`.
pub(super) fn named_major(name: &str) -> Option<u32> {
    let number =
        |word: &str| word.strip_prefix("cuda").or(word.strip_prefix("cu"))?.get(..2)?.parse().ok();
    name.split('-').skip(1).find_map(number)
}

/// Whether a requirement with this name is a part of CUDA.
pub(super) fn names_a_part(name: &str) -> bool {
    name.starts_with("nvidia-") || name == "cuda-toolkit"
}

impl fmt::Display for Package {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.name, self.version)
    }
}

impl Package {
    /// Whether it only brings NVIDIA's libraries for others to load.
    pub(super) fn is_part_of_cuda(&self) -> bool {
        let is_module = |file: &RecordedFile| {
            [".cpython-", ".abi3."].iter().any(|mark| files::name(&file.path).contains(mark))
        };
        names_a_part(&self.name) && !self.libraries.iter().any(is_module)
    }

    pub(super) fn files_with_code(&self) -> impl Iterator<Item = &SurveyedFile> {
        self.survey.files.iter().filter(|file| file.has_code)
    }

    pub(super) fn has_code(&self) -> bool {
        self.files_with_code().next().is_some()
    }

    /// Whether it takes CUDA's libraries from outside itself.
    pub(super) fn loads_cuda(&self) -> bool {
        let mut needed = self.survey.files.iter().flat_map(|file| &file.needed);
        needed.any(|name| names::is_nvidia(name))
            || (self.has_code() && self.requires.iter().any(|it| names_a_part(&it.name)))
    }

    pub(super) fn uses_cuda(&self) -> bool {
        self.has_code() || self.loads_cuda()
    }

    /// The major versions of CUDA that it has builds for.
    pub(super) fn majors(&self) -> BTreeSet<u32> {
        self.files_with_code().filter_map(|file| Some(file.release?.major)).collect()
    }

    /// Its own libraries that link PyTorch's.
    pub(super) fn torch_extensions(&self) -> impl Iterator<Item = &RecordedFile> {
        let links_torch = |own: &&RecordedFile| {
            let file = self.survey.files.iter().find(|file| Path::new(&file.path) == own.path);
            file.is_some_and(|file| file.needed.iter().any(|name| is_of_torch(name)))
        };
        self.libraries.iter().filter(links_torch).filter(|_| self.name != "torch")
    }

    /// Its requirements on `other`, unless one of them holds. Lines for other platforms may not.
    pub(super) fn unmet(&self, other: &Package) -> Option<&Requirement> {
        let lines =
            || self.requires.iter().filter(|it| it.name == other.name && it.extra.is_none());
        lines().next().filter(|_| !lines().any(|line| line.allows(&other.version)))
    }
}

pub(super) fn is_of_torch(library: &str) -> bool {
    library.starts_with("libc10")
        || library.starts_with("libtorch.")
        || library.starts_with("libtorch_")
}

/// Runs `script` of the working directory, and leaves no compiled files among the packages.
pub(super) fn python(work: &Workdir<'_>, interpreter: &Path, script: &str) -> Command {
    // The child runs in another directory, on which pyenv's choice and relative paths depend.
    let search_path = work.setup.system.env.paths("PYTHONPATH").into_iter().map(absolute);
    work.tool(interpreter)
        .var("PYENV_DIR", absolute("."))
        .var("PYTHONPATH", std::env::join_paths(search_path).unwrap_or_default())
        .args(["-B", script])
}

impl Environment {
    pub(crate) fn read(setup: &Setup, interpreter: &Path, platforms: &[Platform]) -> Outcome<Self> {
        let work = Workdir::new(setup, &[SCRIPT])?;
        let message = format!("{} does not list its packages", interpreter.display());
        let command = python(&work, interpreter, SCRIPT.0).args(["packages.json"]);
        work.run(&command, Code::ConsumerFailed, &message)?;
        let listed = fs::read(work.path("packages.json")).unwrap_or_default();
        let mut own: Self = serde_json::from_slice(&listed)
            .map_err(|cause| Error::new(Code::ConsumerFailed, format!("{message}: {cause}")))?;
        own.packages.sort_by_key(|package| (package.name != "torch", package.name.clone()));

        let surveys = Pool::new(&setup.system).try_map(&own.packages, |package| {
            let paths = package.libraries.iter().map(|file| file.path.clone());
            let paths: Vec<_> =
                paths.filter(|it| !package.is_part_of_cuda() && it.is_file()).collect();
            survey(&setup.system, platforms, &paths)
        })?;
        for (package, survey) in own.packages.iter_mut().zip(surveys) {
            package.survey = survey;
        }
        Ok(own)
    }

    pub(super) fn python_version(&self) -> Version {
        self.version.parse().unwrap_or(Version::new(3, 0))
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Package> {
        self.packages.iter().find(|package| package.name == name)
    }

    /// PyTorch comes first, since the others have to fit it.
    pub(super) fn cuda_packages(&self) -> impl Iterator<Item = &Package> {
        self.packages.iter().filter(|package| package.uses_cuda())
    }

    /// The packages with binaries that make up the framework which is imported as `module`.
    pub(super) fn parts_of(&self, module: &str) -> Vec<&Package> {
        let is_part = |package: &&Package| match module {
            "jax" => package.name == "jaxlib" || package.name.starts_with("jax-cuda"),
            "torch" => package.name == "torch",
            _ => package.libraries.iter().any(|file| file.top == module),
        };
        self.packages.iter().filter(is_part).collect()
    }

    /// The parts of CUDA that `package` asks for, directly or through each other, in any extra.
    pub(super) fn parts_for<'a>(&'a self, package: &'a Package) -> Vec<&'a Package> {
        let (mut found, mut done) = (vec![package], 0);
        while let Some(&next) = found.get(done) {
            for part in next.requires.iter().filter_map(|it| self.get(&it.name)) {
                if part.is_part_of_cuda() && !found.iter().any(|known| known.name == part.name) {
                    found.push(part);
                }
            }
            done += 1;
        }
        found.split_off(1)
    }

    /// The CUDA packages that are `package`, or load it.
    pub(super) fn users_of(&self, package: &Package) -> Vec<&Package> {
        let uses = |user: &&Package| {
            user.name == package.name
                || self.parts_for(user).iter().any(|it| it.name == package.name)
        };
        self.cuda_packages().filter(uses).collect()
    }

    /// The major versions of CUDA whose runtime a package has brought.
    pub(super) fn runtime_majors(&self) -> Vec<u32> {
        let major = |path| files::name(path).strip_prefix("libcudart.so.")?.parse().ok();
        self.nvidia_libraries().filter_map(major).collect()
    }

    /// NVIDIA's libraries that the packages have brought.
    pub(super) fn nvidia_libraries(&self) -> impl Iterator<Item = &Path> {
        let all = self.packages.iter().flat_map(|package| &package.libraries);
        all.map(|file| file.path.as_path())
            .filter(|it| names::is_nvidia(&it.to_string_lossy()) && it.is_file())
    }
}
