//! Runs a probe's program, or remembers what it said.

use super::{launcher, machine, protocol::Reply};
use crate::{
    Code, Error,
    base::{error::Result, shell},
    compile::built_in::Program,
    host::{
        cache::Key,
        process::{Command, Output, Watcher},
        scratch::{Purpose, Scratch},
        system::System,
    },
};
use std::path::PathBuf;

/// Tells a watched program where its files are. `cuprobe.cuh` reads it.
pub(super) const FILES_VARIABLE: &str = "CUPROBE_VARIANTS";

/// Refuses if the user has forbidden contact with the GPU.
pub(crate) fn check_gpu_allowed(system: &System) -> Result<()> {
    if system.env.is_on("CUPROBE_DISABLE_GPU") {
        return Err(Error::new(
            Code::GpuDisabled,
            "CUPROBE_DISABLE_GPU forbids contact with the GPU",
        )
        .with_fix(shell::unset(&["CUPROBE_DISABLE_GPU"])));
    }
    Ok(())
}

/// A program, and what it is given.
pub(crate) struct Invocation<'a> {
    pub program: &'a [u8],
    pub args: &'a [String],
    /// Its `CUDA_VISIBLE_DEVICES`, in place of the caller's.
    pub visible: Option<&'a str>,
    /// Names and contents of files to put beside it.
    pub files: &'a [(String, Vec<u8>)],
}

impl Invocation<'_> {
    pub(super) fn write(&self, scratch: &Scratch) -> Result<PathBuf> {
        for (name, contents) in self.files {
            scratch.write(name, contents)?;
        }
        scratch.write_program("probe", self.program)
    }

    pub(super) fn complete(&self, command: Command) -> Command {
        // The driver would keep compiled PTX in the user's home, and answer from there next time.
        command.args(self.args).var("CUDA_CACHE_DISABLE", "1")
    }
}

/// Runs a program here or through the launcher. However it ends, that is not an `Err`.
pub(crate) fn execute(system: &System, invocation: &Invocation<'_>) -> Result<Output> {
    execute_watched(system, invocation, None)
}

/// The command that runs a program here or through the launcher, and the directory that has it.
/// `tells_files` has the program learn where its files are.
pub(crate) fn command_for(
    system: &System,
    invocation: &Invocation<'_>,
    tells_files: bool,
) -> Result<(Command, Scratch)> {
    for name in machine::VIEW_VARIABLES {
        system.env.note_read(name);
    }
    if let Some(launcher) = &system.launcher {
        return launcher::Launcher(launcher).command(system, invocation, tells_files);
    }
    let scratch = Scratch::new(system, Purpose::Run)?;
    let mut command =
        invocation.complete(Command::new(invocation.write(&scratch)?, system.run_deadline));
    if let Some(list) = invocation.visible {
        command = command.var("CUDA_VISIBLE_DEVICES", list);
    }
    if tells_files {
        command = command.var(FILES_VARIABLE, scratch.path());
    }
    Ok((command, scratch))
}

/// Like [`execute`], with its output read as it comes.
pub(crate) fn execute_watched(
    system: &System,
    invocation: &Invocation<'_>,
    watcher: Option<&mut (dyn Watcher + '_)>,
) -> Result<Output> {
    let (command, scratch) = command_for(system, invocation, watcher.is_some())?;
    let output = command.run_watched(system, &scratch, watcher)?;
    if system.launcher.is_some() {
        launcher::check_start(&output, scratch.path())?;
    }
    Ok(output)
}

/// The output of a built-in probe, which always prints records and exits with 0.
pub(crate) fn stdout_of_built_in(system: &System, invocation: &Invocation<'_>) -> Result<String> {
    check_gpu_allowed(system)?;
    let output = execute(system, invocation)?;
    if system.launcher.is_some() {
        launcher::check_reply(&output)?;
    }
    if !output.succeeded() {
        return Err(output.failure(Code::ProbeFailed, "the probe"));
    }
    Ok(output.stdout)
}

fn stdout_of(system: &System, program: &Program, args: &[String]) -> Result<String> {
    stdout_of_built_in(
        system,
        &Invocation { program: &program.bytes, args, visible: None, files: &[] },
    )
}

pub(crate) fn run(system: &System, program: &Program, args: &[String]) -> Result<Reply> {
    Reply::parse(&stdout_of(system, program, args)?)
}

fn result_key(system: &System, program: Key, args: &[String]) -> Option<Key> {
    // A launcher may pick another node each time.
    if system.launcher.is_some() {
        return None;
    }
    let machine = machine::identity(&system.env)?;
    Some(Key::new("result").key(program).texts(args).key(machine))
}

/// What the program with this key said last time, if it would see the same machine now.
pub(crate) fn remembered(system: &System, program: Key, args: &[String]) -> Option<Reply> {
    let entry = system.cache.get(result_key(system, program, args)?)?;
    let reply = Reply::parse(&String::from_utf8_lossy(&entry)).ok()?;
    system.reporter.note_cached_result();
    Some(reply)
}

/// Like [`run`] for a probe of static facts. `is_stable` says whether a reply may be kept.
pub(crate) fn run_and_remember(
    system: &System,
    program: &Program,
    args: &[String],
    is_stable: impl Fn(&Reply) -> bool,
) -> Result<Reply> {
    let key_now = || result_key(system, program.key, args);
    let Some(key) = key_now() else { return run(system, program, args) };
    // If this run fails, an older answer must not come back.
    system.cache.remove(key);
    let stdout = stdout_of(system, program, args)?;
    let reply = Reply::parse(&stdout)?;
    if reply.failures().next().is_none() && is_stable(&reply) && key_now() == Some(key) {
        system.cache.put(key, stdout.as_bytes());
    }
    Ok(reply)
}
