//! The programs of the embedded probes that report devices: compiled, or prebuilt.

use super::{Author, Compiler, InputFile, Job, Outcome, Product};
use crate::{
    Target,
    base::error::Result,
    host::{cache::Key, platform, system::System},
    probe::template::{self, Needs, Template},
    toolkit::nvcc::Nvcc,
};
use std::{borrow::Cow, ffi::OsString};

pub(crate) struct Program {
    pub bytes: Cow<'static, [u8]>,
    /// What its results are cached under.
    pub key: Key,
}

impl Program {
    pub(crate) fn from_bytes(bytes: impl Into<Cow<'static, [u8]>>) -> Self {
        let bytes = bytes.into();
        Self { key: Key::new("program").bytes(&bytes), bytes }
    }

    pub(crate) fn prebuilt(probe: &Template) -> Result<Self> {
        Ok(Self::from_bytes(probe.prebuilt()?))
    }

    pub(crate) fn compile(system: &System, nvcc: &Nvcc, probe: &Template) -> Result<Self> {
        let bytes = build(&Compiler::new(system, nvcc), probe, &[])?.required()?.bytes;
        Ok(match Self::key_in_advance(system, nvcc, probe) {
            Some(key) => Self { bytes: bytes.into(), key },
            None => Self::from_bytes(bytes),
        })
    }

    /// The key of a host-only probe. It says the same whichever stages and headers build it, so
    /// its results are found without the program.
    pub(crate) fn key_in_advance(system: &System, nvcc: &Nvcc, probe: &Template) -> Option<Key> {
        if probe.needs != Needs::HostOnly {
            return None;
        }
        let source = probe.render();
        let headers = template::headers(&source).into_iter().map(|(_, text)| text);
        Some(Key::new("program").key(nvcc.own_identity(system)).texts(headers).text(&source))
    }
}

/// Builds the probe, with any flags of the user's.
pub(crate) fn build(
    compiler: &Compiler<'_>,
    probe: &Template,
    user_flags: &[OsString],
) -> Result<Outcome> {
    let source = probe.render();
    let mut job = Job {
        author: if user_flags.is_empty() {
            Author::Cuprobe
        } else {
            Author::User { source_dir: None, working_dir: None }
        },
        headers: template::headers(&source),
        ..Job::new(InputFile::new("probe.cu", source), Product::HostProgram, &[])
    };
    if let Some(arch) = probe.arch {
        job.targets.push(Target::machine_code(compiler.nvcc.resolve(arch)?));
    }
    let mut last_flags: Vec<OsString> = platform::LOADER_FLAGS.iter().map(Into::into).collect();
    if probe.needs != Needs::HostOnly {
        job.product = Product::Program;
        last_flags.extend(compiler.nvcc.missing_library_flag());
    }
    last_flags.extend_from_slice(user_flags);

    let mut build_as = |language: &[&str]| {
        job.flags = language.iter().map(Into::into).chain(last_flags.clone()).collect();
        compiler.compile(&job)
    };
    match probe.needs {
        Needs::Cuda => build_as(&[]),
        Needs::Runtime => build_as(&["-x", "c++"]),
        // Plain C without the C++ libraries builds a fifth faster, unless added flags need them.
        Needs::HostOnly => match build_as(&[&["-x", "c"], platform::LEAN_LINK_FLAGS].concat())? {
            Outcome::Rejected(_) => build_as(&["-x", "c++"]),
            outcome => Ok(outcome),
        },
    }
}
