//! Fixes that download something. They cannot be tried, so each is chosen to fit the machine.

use super::{
    change::{Change, Edit},
    missing_files::Missing,
};
use crate::{
    Code, Target, Version,
    base::text::{join, quote},
    compile::diagnose::newest_accepted,
    host::platform,
    model::arch::table,
    tasks::{
        doctor::setup::{Failure, Setup},
        install,
    },
    toolkit::packages::Package,
};
use std::path::{Path, PathBuf};

/// The last release before CUDA 13.
const LAST_OF_12: Version = Version::new(12, 9);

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
        let is_installed = |name: &&str| self.setup.system.env.which(name).is_some();
        let conda = ["micromamba", "mamba"].into_iter().find(is_installed).unwrap_or("conda");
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
        let (mut oldest, mut newest) = (Version::new(12, 0), None::<Version>);
        for target in self.targets {
            let (first, last) = table::toolkit_span(target.arch)?;
            oldest = oldest.max(first);
            newest = newest.into_iter().chain(last).min();
        }
        let mut release = wanted.max(oldest);
        if let Some(driver) = self.driver.filter(|driver| driver.major < release.major) {
            release = driver.release().max(oldest);
        }
        release = release.min(newest.unwrap_or(release));
        let runs = self.driver.is_none_or(|driver| release.major <= driver.major);
        (runs && release >= oldest).then_some(release)
    }

    /// Installs and selects `release`: from wheels where they have it, and else from conda-forge.
    fn toolkit(&self, release: Version, packages: &[&Package]) -> Option<String> {
        let env = &self.setup.system.env;
        let note = if self.setup.tools.nvcc.is_some() { "  # and leave out --nvcc" } else { "" };
        if release >= install::OLDEST {
            let names = join(packages.iter().map(|package| package.name), ",");
            let with = if packages.is_empty() { String::new() } else { format!(" --with {names}") };
            let root = install::root(env, release).ok()?;
            let activation = install::activation(env, &root, packages);
            return Some(format!("cuprobe toolkits install {release}{with} && {activation}{note}"));
        }
        let prefix = self.conda_prefix(&format!("cuda-{release}"))?;
        let names = ["cuda-nvcc"].into_iter().chain(packages.iter().map(|package| package.conda));
        let wanted = format!("{} cuda-version={}", join(names, " "), release.min(LAST_OF_12));
        let mut change = Change::naming_toolkit(self.setup, &prefix.join("bin"));
        // conda keeps the headers where only nvcc looks.
        let cpu = if cfg!(target_arch = "aarch64") { "sbsa" } else { std::env::consts::ARCH };
        let headers = prefix.join(format!("targets/{cpu}-linux/include"));
        change.0.insert(0, Edit::Prepend("CPATH", headers));
        Some(format!("{} && {change}", self.conda("create", &prefix, &wanted)))
    }

    /// Adds `package` to the toolkit in the way that the toolkit was installed.
    fn package(&self, package: &'static Package) -> Option<String> {
        let nvcc = self.setup.nvcc().ok()?;
        let (root, release) = (nvcc.root(), nvcc.facts.version.release());
        if root.join("conda-meta").is_dir() {
            let wanted = format!("{} cuda-version={release}", package.conda);
            return Some(self.conda("install", &root, &wanted));
        }
        self.toolkit(self.fitting_release(release)?, &[package])
    }

    /// The message and the fix for a part of CUDA that is nowhere on this machine.
    pub(crate) fn for_missing(&self, missing: &Missing) -> Option<(String, String)> {
        let file = missing.file();
        let stubs = [("libcuda.so", "cuda-driver-dev"), ("libnvidia-ml.so", "cuda-nvml-dev")];
        if let Some((_, package)) = stubs.iter().find(|(stub, _)| *stub == file) {
            let message =
                format!("there is no {file}: neither the driver's nor the toolkit's stub");
            return Some((
                message,
                format!(
                    "install the driver, or use conda-forge's toolkit with {package}; wheels have no stubs"
                ),
            ));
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
            let packages = ["cublas.h", "cusparse.h", "cusolverDn.h"].map(Package::with_file);
            let packages: Vec<_> = packages.into_iter().flatten().collect();
            let fitting = self.fitting_release(release).filter(|it| it.major == release.major);
            return self.toolkit(fitting?, &packages);
        }
        let own = self.own_release();
        match failure.error.code() {
            Code::GlibcConflict
                if own.is_some_and(|own| {
                    (install::OLDEST..install::NEWEST_TESTED).contains(&own)
                }) =>
            {
                self.toolkit(self.fitting_release(install::NEWEST_TESTED)?, &[])
            }
            Code::GlibcConflict | Code::HostCompilerUnsupported => self.compiler(),
            Code::ToolkitBroken
            | Code::ToolkitLayout
            | Code::ToolkitMixed
            | Code::ArchUnsupported
            | Code::DriverTooOld => {
                let wanted = own.unwrap_or(install::OLDEST).max(install::OLDEST);
                self.toolkit(self.fitting_release(wanted)?, &[])
            }
            _ => None,
        }
    }
}
