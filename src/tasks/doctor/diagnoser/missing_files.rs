//! Looks for the header or library that a step says it cannot find.

use super::change::{Change, Edit};
use crate::{
    host::{files, platform},
    tasks::doctor::{consumers::own_flags, setup::Setup},
    toolkit::{
        packages::{self, Package},
        python,
    },
};
use std::path::{Path, PathBuf};

#[derive(Clone, PartialEq)]
pub(crate) enum Missing {
    Header(String),
    /// A file such as `libcublas.so`, which the linker looks for.
    ToLink(String),
    /// A file such as `libcublas.so.13`, which the loader looks for.
    ToLoad(String),
}

fn missing_at_load(said: &str) -> Option<&str> {
    const ENDINGS: [&str; 3] =
        [" => not found", ": cannot open shared object file", ", needed by "];
    let before_ending = |line| ENDINGS.iter().find_map(|ending| str::split_once(line, ending));
    let by_loader = said.lines().filter_map(before_ending).map(|(start, _)| start);
    let by_nvrtc = said.split("failed to open ").skip(1).filter_map(|rest| rest.lines().next());
    let mut names = by_loader.chain(by_nvrtc).filter_map(|text| text.split_whitespace().last());
    names.find(|name| name.starts_with("lib")).map(|name| name.trim_end_matches('.'))
}

impl Missing {
    pub(crate) fn in_output(said: &str) -> Option<Self> {
        // This is how CMake misses the shared runtime.
        if said.contains("missing: CUDA_CUDART") {
            return Some(Self::ToLink("libcudart.so".into()));
        }
        let header = packages::missing_header(said).map(|name| Self::Header(name.into()));
        let to_link =
            || packages::missing_library(said).map(|it| Self::ToLink(format!("lib{it}.so")));
        header.or_else(to_link).or_else(|| missing_at_load(said).map(|it| Self::ToLoad(it.into())))
    }

    pub(crate) fn file(&self) -> &str {
        let (Self::Header(file) | Self::ToLink(file) | Self::ToLoad(file)) = self;
        file
    }

    pub(crate) fn package(&self) -> Option<&'static Package> {
        Package::with_file(self.file())
    }

    /// Whether it is an optional part of a toolkit.
    pub(crate) fn is_of_cuda(&self) -> bool {
        self.package().is_some() || ["libcuda.so", "libnvidia-ml.so"].contains(&self.file())
    }
}

/// A missing file that is on this machine after all.
pub(crate) struct FoundFile {
    pub change: Change,
    /// Where it is, and why it is not found there.
    pub finding: String,
}

/// The directories that may hold `include` and `lib` for this toolkit, its own first.
fn prefixes(setup: &Setup) -> Vec<PathBuf> {
    let Ok(nvcc) = setup.nvcc() else { return Vec::new() };
    let root = nvcc.root();
    let mut prefixes = files::list(&root.join("targets"), "");
    prefixes.retain(|prefix| files::real(prefix) != root);
    prefixes.extend([root.clone(), root.join("extras/CUPTI")]);
    // The HPC SDK keeps the libraries beside the toolkit.
    if let Some(sdk) = root.ancestors().nth(2) {
        prefixes.push(sdk.join("math_libs").join(files::name(&root)));
    }
    let major = nvcc.facts.version.major;
    let mut sites = python::site_packages(&setup.system);
    sites.extend(root.ancestors().nth(2).map(Path::to_owned));
    for site in sites {
        let is_for_this_major =
            |wheel: &PathBuf| files::name(wheel).contains(&format!("_cu{major}-"));
        let has_own_wheels = files::list(&site, "nvidia_").iter().any(is_for_this_major);
        for dir in files::list(&site.join("nvidia"), "") {
            let is_this_major = match files::name(&dir).strip_prefix("cu").map(str::parse::<u32>) {
                Some(Ok(own)) => own == major,
                _ => has_own_wheels,
            };
            if is_this_major {
                prefixes.push(dir);
            }
        }
    }
    prefixes.extend(setup.system.env.path("CONDA_PREFIX"));
    prefixes
}

/// The existing directories `names` under each prefix, by their real paths.
fn dirs(setup: &Setup, names: &[&str]) -> Vec<PathBuf> {
    let mut dirs = Vec::new();
    for prefix in prefixes(setup) {
        dirs.extend(names.iter().map(|name| prefix.join(name)).filter(|dir| dir.is_dir()));
    }
    dirs
}

fn found_in(dir: &Path, variable: &'static str, file: &str, seeker: &str) -> FoundFile {
    FoundFile {
        change: Edit::Prepend(variable, dir.into()).into(),
        finding: format!("{file} is in {}, where the {seeker} does not look", dir.display()),
    }
}

fn to_link(setup: &Setup, file: &str) -> Option<FoundFile> {
    let own = dirs(setup, &["lib", "lib64", "lib/stubs", "lib64/stubs"]);
    let env = &setup.system.env;
    let mut loaders = env.paths("LD_LIBRARY_PATH");
    loaders.extend(platform::driver_dirs(env));
    // The loader's directories come last, as they may hold another toolkit's library. The static
    // runtime must be nvcc's own, so it is never taken from there.
    if ["libcudadevrt.so", "libcudart_static.so"].contains(&file) {
        loaders.clear();
    }
    to_link_in(&own, file).or_else(|| to_link_in(&loaders, file))
}

fn to_link_in(dirs: &[PathBuf], file: &str) -> Option<FoundFile> {
    for name in [file.to_owned(), file.replace(".so", ".a")] {
        if let Some(dir) = dirs.iter().find(|dir| dir.join(&name).is_file()) {
            return Some(found_in(dir, "LIBRARY_PATH", &name, "linker"));
        }
    }
    // Wheels and the driver's packages have a library under its versioned name alone.
    let library =
        dirs.iter().flat_map(|dir| files::newest_first(dir, &format!("{file}."))).next()?;
    let dir = library.parent()?.to_owned();
    Some(FoundFile {
        finding: format!("{} has no link named {file}", library.display()),
        change: Change(vec![
            Edit::Link { library, name: file.into() },
            Edit::Prepend("LIBRARY_PATH", dir),
        ]),
    })
}

pub(crate) fn find(setup: &Setup, missing: &Missing) -> Option<FoundFile> {
    let first_with = |names: &[&str], file: &str| {
        dirs(setup, names).into_iter().find(|dir| dir.join(file).is_file())
    };
    let mut found = match missing {
        Missing::Header(file) => {
            let dir = first_with(&["include", "include/cccl"], file)?;
            let mut found = found_in(&dir, "CPATH", file, "compiler");
            if dir.ends_with("cccl") {
                found.finding += " (CUDA 13 moved it there, and only nvcc knows)";
            }
            found
        }
        Missing::ToLink(file) => to_link(setup, file)?,
        Missing::ToLoad(file) => {
            let mut named = own_flags::library_dirs(&setup.flags).into_iter();
            let dir = named.find(|dir| dir.join(file).is_file());
            found_in(
                &dir.or_else(|| first_with(&["lib", "lib64"], file))?,
                "LD_LIBRARY_PATH",
                file,
                "loader",
            )
        }
    };
    let root = setup.nvcc().ok()?.root();
    let is_outside = |edit: &Edit| matches!(edit, Edit::Prepend(_, dir) if !dir.starts_with(&root));
    if let Some(package) = missing.package()
        && found.change.0.iter().any(is_outside)
    {
        found.finding += &format!(" (the toolkit lacks {})", package.conda);
    }
    Some(found)
}
