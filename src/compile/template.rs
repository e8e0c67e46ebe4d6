//! Turns a probe into a program, with nvcc or from the cache.

use super::includes::Includes;
use crate::{
    Code, Error, Target,
    base::error::Result,
    host::{
        cache::Key,
        platform,
        scratch::{Purpose, Scratch},
        system::System,
    },
    probe::template::{self, Needs, Template},
    toolkit::{diagnose, nvcc::Nvcc},
};
use std::{borrow::Cow, ffi::OsString, fs, path::Path};

pub(crate) struct Program {
    pub bytes: Cow<'static, [u8]>,
    /// Identifies what it was made from.
    pub key: Key,
}

impl Program {
    pub(crate) fn prebuilt(probe: &Template) -> Result<Self> {
        let bytes = probe.prebuilt()?;
        Ok(Self { key: Key::new("prebuilt").bytes(bytes), bytes: bytes.into() })
    }
}

/// The arguments for each way to build the probe, to be tried in turn.
fn attempts(nvcc: &Nvcc, probe: &Template) -> Result<Vec<Vec<OsString>>> {
    let (depfile, no_runtime) = (platform::HOST_DEPFILE_FLAGS, &["-cudart", "none"][..]);
    let ways = match probe.needs {
        // Plain C without the C++ libraries builds a fifth faster, unless injected flags need them.
        Needs::HostOnly => vec![
            [&["-x", "c"], no_runtime, depfile, platform::LEAN_LINK_FLAGS].concat(),
            [&["-x", "c++"], no_runtime, depfile].concat(),
        ],
        Needs::Runtime => vec![[&["-x", "c++"], depfile].concat()],
        Needs::Cuda => vec![vec!["-MD", "-MF", "probe.d"]],
    };
    let mut rest: Vec<OsString> = Vec::new();
    if let Some(arch) = probe.arch {
        rest.push(Target::machine_code(nvcc.resolve(arch)?).gencode().into());
    }
    rest.extend((probe.needs != Needs::HostOnly).then(|| nvcc.missing_library_flag()).flatten());
    rest.extend(["probe.cu", "-o", "probe"].iter().chain(platform::LOADER_FLAGS).map(Into::into));
    Ok(ways.iter().map(|way| way.iter().map(Into::into).chain(rest.clone()).collect()).collect())
}

fn recipe<'a>(
    source: &str,
    headers: impl Iterator<Item = (&'a str, &'a str)>,
    args: &[OsString],
) -> Key {
    Key::new("binary").text(source).texts(headers.flat_map(|(name, text)| [name, text])).texts(args)
}

/// Writes a rendered probe as `file`, with its headers beside it.
pub(crate) fn write_source(scratch: &Scratch, file: &str, source: &str) -> Result<()> {
    let mut files = template::headers(source).into_iter().chain([(file, source)]);
    files.try_for_each(|(name, text)| scratch.write(name, text).map(drop))
}

/// The part of a binary's key that results are kept under. A host-only probe says the same
/// whichever stages and headers built it, and looking those up is a fifth of a cached answer.
pub(crate) fn origin(system: &System, nvcc: &Nvcc, probe: &Template) -> Key {
    let source = probe.render();
    let tools = if probe.needs == Needs::HostOnly {
        nvcc.own_identity(system)
    } else {
        nvcc.identity(system)
    };
    recipe(&source, template::headers(&source).into_iter(), &[]).key(tools)
}

pub(crate) fn compile(system: &System, nvcc: &Nvcc, probe: &Template) -> Result<Program> {
    let (source, attempts) = (probe.render(), attempts(nvcc, probe)?);
    let key = recipe(&source, template::headers(&source).into_iter(), &attempts.concat())
        .key(nvcc.identity(system));
    let decode = |entry| Some(Includes::open(entry)?.1);
    let build = || {
        let scratch = Scratch::new(system, Purpose::Compile)?;
        write_source(&scratch, "probe.cu", &source)?;
        let attempt = |args| nvcc.command(system).args(args).run(system, &scratch);
        let (output, ()) = crate::host::parallel::both(
            || attempt(&attempts[0]),
            || scratch.sweep_stale_siblings(),
        );
        let output = attempts[1..].iter().try_fold(output?, |last, args| {
            if last.succeeded() || last.was_stopped() { Ok(last) } else { attempt(args) }
        })?;
        if !output.succeeded() {
            let uses_cuda = probe.needs != Needs::HostOnly;
            return Err(diagnose::failed_build(system, nvcc, &scratch, &output, uses_cuda)?);
        }
        let program =
            read_program(&scratch).map_err(|error| error.with_evidence(output.evidence()))?;
        let entry = Includes::listed(&scratch).map(|mut files| {
            files.retain(|file| Path::new(file).is_absolute());
            Includes::of(files).entry(&program)
        });
        Ok((program, entry))
    };
    let bytes = system.cache.get_or_make(system, (key, "compiling the probe"), decode, build)?;
    Ok(Program { key: origin(system, nvcc, probe), bytes: bytes.into() })
}

pub(crate) fn read_program(scratch: &Scratch) -> Result<Vec<u8>> {
    let path = scratch.path().join(format!("probe{}", std::env::consts::EXE_SUFFIX));
    fs::read(path).ok().filter(|program| !program.is_empty()).ok_or_else(|| {
        Error::new(Code::CompileFailed, "nvcc reported success but made no program")
            .with_fix("look for a stray flag in NVCC_PREPEND_FLAGS or NVCC_APPEND_FLAGS")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_source_header_or_argument_misses_the_cache() {
        let key = |source, header, arg: &str| {
            recipe(source, [("a.h", header)].into_iter(), &[arg.into()])
        };
        assert_eq!(key("s", "h", "a"), key("s", "h", "a"));
        for other in [key("S", "h", "a"), key("s", "H", "a"), key("s", "h", "A")] {
            assert_ne!(other, key("s", "h", "a"));
        }
    }
}
