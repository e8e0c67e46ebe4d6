//! `cuprobe emit`.

use super::{
    GivenOptions, Printer, Runnable, Section,
    options::{ALLOW_STALE, SPECIFIC, TARGETS},
    printer::named_file,
    progress,
};
use clap::ValueEnum;
use cuprobe::{Code, Config, Cuprobe, Error, Format};
use serde_json::json;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, ValueEnum)]
enum Language {
    /// The targets as -gencode flags
    Nvcc,
    /// Commands for a POSIX shell
    Env,
    /// Variables for GNU Make
    Make,
    /// Variables for CMake
    Cmake,
    /// Macros for C and C++
    C,
    /// Constants for Rust
    Rust,
    /// The targets as a value for TORCH_CUDA_ARCH_LIST
    Torch,
    /// cuprobe-config.cmake, for find_package; it needs no toolkit and no target
    CmakePackage,
}

impl Language {
    fn format(self) -> Format {
        match self {
            Language::Nvcc => Format::Nvcc,
            Language::Env => Format::Env,
            Language::Make => Format::Make,
            Language::Cmake => Format::Cmake,
            Language::C => Format::C,
            Language::Rust => Format::Rust,
            Language::Torch => Format::Torch,
            Language::CmakePackage => Format::CmakePackage,
        }
    }
}

#[derive(clap::Args)]
pub(super) struct EmitCommand {
    /// The language to write
    #[arg(long, value_enum, default_value = "nvcc")]
    format: Language,
    /// Write to this file in place of stdout, and only if it would change
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Add this GPU's point from a file of `run --save`, as CUPROBE_TUNED_<NAME>
    #[arg(long, value_name = "FILE")]
    tuned: Option<PathBuf>,
    /// Write only the toolkit's constants, which need no GPU and no target
    #[arg(long, conflicts_with = "tuned")]
    toolkit_only: bool,
}

/// What `emit` is asked for, here or from Python.
pub struct EmitRequest<'a> {
    /// The language.
    pub format: Format,
    /// A file of `run --save`.
    pub tuned: Option<&'a Path>,
    /// Whether the targets and the GPU are left out.
    pub toolkit_only: bool,
}

impl EmitRequest<'_> {
    /// Fails if the format would drop what was asked for.
    pub fn check(&self) -> Result<(), Error> {
        let has_constants =
            !matches!(self.format, Format::Nvcc | Format::Torch | Format::CmakePackage);
        let option = match self.tuned {
            Some(_) => "--tuned",
            None => "--toolkit-only",
        };
        if has_constants || (self.tuned.is_none() && !self.toolkit_only) {
            return Ok(());
        }
        let message = format!("that format has no constants, and no place for {option}");
        Err(Error::new(Code::BadParam, message)
            .with_fix("add --format c, rust, cmake, make or env"))
    }

    /// What to render.
    pub fn config(&self, cuprobe: &Cuprobe) -> Result<Config, Error> {
        if self.format == Format::CmakePackage {
            return Ok(Config::default());
        }
        let config =
            if self.toolkit_only { cuprobe.toolkit_config()? } else { cuprobe.config()? };
        match self.tuned {
            Some(file) => config.with_tuned(file)?.for_format(self.format),
            None => config.for_format(self.format),
        }
    }
}

/// The format that `--format` calls `name`.
pub fn format_named(name: &str) -> Result<Format, Error> {
    Language::from_str(name, false).map(Language::format).map_err(|_| {
        Error::new(Code::BadParam, format!("there is no format {name:?}"))
            .with_fix("name nvcc, env, make, cmake, c, rust, torch or cmake-package")
    })
}

impl Runnable for EmitCommand {
    const OPTIONS: &[Section] = &[
        Section::general(&[TARGETS, SPECIFIC, ALLOW_STALE]),
        Section::LIVE,
        Section::RECORDED,
        Section::TOOLS,
    ];

    fn run(&self, options: GivenOptions<'_>, out: &Printer) -> Result<u8, Error> {
        let format = self.format.format();
        let request =
            EmitRequest { format, tuned: self.tuned.as_deref(), toolkit_only: self.toolkit_only };
        if !out.json {
            request.check()?;
        }
        let config = request.config(&options.cuprobe()?)?;
        // The file may be the terminal.
        progress::finish();
        let file = named_file(&self.output);
        if let Some(path) = file {
            config.write(format, path)?;
        }

        let text = config.render(format);
        let mut body = json!(config);
        body["text"] = json!(text);
        out.answer(body, &config.warnings, || if file.is_some() { String::new() } else { text })
    }
}
