//! Has Cargo link the CUDA runtime.

use super::{Cuda, cargo};
use crate::{
    Code, Error,
    base::{error::Result, text::quote},
    host::{env::Env, files, platform},
    toolkit::nvcc::Nvcc,
};
use std::{
    fs,
    path::{Path, PathBuf},
};

const CROSS_VARIABLE: &str = "CUPROBE_CROSS_LIBRARY_DIR";

/// Which CUDA runtime a library is linked with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Runtime {
    /// `cudart_static`. The program then needs only a driver.
    #[default]
    Static,
    /// `cudart`. `cargo run` and `cargo test` find it, unless Cargo's `build.build-dir` is set.
    /// Elsewhere the loader has to.
    Shared,
    /// None, for a crate that links one in another way.
    None,
}

/// Where a runtime is, and the libraries that make it up, as Cargo spells them.
#[derive(Default)]
pub(super) struct Linkage {
    dir: Option<PathBuf>,
    libraries: Vec<String>,
    /// A directory in `$OUT_DIR` with links to the shared runtime.
    links: Option<PathBuf>,
}

impl Linkage {
    pub(super) fn print(&self) {
        if let Some(dir) = &self.dir {
            cargo::link_search(dir);
        }
        if let Some(dir) = &self.links {
            cargo::search_native(dir);
        }
        for library in &self.libraries {
            cargo::directive("rustc-link-lib", library);
        }
    }
}

/// NVIDIA's wheels have only the name with the version.
fn shared_runtime(dir: &Path) -> String {
    match files::list(dir, "libcudart.so").first().map(|path| files::name(path)) {
        Some(name) if name != "libcudart.so" => format!("dylib:+verbatim={name}"),
        _ => "dylib=cudart".into(),
    }
}

/// Cargo gives the programs that it starts only the search directories in its target directory. An
/// rpath would not reach the programs of a crate that depends on this one, and would be shipped.
fn link_shared_runtime(dir: &Path, out_dir: &Path) -> Result<Option<PathBuf>> {
    let runtimes = files::list(dir, "libcudart.so");
    if runtimes.is_empty() {
        return Ok(None);
    }
    let links = out_dir.join(".cuprobe-runtime");
    // They may be of another toolkit, or not there yet.
    let _ = fs::remove_dir_all(&links);
    let link = |path: &PathBuf| platform::link_dir(path, &links.join(files::name(path)));
    fs::create_dir(&links).and_then(|()| runtimes.iter().try_for_each(link)).map_err(|cause| {
        Error::new(Code::WriteFailed, format!("cannot make links in {}: {cause}", quote(&links)))
            .with_fix("move Cargo's target directory, or use Runtime::Static")
    })?;
    Ok(Some(links))
}

impl Cuda {
    pub(super) fn linkage(&self, nvcc: &Nvcc, runtime: Runtime) -> Result<Linkage> {
        if runtime == Runtime::None {
            return Ok(Linkage::default());
        }
        let dir = library_dir(&self.probe.env, nvcc)?;
        let libraries = match runtime {
            Runtime::Shared => vec![shared_runtime(dir.as_deref().unwrap_or(&nvcc.root()))],
            _ => platform::RUNTIME_LIBRARIES.iter().map(|name| (*name).into()).collect(),
        };
        let links = match &dir {
            Some(dir) if runtime == Runtime::Shared => link_shared_runtime(dir, &self.out_dir)?,
            _ => None,
        };
        Ok(Linkage { dir, libraries, links })
    }
}

/// The directory of the libraries for Cargo's target.
pub(super) fn library_dir(env: &Env, nvcc: &Nvcc) -> Result<Option<PathBuf>> {
    let [host, target] = ["HOST", "TARGET"].map(|name| env.text(name).unwrap_or_default());
    let processor = target.split('-').next().unwrap_or_default();
    if host.split('-').next() == Some(processor)
        && host.contains("windows") == target.contains("windows")
    {
        return Ok(nvcc.library_dir());
    }
    cargo::directive("rerun-if-env-changed", CROSS_VARIABLE);
    let has_runtime = |dir: &PathBuf| {
        dir.join(platform::STATIC_RUNTIME).is_file() || dir.join("cudart_static.lib").is_file()
    };
    let (dirs, place) = match env.path(CROSS_VARIABLE) {
        Some(named) => (vec![named.clone()], named),
        None => {
            // NVIDIA's cross packages put a target's libraries beside the host's.
            let own = format!("{processor}-linux");
            let names = if processor == "aarch64" { vec!["sbsa-linux", &own] } else { vec![&*own] };
            let targets = nvcc.root().join("targets");
            (names.iter().map(|name| targets.join(name).join("lib")).collect(), targets)
        }
    };
    if let Some(dir) = dirs.into_iter().find(has_runtime) {
        return Ok(Some(dir));
    }
    let release = nvcc.facts.version.release();
    let fix = format!(
        "install NVIDIA's cross package, such as cuda-cross-sbsa; or set {CROSS_VARIABLE} to the \
        directory of that runtime, as after:\npip install --target DIR --only-binary=:all: \
        --platform manylinux2014_{processor} 'nvidia-cuda-runtime{}=={release}.*'",
        if release.major < 13 { "-cu12" } else { "" }
    );
    let message = format!("there is no CUDA runtime for {target} in {}", quote(place));
    Err(Error::new(Code::ToolkitLayout, message).with_fix(fix))
}
