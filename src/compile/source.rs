//! Compiles an author's source, or takes the result from the cache.

use super::includes::Includes;
use crate::{
    Code, Error,
    base::{error::Result, text},
    host::{
        cache::Key,
        platform,
        process::Output,
        scratch::{Purpose, Scratch},
        system::System,
    },
    probe::Unit,
    toolkit::{diagnose, nvcc::Nvcc},
};
use std::{ffi::OsString, fs, path::Path, sync::OnceLock, time::SystemTime};

/// Stands in for a directory whose name nvcc's shell would misread.
const LINK: &str = "cuprobe-source-directory";

/// Compiles one unit, at any number of points.
pub(crate) struct Compiler<'a> {
    pub system: &'a System,
    pub nvcc: &'a Nvcc,
    unit: &'a Unit,
    key: Key,
    /// Finding out whether a failure is the toolkit's takes several compiles, so it is done once.
    toolkit_fault: OnceLock<Option<Error>>,
}

/// What a compile made, or the fault in the author's source.
pub(crate) type Outcome = Result<Vec<u8>>;

/// Takes the product out of the directory where nvcc has succeeded.
pub(crate) type Collect<'a> = &'a dyn Fn(&Scratch, &Output) -> Result<Vec<u8>>;

impl<'a> Compiler<'a> {
    pub(crate) fn new(system: &'a System, nvcc: &'a Nvcc, unit: &'a Unit) -> Self {
        let key = Key::new("source")
            .key(nvcc.identity(system))
            .texts(unit.headers().into_iter().flat_map(|(name, text)| [name, text]))
            .texts(&unit.dir)
            .texts(&unit.flags.args)
            .files(&unit.flags.inputs)
            .files(unit.flags.library_files(&system.env.paths("LIBRARY_PATH")))
            .files(&unit.reading.places);
        Self { system, nvcc, unit, key, toolkit_fault: OnceLock::new() }
    }

    /// The outer error is one that every point would meet.
    pub(crate) fn compile(
        &self,
        source: &str,
        args: &[OsString],
        collect: Collect<'_>,
    ) -> Result<Outcome> {
        let key = (self.key.text(source).texts(args), "compiling the probe");
        let decode = |entry| Some(Ok(Includes::open(entry)?.1));
        self.system.cache.get_or_make(self.system, key, decode, || {
            let (started, scratch) =
                (SystemTime::now(), Scratch::new(self.system, Purpose::Compile)?);
            let files = self.lay_out(&scratch, source)?;
            let list =
                ["-MD", "-MF", "probe.d"].into_iter().filter(|_| !self.unit.flags.has_sources);
            let command = self.nvcc.command(self.system).args(list).args(files);
            let command = command.args(args).args(&self.unit.flags.args);
            let output = command.run(self.system, &scratch)?;
            if !output.succeeded() {
                return Ok((Err(self.failure(&scratch, &output)?), None));
            }
            let outcome = collect(&scratch, &output);
            let includes = Includes::listed(&scratch).and_then(|all| self.watched(all, started));
            let entry =
                includes.zip(outcome.as_ref().ok()).map(|(all, product)| all.entry(product));
            Ok((outcome, entry))
        })
    }

    /// Writes the files, and gives the arguments that name them and the directories of includes.
    fn lay_out(&self, scratch: &Scratch, source: &str) -> Result<Vec<OsString>> {
        // `#include "../x.h"` is looked for from the copy first, and must not reach shared /tmp.
        let climbs = source.contains("../") || source.contains("..\\");
        let dir = self.unit.dir.as_deref();
        let nest = "_/".repeat(dir.filter(|_| climbs).map_or(0, |dir| dir.components().count()));
        fs::create_dir_all(scratch.path().join(&nest)).map_err(|cause| scratch.unusable(&cause))?;
        for (name, text) in self.unit.headers().into_iter().chain([("probe.cu", source)]) {
            scratch.write(&format!("{nest}{name}"), text)?;
        }

        let include = dir.map(|dir| {
            let is_odd = text::quote(dir).starts_with('\'') || dir.to_string_lossy().contains(',');
            let is_linked = is_odd && platform::link_dir(dir, &scratch.path().join(LINK)).is_ok();
            let name = if is_linked { LINK.into() } else { crate::probe::flags::protected(dir) };
            [OsString::from("-I"), name].into_iter().collect()
        });
        let [own, file] = [format!("-I./{nest}"), format!("{nest}probe.cu")].map(OsString::from);
        Ok([own].into_iter().chain(include).chain([file]).collect())
    }

    /// The files whose change voids the result; `None` if it cannot be trusted to begin with.
    fn watched(&self, listed: Vec<String>, started: SystemTime) -> Option<Includes> {
        let mut watched = Vec::new();
        for file in listed {
            let path = match (Path::new(&file).strip_prefix(LINK), &self.unit.dir) {
                (Ok(inside), Some(dir)) => dir.join(inside),
                _ if Path::new(&file).is_absolute() => file.into(),
                _ => continue,
            };
            let changed = path.metadata().ok()?.modified().ok()?;
            if (started..=SystemTime::now()).contains(&changed) {
                return None;
            }
            watched.push(path.to_str()?.to_owned());
        }
        Some(Includes::of(watched))
    }

    /// The author's fault or, as the outer error, the toolkit's.
    fn failure(&self, scratch: &Scratch, output: &Output) -> Result<Error> {
        if output.was_stopped() {
            return Ok(output.failure(Code::CompileFailed, "nvcc").with_fix("raise --timeout"));
        }
        let fault = self.toolkit_fault.get_or_init(|| {
            let found = diagnose::failed_build(self.system, self.nvcc, scratch, output, true);
            Some(found.unwrap_or_else(|error| error)).filter(|e| e.code() != Code::CompileFailed)
        });
        if let Some(fault) = fault {
            return Err(fault.clone());
        }
        let dir = self.unit.dir.as_deref().unwrap_or(Path::new(".")).display().to_string();
        let said = format!("{}\n{}", output.stderr, output.stdout).replace(LINK, &dir);
        // Warnings can fill an excerpt before the first error.
        let is_error = |line: &&str| line.contains("error") || line.contains("fatal");
        let first = said.lines().find(is_error).filter(|line| !line.starts_with("collect2"));
        let from_first = first.and_then(|line| said.find(line)).map_or(&*said, |at| &said[at..]);
        let cause = first.map(|line| format!(": {}", text::excerpt(line))).unwrap_or_default();
        let suspicion = first
            .and_then(|line| self.unit.points.suspicion(line, !line.contains(&self.unit.name)));
        let fix = "correct the source; `cuprobe render` shows it with its macros".to_owned();
        Ok(Error::new(Code::CompileFailed, format!("{} does not compile{cause}", self.unit.name))
            .with_evidence(text::excerpt(from_first))
            .with_fix(text::join([fix].into_iter().chain(suspicion), "\n")))
    }
}
