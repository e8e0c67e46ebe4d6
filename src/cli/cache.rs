//! `cuprobe cache`.

use super::{GivenOptions, Printer, Runnable, format::size};
use cuprobe::{CachedCompile, Code, Cuprobe, Error};
use serde_json::json;
use std::{ffi::OsString, io::Write, path::PathBuf, process::Command};

#[derive(clap::Subcommand)]
enum CacheAction {
    /// Print the cache's directory
    Dir,
    /// Print its size in bytes
    Size,
    /// Remove all its entries
    Clean,
    /// Run an nvcc command through the cache, as a compiler launcher of CMake's
    Compile(CompileArgs),
}

#[derive(clap::Args)]
struct CompileArgs {
    /// The checkout, so that another one can use the same entries
    #[arg(long, value_name = "DIR")]
    project_dir: Option<PathBuf>,
    /// The build's directory, likewise
    #[arg(long, value_name = "DIR")]
    build_dir: Option<PathBuf>,
    /// nvcc and its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

impl CompileArgs {
    /// Prints and ends as nvcc would.
    fn run(&self, cuprobe: &Cuprobe) -> Result<u8, Error> {
        let (project_dir, build_dir) = (self.project_dir.as_deref(), self.build_dir.as_deref());
        let (said, status) = match cuprobe.compile_cached(&self.command, project_dir, build_dir)? {
            CachedCompile::Built(said) => (said, 0),
            CachedCompile::Rejected(said) => (said, 1),
            CachedCompile::NotCacheable => return self.run_unchanged(),
        };
        // The object is written, whether or not anybody listens.
        let _ = std::io::stderr().write_all(said.as_bytes());
        Ok(status)
    }

    fn run_unchanged(&self) -> Result<u8, Error> {
        let (program, args) = (&self.command[0], &self.command[1..]);
        let status = Command::new(program).args(args).status().map_err(|cause| {
            Error::new(Code::NvccNotFound, format!("cannot start {}: {cause}", program.display()))
                .with_fix("put the compiler first after --")
        })?;
        Ok(status.code().and_then(|code| code.try_into().ok()).unwrap_or(1))
    }
}

#[derive(clap::Args)]
pub(super) struct CacheCommand {
    #[command(subcommand)]
    action: Option<CacheAction>,
}

impl Runnable for CacheCommand {
    fn run(&self, options: GivenOptions<'_>, out: &Printer) -> Result<u8, Error> {
        let cuprobe = options.cuprobe()?;
        let usage = match &self.action {
            Some(CacheAction::Compile(args)) => return args.run(&cuprobe),
            Some(CacheAction::Clean) => cuprobe.clean_cache()?,
            _ => cuprobe.cache_usage()?,
        };
        let mut body = json!(usage);
        body["warnings"] = json!([]);
        out.answer(body, &[], || {
            let contents = format!("{} entries ({})", usage.entries, size(usage.size_bytes));
            match self.action {
                Some(CacheAction::Dir) => usage.dir.display().to_string(),
                Some(CacheAction::Size) => usage.size_bytes.to_string(),
                Some(CacheAction::Clean) => format!("removed {contents}"),
                _ => format!("{contents} in {}", usage.dir.display()),
            }
        })
    }
}
