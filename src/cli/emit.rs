//! `cuprobe emit`.

use super::{
    GivenOptions, Printer, Runnable, Section,
    options::{ALLOW_STALE, FALLBACK_ARCH, FALLBACK_GPU, SPECIFIC, TARGETS},
    printer::named_file,
    progress,
};
use clap::ValueEnum;
use cuprobe::{Code, Config, Cuprobe, DispatchOptions, Error, Format, TunedChoice};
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
    /// A .cu file that launches the winners of --tuned, by GPU and size
    Dispatch,
}

impl Language {
    /// `None` for one that is no form of the configuration.
    fn format(self) -> Option<Format> {
        Some(match self {
            Language::Nvcc => Format::Nvcc,
            Language::Env => Format::Env,
            Language::Make => Format::Make,
            Language::Cmake => Format::Cmake,
            Language::C => Format::C,
            Language::Rust => Format::Rust,
            Language::Torch => Format::Torch,
            Language::CmakePackage => Format::CmakePackage,
            Language::Dispatch => return None,
        })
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
    /// Add this GPU's point from a file of --save, as CUPROBE_TUNED_<NAME>
    #[arg(long, value_name = "FILE", required_if_eq("format", "dispatch"))]
    tuned: Option<PathBuf>,
    /// Take that file's entries for this kernel
    #[arg(long, value_name = "NAME", requires = "tuned")]
    kernel: Option<String>,
    /// Take those for this size, such as n=4096 or m=8,n=4096
    #[arg(long, value_name = "NAME=N", requires = "tuned", value_delimiter = ',')]
    size: Vec<String>,
    /// For dispatch, the flags that gave macros their values, and this machine's -I
    #[arg(last = true, value_name = "NVCC_FLAGS")]
    flags: Vec<String>,
    /// Write only the toolkit's constants, which need no GPU and no target
    #[arg(long, conflicts_with = "tuned")]
    toolkit_only: bool,
}

/// What `emit` is asked for, here or from Python.
pub struct EmitRequest<'a> {
    /// The language.
    pub format: Format,
    /// A tuned file.
    pub tuned: Option<&'a Path>,
    /// Which of its entries.
    pub choice: &'a TunedChoice,
    /// Whether the targets and the GPU are left out.
    pub toolkit_only: bool,
    /// The directory of the `torch` package, if the caller knows it.
    pub torch_dir: Option<&'a Path>,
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
            .with_fix("add --format c, rust, cmake, make or env; for winners to launch, dispatch"))
    }

    /// What to render.
    pub fn config(&self, cuprobe: &Cuprobe) -> Result<Config, Error> {
        if self.format == Format::CmakePackage {
            return Ok(Config::default());
        }
        let config =
            if self.toolkit_only { cuprobe.toolkit_config()? } else { cuprobe.config()? };
        let config = match self.tuned {
            Some(file) => config.with_tuned_for(file, self.choice)?,
            None => config,
        };
        match self.torch_dir {
            Some(package) if self.format == Format::Torch => config.for_torch_in(package),
            _ => config.for_format(self.format),
        }
    }
}

/// The format that `--format` calls `name`.
pub fn format_named(name: &str) -> Result<Format, Error> {
    Language::from_str(name, false).ok().and_then(Language::format).ok_or_else(|| {
        Error::new(Code::BadParam, format!("there is no format {name:?}"))
            .with_fix("name nvcc, env, make, cmake, c, rust, torch, cmake-package or dispatch")
    })
}

impl EmitCommand {
    fn choice(&self) -> Result<TunedChoice, Error> {
        let mut choice = TunedChoice { kernel: self.kernel.clone(), ..TunedChoice::default() };
        for text in &self.size {
            let pair =
                text.split_once('=').and_then(|(name, n)| Some((name, n.trim().parse().ok()?)));
            let (name, value) = pair.ok_or_else(|| {
                Error::new(Code::BadParam, format!("{text:?} is no size"))
                    .with_fix("write it like n=4096")
            })?;
            choice = choice.size(name.trim(), value);
        }
        Ok(choice)
    }

    fn dispatch(&self, cuprobe: &Cuprobe, out: &Printer) -> Result<u8, Error> {
        let options = DispatchOptions { choice: self.choice()?, flags: self.flags.clone() };
        let dispatch = cuprobe.dispatch(self.tuned.clone().unwrap_or_default(), &options)?;
        progress::finish();
        let file = named_file(&self.output);
        file.map_or(Ok(()), |path| dispatch.write(path))?;
        let text = || if file.is_some() { String::new() } else { dispatch.text.clone() };
        out.answer(&dispatch, &dispatch.warnings, text)
    }
}

impl Runnable for EmitCommand {
    const OPTIONS: &[Section] = &[
        Section::general(&[TARGETS, SPECIFIC, FALLBACK_ARCH, FALLBACK_GPU, ALLOW_STALE]),
        Section::LIVE,
        Section::RECORDED,
        Section::TOOLS,
    ];

    fn run(&self, options: GivenOptions<'_>, out: &Printer) -> Result<u8, Error> {
        let Some(format) = self.format.format() else {
            return self.dispatch(&options.cuprobe()?, out);
        };
        if !self.flags.is_empty() {
            return Err(Error::new(
                Code::BadParam,
                "only --format dispatch compiles, and takes flags",
            )
            .with_fix("leave them out"));
        }
        let (tuned, choice) = (self.tuned.as_deref(), &self.choice()?);
        let request =
            EmitRequest { format, tuned, choice, toolkit_only: self.toolkit_only, torch_dir: None };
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
