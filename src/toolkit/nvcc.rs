//! One nvcc with its host compiler: how to call it, and what identifies it.

use super::{
    diagnose,
    facts::{self, Facts},
    programs,
    search::Candidate,
    variables,
};
use crate::{
    Arch, Code, Error, Version,
    base::error::Result,
    host::{
        cache::{Key, Made},
        env::{SEARCH_PATHS, which_in},
        files, parallel, platform,
        process::Command,
        scratch::{Purpose, Scratch},
        system::System,
    },
};
use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

pub(crate) const STAGES: &[&str] = &["cudafe++", "cicc", "ptxas", "fatbinary", "nvlink"];

/// The variables by which programs, and the libraries that those load, are found.
pub(crate) const PROGRAM_PATHS: [&str; 2] = ["PATH", "LD_LIBRARY_PATH"];

/// A way to call an nvcc, which may or may not work.
#[derive(Clone, Debug)]
pub(crate) struct Caller {
    pub candidate: Candidate,
    pub ccbin: Option<PathBuf>,
}

/// An nvcc that has answered for itself.
#[derive(Clone, Debug)]
pub(crate) struct Nvcc {
    pub caller: Caller,
    pub facts: Facts,
}

impl Caller {
    /// A command whose own files go to `scratch`.
    pub(crate) fn command(&self, system: &System, scratch: &Scratch) -> Command {
        let ccbin = self.ccbin.iter().flat_map(|path| ["-ccbin".as_ref(), path.as_os_str()]);
        let mut command = Command::tool(&self.candidate.program, system, scratch);
        if let Some(compiler) = &self.ccbin {
            command = command.for_compiler(system, compiler);
        }
        command
            .in_working_dir(variables::has_added_flags(&system.env))
            .args(&self.candidate.leading)
            .args(ccbin)
            .args(["--keep-dir".as_ref(), scratch.path()])
    }

    /// A key for all but `PATH` and `LD_LIBRARY_PATH`.
    fn key(&self, system: &System, kind: &str) -> Key {
        let program = &self.candidate.program;
        let mut search_paths = SEARCH_PATHS.to_vec();
        search_paths.retain(|name| !PROGRAM_PATHS.contains(name));
        Key::new(kind)
            .file(program)
            .file(program.with_file_name("nvcc.profile"))
            .texts(&self.candidate.leading)
            .files(self.ccbin.as_deref().map(programs::in_real_dir))
            .vars(&system.env, &search_paths)
            .vars(&system.env, &variables::others())
            .vars_with_prefix(&system.env, "NVCC_")
    }

    /// Asks the toolkit about itself, or remembers what it said.
    pub(crate) fn inspect(self, system: &System) -> Result<Nvcc> {
        // Either can change what nvcc does, with no change to anything in the key.
        if self.candidate.is_wrapper || variables::has_options_file(&system.env) {
            return Ok(Nvcc { facts: self.ask(system)?, caller: self });
        }
        let decode = |bytes: Vec<u8>| {
            let facts: Facts = serde_json::from_str(str::from_utf8(&bytes).ok()?).ok()?;
            locate(system, &facts, &facts.host_compiler).is_some().then_some(facts)
        };
        let make = || {
            let facts = self.ask(system)?;
            let entry = if facts.targets.is_empty() { None } else { Some(facts.to_json()) };
            Ok(Made { value: facts, entry })
        };
        let key = self.key(system, "toolkit").vars(&system.env, &PROGRAM_PATHS);
        let facts = system.cache.get_or_make(key, "inspecting the toolkit", decode, make)?;
        Ok(Nvcc { caller: self, facts })
    }

    fn ask(&self, system: &System) -> Result<Facts> {
        let scratch = Scratch::new(system, Purpose::Compile)?;
        let dryrun = self.command(system, &scratch).args(["--dryrun", "probe.cu"]);
        let (plan, targets) =
            parallel::both(|| dryrun.run_tool(system, &scratch), || self.targets(system, &scratch));
        let plan = plan?;
        match Facts::from_dryrun(&format!("{}\n{}", plan.stderr, plan.stdout)) {
            Some(facts) if plan.succeeded() => Ok(Facts { targets: targets?, ..facts }),
            _ => Err(diagnose::failed_inspection(system, self, &scratch, &plan)?),
        }
    }

    pub(super) fn targets(&self, system: &System, scratch: &Scratch) -> Result<Vec<Arch>> {
        let help = self.command(system, scratch).args(["--help"]).run_tool(system, scratch)?;
        if !help.succeeded() {
            return Err(help
                .failure(Code::ToolkitBroken, "nvcc --help")
                .with_fix(diagnose::REINSTALL));
        }
        Ok(facts::targets_from_help(&help.stdout))
    }

    /// The version, which even an nvcc that cannot compile will tell.
    pub(super) fn version(&self, system: &System, scratch: &Scratch) -> Result<Option<Version>> {
        let banner = self.command(system, scratch).args(["--version"]).run_tool(system, scratch)?;
        Ok(Version::from_banner(&banner.stdout))
    }
}

fn locate(system: &System, facts: &Facts, program: &str) -> Option<PathBuf> {
    which_in(program, facts.search_path.as_ref().map(AsRef::as_ref).or(system.env.raw("PATH")))
}

/// The release that a `cuda_runtime_api.h` belongs to.
pub(crate) fn runtime_version_in(header: &Path) -> Option<Version> {
    let text = files::head(header, 32 << 10)?;
    let number = text.split("#define CUDART_VERSION").nth(1)?.split_whitespace().next()?;
    Version::from_encoded(number.parse().ok()?)
}

impl Nvcc {
    pub(crate) fn command(&self, system: &System, scratch: &Scratch) -> Command {
        self.caller.command(system, scratch)
    }

    pub(crate) fn ptxas(&self, system: &System) -> Result<PathBuf> {
        self.locate(system, "ptxas").ok_or_else(|| {
            let message = format!("the toolkit in {} has no ptxas", self.root().display());
            Error::new(Code::ToolkitLayout, message).with_fix(diagnose::REINSTALL)
        })
    }

    pub(crate) fn bin(&self) -> PathBuf {
        let candidate = &self.caller.candidate;
        match candidate.real.parent() {
            // nvcc's own account of its path has lost any bytes that are not UTF-8.
            Some(own) if !candidate.is_wrapper => own.to_owned(),
            _ => files::real(&self.facts.bin),
        }
    }

    pub(crate) fn root(&self) -> PathBuf {
        let bin = self.bin();
        bin.parent().map_or_else(|| bin.clone(), Path::to_owned)
    }

    /// Whether a file is a part of this toolkit, which may be made of links.
    pub(crate) fn has_file(&self, path: &Path) -> bool {
        let root = self.root();
        for place in path.ancestors() {
            if files::real(place).starts_with(&root) {
                return true;
            }
            // What comes before a `..` is not above the file.
            if place.ends_with("..") {
                break;
            }
        }
        false
    }

    /// Finds a program as this nvcc would.
    pub(crate) fn locate(&self, system: &System, program: &str) -> Option<PathBuf> {
        locate(system, &self.facts, program)
    }

    pub(crate) fn header(&self, name: &str) -> Option<PathBuf> {
        // A distribution's toolkit names no directory and relies on the compiler's own.
        let system_wide = self.facts.include_dirs.is_empty().then(|| PathBuf::from("/usr/include"));
        let dirs = self.facts.include_dirs.iter().cloned().chain(system_wide);
        dirs.map(|dir| dir.join(name)).find(|path| path.is_file())
    }

    /// The version of the runtime that programs are built with.
    pub(crate) fn runtime_version(&self) -> Option<Version> {
        runtime_version_in(&self.header("cuda_runtime_api.h")?)
    }

    /// The directory with the runtime library, whether or not nvcc knows of it.
    pub(crate) fn library_dir(&self) -> Option<PathBuf> {
        let mut dirs = self.facts.library_dirs.iter().cloned().chain([self.root().join("lib")]);
        dirs.find(|dir| dir.join(platform::STATIC_RUNTIME).is_file())
    }

    pub(crate) fn libdevice(&self) -> Option<PathBuf> {
        let newest = files::newest_first(self.facts.libdevice_dir.as_ref()?, "libdevice.");
        newest.first().map(|path| files::real(path))
    }

    /// The `-L` without which the 13.0 wheel cannot link: it looks in `lib64` and ships `lib`.
    pub(crate) fn missing_library_flag(&self) -> Option<OsString> {
        let dir = self.library_dir().filter(|dir| !self.facts.library_dirs.contains(dir))?;
        // nvcc splits an unquoted value at commas.
        let quote = if dir.to_string_lossy().contains(',') { "\"" } else { "" };
        let mut flag = OsString::from(format!("-L{quote}"));
        flag.extend([dir.as_os_str(), quote.as_ref()]);
        Some(flag)
    }

    fn key(&self, system: &System) -> Key {
        let behind_wrapper = super::search::nvcc_in(&self.facts.bin);
        self.caller
            .key(system, "toolchain")
            .file(behind_wrapper)
            .text(self.facts.version.to_string())
    }

    /// A key for this nvcc and the variables that it is called with.
    pub(crate) fn own_identity(&self, system: &System) -> Key {
        self.key(system).vars(&system.env, &PROGRAM_PATHS)
    }

    /// A key for this nvcc, and for the programs and the runtime library that it builds with.
    pub(crate) fn identity(&self, system: &System) -> Key {
        self.key(system)
            .key(programs::identity(system, self))
            .files(self.library_dir().map(|dir| dir.join(platform::STATIC_RUNTIME)))
    }

    /// `arch` under the name that this toolkit has for it, or why it has none.
    pub(crate) fn resolve(&self, arch: Arch) -> Result<Arch> {
        let targets = &self.facts.targets;
        let mut names = [arch].into_iter().chain(arch.renamed());
        match names.find(|name| targets.is_empty() || targets.contains(name)) {
            Some(name) => Ok(name),
            None => Err(diagnose::unsupported_arch(self, arch)),
        }
    }
}
