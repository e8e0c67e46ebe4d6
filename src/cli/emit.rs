//! `cuprobe emit`.

use super::{
    GivenOptions, Printer, Runnable, Section,
    options::{SPECIFIC, TARGETS},
    printer::named_file,
};
use clap::ValueEnum;
use cuprobe::{Code, Error, Format};
use serde_json::json;
use std::path::PathBuf;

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
}

impl Runnable for EmitCommand {
    const OPTIONS: &[Section] =
        &[Section::general(&[TARGETS, SPECIFIC]), Section::LIVE, Section::RECORDED, Section::TOOLS];

    fn run(&self, options: GivenOptions<'_>, out: &Printer) -> Result<u8, Error> {
        let format = match self.format {
            Language::Nvcc => Format::Nvcc,
            Language::Env => Format::Env,
            Language::Make => Format::Make,
            Language::Cmake => Format::Cmake,
            Language::C => Format::C,
            Language::Rust => Format::Rust,
            Language::Torch => Format::Torch,
        };
        if self.tuned.is_some() && matches!(format, Format::Nvcc | Format::Torch) && !out.json {
            return Err(Error::new(
                Code::BadParam,
                "that format has only the targets, and no place for --tuned",
            )
            .with_fix("add --format c, rust, cmake, make or env"));
        }
        let mut config = options.cuprobe()?.config()?;
        if let Some(file) = &self.tuned {
            config = config.with_tuned(file)?;
        }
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
