//! Fixes that download something. They cannot be tried, so each is chosen to fit the machine.

use super::{change::Change, missing_files::Missing};
use crate::{
    Arch, Code, Error, Target, Version,
    base::text::{join, quote},
    compile::diagnose::newest_accepted,
    host::{env::Env, platform},
    model::arch::table,
    tasks::{
        doctor::setup::{Failure, Setup},
        install::{
            self,
            releases::{FIRST_IN_WHEELS, NEWEST_TESTED, Span},
        },
    },
    toolkit::{packages::Package, search},
};
use std::path::{Path, PathBuf};

/// `fault`, with an install that builds for `archs` if it says that there is no toolkit. The plain
/// command fits this machine by itself, so only a build `for_elsewhere` has to name a release.
pub(crate) fn with_first_install(
    fault: Error,
    archs: &[Arch],
    driver: Option<Version>,
    for_elsewhere: bool,
) -> Error {
    if !search::found_none(&fault) {
        return fault;
    }
    match Span::fitting(archs, driver) {
        Err(refusal) => {
            fault.with_fix(format!("{}: {}", refusal.message(), refusal.fix().unwrap_or_default()))
        }
        Ok(span) if for_elsewhere && span.newest.is_some() => {
            let release = span.nearest(driver.unwrap_or(NEWEST_TESTED).min(NEWEST_TESTED), driver);
            fault.with_fix(format!("cuprobe toolkits install {release}"))
        }
        Ok(_) => fault,
    }
}

/// The program that a fix calls to install conda's packages.
pub(crate) fn conda_tool(env: &Env) -> &'static str {
    let is_installed = |name: &&str| env.which(name).is_some();
    ["conda", "mamba", "micromamba"].into_iter().find(is_installed).unwrap_or("conda")
}

pub(crate) struct Installs<'a> {
    pub setup: &'a Setup,
    pub targets: &'a [Target],
    pub driver: Option<Version>,
}

impl Installs<'_> {
    fn own_release(&self) -> Option<Version> {
        Some(self.setup.nvcc().ok()?.facts.version.release())
    }

    /// The command that has conda install `packages` with `verb` into `prefix`.
    fn conda(&self, verb: &str, prefix: &Path, packages: &str) -> String {
        let conda = conda_tool(&self.setup.system.env);
        format!("{conda} {verb} -y -p {} -c conda-forge {packages}", quote(prefix))
    }

    fn conda_prefix(&self, name: &str) -> Option<PathBuf> {
        Some(platform::data_dir(&self.setup.system.env)?.join("conda").join(name))
    }

    /// conda-forge's g++ comes with the headers of an older C library, and needs no root.
    fn compiler(&self) -> Option<String> {
        let gcc = newest_accepted(self.setup.nvcc().ok()?, "gcc")?;
        let prefix = self.conda_prefix(&format!("gcc-{gcc}"))?;
        let cpu = std::env::consts::ARCH;
        let system = if cpu == "x86_64" { "linux-64" } else { "linux-aarch64" };
        let create =
            self.conda("create", &prefix, &format!("gxx_{system}={gcc} sysroot_{system}=2.28"));
        let compiler = prefix.join(format!("bin/{cpu}-conda-linux-gnu-g++"));
        Some(format!("{create} && {}", Change::naming_compiler(self.setup, &compiler)))
    }

    /// The release nearest to `wanted` that has all the targets and that the driver runs.
    fn fitting_release(&self, wanted: Version) -> Option<Version> {
        let archs: Vec<_> = self.targets.iter().map(|target| target.arch).collect();
        Some(Span::fitting(&archs, self.driver).ok()?.nearest(wanted, self.driver))
    }

    /// Installs and selects `release`.
    fn toolkit(&self, release: Version, libraries: &[&str]) -> Option<String> {
        let env = &self.setup.system.env;
        let note = if self.setup.tools.nvcc.is_some() { "  # and leave out --nvcc" } else { "" };
        let with = if libraries.is_empty() {
            String::new()
        } else {
            format!(" --with {}", join(libraries, ","))
        };
        let packages = install::wheels::packages_named(libraries).ok()?;
        let activation = install::activation(env, &install::root(env, release).ok()?, &packages);
        Some(format!("cuprobe toolkits install {release}{with} && {activation}{note}"))
    }

    /// Adds `package` to the toolkit in the way that the toolkit was installed.
    fn package(&self, package: &'static Package) -> Option<String> {
        let nvcc = self.setup.nvcc().ok()?;
        let (root, release) = (nvcc.root(), nvcc.facts.version.release());
        if root.join("conda-meta").is_dir() {
            let wanted = format!("{} cuda-version={release}", package.conda);
            return Some(self.conda("install", &root, &wanted));
        }
        self.toolkit(self.fitting_release(release)?, &[package.name])
    }

    /// The message and the fix for a part of CUDA that is nowhere on this machine.
    pub(crate) fn for_missing(&self, missing: &Missing) -> Option<(String, String)> {
        let file = missing.file();
        let no_stub = format!("there is no {file}: neither the driver's nor the toolkit's stub");
        if file == "libcuda.so" {
            return Some((no_stub, self.toolkit(self.fitting_release(self.own_release()?)?, &[])?));
        }
        if file == "libnvidia-ml.so" {
            let fix = "install the driver, or use conda-forge's toolkit with cuda-nvml-dev";
            return Some((no_stub, fix.into()));
        }
        let package = missing.package()?;
        let by_hand = format!("add {} to this toolkit", package.conda);
        // The loader wants one version, which a fresh install need not bring.
        let fix = match missing {
            Missing::ToLoad(_) => format!("install the {} that has this file", package.name),
            _ => self.package(package).unwrap_or(by_hand),
        };
        Some((format!("{file} is not installed: it is in {}", package.conda), fix))
    }

    /// What to install for a failure that no experiment fixed.
    pub(crate) fn for_failure(&self, failure: &Failure) -> Option<String> {
        if let Some(release) = failure.needs {
            // PyTorch's headers include these libraries' headers.
            let libraries = ["cublas", "cusparse", "cusolver"];
            let fitting = self.fitting_release(release).filter(|it| it.major == release.major);
            return self.toolkit(fitting?, &libraries);
        }
        let own = self.own_release();
        match failure.error.code() {
            Code::GlibcConflict
                if own.is_some_and(|own| (FIRST_IN_WHEELS..NEWEST_TESTED).contains(&own)) =>
            {
                self.toolkit(self.fitting_release(NEWEST_TESTED)?, &[])
            }
            Code::GlibcConflict | Code::HostCompilerUnsupported => self.compiler(),
            Code::ToolkitBroken
            | Code::ToolkitLayout
            | Code::ToolkitMixed
            | Code::ArchUnsupported
            | Code::DriverTooOld => {
                let is_known = |target: &Target| table::toolkit_span(target.arch).is_some();
                if !self.targets.iter().all(is_known) {
                    return None;
                }
                let wanted = own.unwrap_or(FIRST_IN_WHEELS).max(FIRST_IN_WHEELS);
                self.toolkit(self.fitting_release(wanted)?, &[])
            }
            _ => None,
        }
    }
}
