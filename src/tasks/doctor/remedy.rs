//! Finds a fix for a fault of the toolchain, and tries it without changing the machine.

use super::{change::Change, report::Check};
use crate::{
    Code, Error, Target, Version,
    base::error::Result,
    compile::test_kernel::{self, TestKernel},
    host::{env::Env, files, platform, system::System},
    model::arch::table,
    plan::wanted,
    tasks::install,
    toolkit::{
        Choice, flags, host,
        nvcc::Nvcc,
        search::{self, Candidate},
    },
};
use std::path::{Path, PathBuf};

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
    let mut seen = std::collections::HashSet::new();
    all.filter(is_compiler).filter(|path| seen.insert(files::real(path))).collect()
}

#[derive(Clone, Copy)]
pub(super) struct Remedies<'a> {
    pub system: &'a System,
    pub tools: &'a Choice,
    /// The toolkit at fault, if one was found.
    pub candidate: Option<&'a Candidate>,
    pub release: Option<Version>,
    /// What a fix has to build; if empty, any target will do.
    pub targets: &'a [Target],
}

impl Remedies<'_> {
    fn builds(&self, system: &System, nvcc: &Nvcc) -> Result<()> {
        let mut targets = wanted::check(nvcc, self.targets)?;
        if targets.is_empty() {
            targets.extend(test_kernel::default_target(nvcc));
        }
        TestKernel::compile(system, nvcc, &targets, None)?
            .link(nvcc.missing_library_flag())
            .map(drop)
    }

    pub(super) fn naming_compiler(&self, compiler: &Path) -> Change {
        let env = &self.system.env;
        let flag = format!("-ccbin {}", flags::word(compiler));
        let mut change =
            Change::without_flags(env, flags::COMPILER_OPTIONS).adding_flag(env, &flag);
        let stale = host::CCBIN_VARIABLES
            .into_iter()
            .filter(|name| env.get(name).is_some_and(|old| old != compiler));
        change.0.extend(stale.map(|name| (name, Some(compiler.into()))));
        change
    }

    fn another_compiler(&self, check: &Check) -> Option<Check> {
        let candidate = self.candidate?;
        installed_compilers(&self.system.env, &candidate.real).into_iter().find_map(|compiler| {
            let change = self.naming_compiler(&compiler);
            let changed = change.applied_to(self.system);
            let nvcc = Choice::default().inspect(&changed, candidate.clone()).ok()?;
            self.builds(&changed, &nvcc).ok()?;
            let note = if self.tools.ccbin.is_some() { "  # and leave out --ccbin" } else { "" };
            Some(check.clone().proven(
                format!("{change}{note}"),
                format!("{} builds the test kernel", compiler.display()),
            ))
        })
    }

    fn switch_to(&self, nvcc: &Path) -> String {
        let note = if self.tools.nvcc.is_some() { "  # and leave out --nvcc" } else { "" };
        search::switch_to(&self.system.env, nvcc) + note
    }

    /// The first other toolkit that is `suitable` and builds the kernel.
    pub(super) fn another_toolkit(
        &self,
        check: &Check,
        suitable: impl Fn(&Nvcc) -> bool,
    ) -> Option<Check> {
        let mut others = search::candidates(self.system)
            .filter(|other| !self.candidate.is_some_and(|c| c.is_same_as(other)));
        others.find_map(|other| {
            let nvcc = self.tools.inspect(self.system, other).ok().filter(&suitable)?;
            self.builds(self.system, &nvcc).ok()?;
            let tried = format!(
                "CUDA {} in {} builds the test kernel",
                nvcc.facts.version.release(),
                nvcc.root().display()
            );
            Some(check.clone().proven(self.switch_to(&search::nvcc_in(&nvcc.bin())), tried))
        })
    }

    /// The command that installs and selects a toolkit with all the targets, if the wheels have one.
    fn fresh_install(&self, check: &Check) -> Option<Check> {
        let mut release =
            self.release.map_or(install::OLDEST, Version::release).max(install::OLDEST);
        for target in self.targets {
            let (first, last) = table::toolkit_span(target.arch)?;
            if last.is_some() {
                return None;
            }
            release = release.max(first);
        }
        let nvcc = search::nvcc_in(&install::root(&self.system.env, release).ok()?.join("bin"));
        let fix = format!("cuprobe toolkits install {release} && {}", self.switch_to(&nvcc));
        Some(Check { fix: Some(fix), ..check.clone() })
    }

    /// The failed check, with the best fix that can be found.
    pub(super) fn for_toolchain(&self, id: &'static str, fault: &Error) -> Check {
        let check = Check::fail(id, fault);
        let another_toolkit = || self.another_toolkit(&check, |_| true);
        let remedied = match fault.code() {
            Code::HostCompilerMissing => self.another_compiler(&check),
            Code::HostCompilerUnsupported | Code::GlibcConflict => {
                self.another_compiler(&check).or_else(another_toolkit)
            }
            Code::NvccNotFound => another_toolkit(),
            Code::ToolkitBroken
            | Code::ToolkitLayout
            | Code::ToolkitMixed
            | Code::ArchUnsupported => another_toolkit().or_else(|| self.fresh_install(&check)),
            _ => None,
        };
        remedied.unwrap_or(check)
    }
}
