//! Runs a probe on another machine, through a command such as `srun`.
//!
//! Each program that is run is one job: the list of GPUs, the doctor's kernel, the cluster probe,
//! each probe of `measure`, and each point of a sweep or batch of variants.

use super::{
    protocol,
    run::{FILES_VARIABLE, Invocation},
};
use crate::{
    Code, Error,
    base::{error::Result, text::quote},
    host::{
        process::{Command, Output},
        scratch::Scratch,
        system::System,
    },
};
use std::{ffi::OsString, path::Path};

const SHARE: &str =
    "set CUPROBE_CACHE_DIR to a directory of your own that the nodes mount at the same path";

pub(super) struct Launcher<'a>(pub &'a str);

impl Launcher<'_> {
    /// Splits the words as a shell would. No shell runs them, so nothing in them is expanded.
    fn words(&self) -> Result<Vec<String>> {
        shlex::split(self.0).filter(|words| !words.is_empty()).ok_or_else(|| {
            Error::new(
                Code::BadParam,
                format!("the launcher {:?} is empty or has an open quote", self.0),
            )
            .with_fix("write it like --launcher \"srun --gpus=1\"")
        })
    }

    /// The command that runs the program from the cache directory, which the node is expected to
    /// share. `tells_files` has the program learn where its files are.
    pub(super) fn command(
        &self,
        system: &System,
        invocation: &Invocation<'_>,
        tells_files: bool,
    ) -> Result<(Command, Scratch)> {
        let words = self.words()?;
        let launcher = system.env.which(&words[0]).ok_or_else(|| {
            Error::new(
                Code::LauncherFailed,
                format!("the launcher {} was not found", quote(&words[0])),
            )
            .with_fix("correct --launcher or CUPROBE_LAUNCHER")
        })?;
        let dir = system.cache.dir()?;
        let scratch =
            system.cache.prepare().and_then(|_| Scratch::under(system, dir)).map_err(|cause| {
                Error::new(
                    Code::CacheUnusable,
                    format!("a launcher needs {}: {cause}", dir.display()),
                )
                .with_fix(SHARE)
            })?;
        let path = invocation.write(&scratch)?;
        // These are set inside the job: a scheduler sets the first itself, and ssh passes on neither.
        let mut vars = Vec::<OsString>::new();
        if let Some(list) = invocation.visible {
            vars.push(format!("CUDA_VISIBLE_DEVICES={list}").into());
        }
        if tells_files {
            vars.push(
                [FILES_VARIABLE.as_ref(), "=".as_ref(), scratch.path().as_os_str()]
                    .into_iter()
                    .collect(),
            );
        }
        let mut command = Command::new(launcher, system.run_deadline).args(&words[1..]);
        if !vars.is_empty() {
            command = command.args(["env"]).args(vars);
        }
        scratch.sweep_stale_siblings();
        Ok((invocation.complete(command.args([&path])).launching(), scratch))
    }
}

/// Fails if the node could not start the program in `dir`.
pub(crate) fn check_start(output: &Output, dir: &Path) -> Result<()> {
    // Whatever the language, a launcher that cannot start the file names it.
    let is_silent =
        !protocol::has_records(&output.stdout) && !output.succeeded() && !output.was_stopped();
    if is_silent && output.stderr.contains(&*dir.join("probe").to_string_lossy()) {
        let cache = dir.parent().unwrap_or(dir).display();
        let message = format!("the node cannot see or run programs in the cache directory {cache}");
        let error = Error::new(Code::CacheNotShared, message).with_evidence(output.evidence());
        return Err(error.with_fix(SHARE));
    }
    Ok(())
}

/// Blames the launcher if a probe that always prints records has printed none.
pub(super) fn check_reply(output: &Output) -> Result<()> {
    if output.was_stopped() {
        let error = output.failure(Code::LauncherFailed, "the job");
        return Err(error.with_fix("raise --timeout, which counts the wait in the queue too"));
    }
    if protocol::has_records(&output.stdout) {
        return Ok(());
    }
    Err(output
        .failure(Code::LauncherFailed, "the launcher gave no output from the probe, and")
        .with_fix("check that it runs a program to its end and passes on its stdout, as srun does"))
}
