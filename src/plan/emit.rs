//! A build's configuration in the languages of build systems. Text stays text in each.

use super::torch::{self, Torch};
use crate::{
    Config, Target, Tuned,
    base::{
        error::Result,
        text::{join, quote_for_sh},
    },
    host::files,
    model::device::constants::Constant,
    probe::param::Binding,
};
use serde_json::Value;
use std::path::{Path, PathBuf};

/// A language that [`Config::render`] writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// The targets as flags: `-gencode=arch=compute_90a,code=sm_90a`.
    Nvcc,
    /// `export` and `unset` commands for a POSIX shell.
    Env,
    /// Variables for GNU Make.
    Make,
    /// Variables for CMake.
    Cmake,
    /// Macros for C and C++.
    C,
    /// Constants for Rust, without the prefix `CUPROBE_`.
    Rust,
    /// The targets as a value for `TORCH_CUDA_ARCH_LIST`. Call [`Config::for_format`] first.
    Torch,
    /// The file `cuprobe-config.cmake`, for `find_package`. It does not depend on the configuration.
    CmakePackage,
}

const CMAKE_PACKAGE: &str = include_str!("../../cmake/cuprobe-config.cmake");
const NOTICE: &str = "Written by cuprobe. What it does not know is left undefined.";

pub(crate) fn cmake_target(target: &Target) -> String {
    format!("{}-{}", target.arch.number(), if target.ptx { "virtual" } else { "real" })
}

/// A list for CMake, and otherwise as in `PATH`.
fn path_list(dirs: &[PathBuf], format: Format) -> Option<String> {
    if dirs.is_empty() {
        return None;
    }
    if format == Format::Cmake {
        return Some(join(dirs.iter().map(|dir| dir.display()), ";"));
    }
    Some(std::env::join_paths(dirs).ok()?.to_string_lossy().into_owned())
}

fn cmake_string(text: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\\' | '$' | '@' => format!("\\{c}"),
        '\n' => "\\n".into(),
        '\r' => "\\r".into(),
        _ => c.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

/// The package, which looks last of all beside the program that writes it.
fn cmake_package() -> String {
    let writer = std::env::current_exe().unwrap_or_default();
    let dir = cmake_string(&writer.parent().unwrap_or(&writer).to_string_lossy());
    CMAKE_PACKAGE.replace("${cuprobe_writer_dir}", &dir)
}

/// `$()` expands to nothing, and keeps Make from acting on the character next to it.
fn make_string(text: &str) -> String {
    let escape = |c: char| match c {
        '$' => "$$".into(),
        '#' => "\\#".into(),
        '\n' => "$(cuprobe_newline)".into(),
        '\\' | '\r' => format!("{c}$()"),
        _ => c.to_string(),
    };
    let guard = if text.starts_with(char::is_whitespace) { "$()" } else { "" };
    format!("{guard}{}", text.chars().map(escape).collect::<String>())
}

/// The line that defines a constant, or `None` if this format leaves it out.
fn line(format: Format, name: &str, constant: &Constant) -> Option<String> {
    let prefixed = format!("CUPROBE_{name}");
    Some(match (format, constant, constant.text()) {
        (Format::Rust, Constant::Count(count), _) => {
            format!("pub const {name}: Option<u32> = {count:?};")
        }
        (Format::Rust, Constant::Bytes(bytes), _) => {
            format!("pub const {name}: Option<u64> = {bytes:?};")
        }
        (Format::Rust, _, text) => format!("pub const {name}: Option<&str> = {text:?};"),
        (Format::C, ..) => constant.c_definition(name)?,
        (Format::Env, _, Some(text)) => format!("export {prefixed}={}", quote_for_sh(text)),
        // The shell may still hold the value for another GPU.
        (Format::Env, _, None) => format!("unset {prefixed}"),
        (Format::Make, _, text) => format!("{prefixed} := {}", make_string(&text?)),
        (Format::Cmake, _, Some(text)) => format!("set({prefixed} {})", cmake_string(&text)),
        (Format::Cmake, _, None) => format!("unset({prefixed})"),
        (Format::Nvcc | Format::Torch | Format::CmakePackage, ..) => return None,
    })
}

/// Unlike a GPU's facts, a tuned parameter is always known, and keeps its type.
fn tuned_line(format: Format, binding: &Binding) -> Option<String> {
    let name = format!("TUNED_{}", binding.name.to_uppercase());
    let value = &binding.value;
    match format {
        Format::C => Some(format!("#define CUPROBE_{name} {}", binding.code())),
        Format::Rust => Some(match value {
            Value::String(text) => format!("pub const {name}: &str = {text:?};"),
            Value::Bool(_) => format!("pub const {name}: bool = {value};"),
            _ if value.is_i64() => format!("pub const {name}: i64 = {value};"),
            _ if value.is_u64() => format!("pub const {name}: u64 = {value};"),
            _ => format!("pub const {name}: f64 = {value};"),
        }),
        _ => line(
            format,
            &name,
            &Constant::Text(Some(value.as_str().map_or_else(|| value.to_string(), String::from))),
        ),
    }
}

fn definition(format: Format, meaning: &str, line: &str) -> String {
    match format {
        Format::Rust => format!("/// {meaning}\n#[allow(dead_code)]\n{line}\n"),
        Format::Env => format!("{line};\n"),
        _ => format!("{line}\n"),
    }
}

impl Tuned {
    pub(crate) fn definitions(&self, format: Format) -> String {
        let lines = self.point.iter().filter_map(|binding| tuned_line(format, binding));
        lines.map(|line| definition(format, "A tuned parameter.", &line)).collect()
    }
}

impl Config {
    /// Each name, its meaning and its value. No name is a variable that cuprobe reads.
    fn constants(&self, format: Format) -> Vec<(&'static str, &'static str, Constant)> {
        let list = |spell: fn(&Target) -> String, separator| {
            if self.targets.is_empty() {
                return Constant::Text(None);
            }
            Constant::Text(Some(join(self.targets.iter().map(spell), separator)))
        };
        let path =
            |path: Option<&PathBuf>| Constant::Text(path.map(|path| path.display().to_string()));
        let toolkit = self.toolkit.as_ref();
        let nvcc = toolkit.map(|toolkit| &toolkit.nvcc);
        let root = toolkit.and_then(|toolkit| toolkit.root.as_ref());
        let library_dir = toolkit.and_then(|toolkit| toolkit.library_dir.as_ref());
        let version = toolkit.and_then(|toolkit| toolkit.version).map(|it| it.to_string());
        let include_dirs = toolkit.and_then(|toolkit| path_list(&toolkit.include_dirs, format));
        let host_compiler = toolkit.and_then(|toolkit| toolkit.host_compiler.as_ref());
        let libdevice = toolkit.and_then(|toolkit| toolkit.libdevice.as_ref());
        let mut constants = vec![
            ("TARGETS", "The targets, separated by spaces.", list(Target::to_string, " ")),
            ("GENCODE", "The targets as flags for nvcc.", list(|target| target.gencode(), " ")),
            ("CMAKE_ARCHITECTURES", "The targets as CMake spells them.", list(cmake_target, ";")),
            ("TOOLKIT_NVCC", "The path of nvcc.", path(nvcc)),
            ("TOOLKIT_ROOT", "The toolkit's directory.", path(root)),
            ("TOOLKIT_LIBRARY_DIR", "The runtime library's directory.", path(library_dir)),
            ("TOOLKIT_VERSION", "nvcc's version.", Constant::Text(version)),
            (
                "TOOLKIT_INCLUDE_DIRS",
                "The headers' directories, separated as in `PATH`.",
                Constant::Text(include_dirs),
            ),
            ("TOOLKIT_HOST_COMPILER", "The C++ compiler that nvcc calls.", path(host_compiler)),
            ("TOOLKIT_LIBDEVICE", "The path of libdevice's bitcode.", path(libdevice)),
        ];
        constants.extend(self.device.clone().unwrap_or_default().constants());
        constants
    }

    fn definitions(&self, format: Format) -> String {
        let mut text = String::new();
        for (name, meaning, constant) in self.constants(format) {
            let Some(line) = line(format, name, &constant) else { continue };
            text += &definition(format, meaning, &line);
        }
        text + &self.tuned.as_ref().map(|tuned| tuned.definitions(format)).unwrap_or_default()
    }

    /// The configuration as the text of a file.
    pub fn render(&self, format: Format) -> String {
        let mut head = match format {
            Format::Nvcc => return self.gencode().join(" ") + "\n",
            Format::Torch => return torch::list(&self.targets) + "\n",
            Format::CmakePackage => return cmake_package(),
            Format::C => format!("/* {NOTICE} */\n"),
            Format::Rust => "// Written by cuprobe. What it does not know is `None`.\n".into(),
            // A comment would swallow the rest of an unquoted `eval $(cuprobe emit ...)`.
            Format::Env => String::new(),
            Format::Make | Format::Cmake => format!("# {NOTICE}\n"),
        };
        let body = self.definitions(format);
        if format == Format::Make && body.contains("$(cuprobe_newline)") {
            head += "define cuprobe_newline\n\n\nendef\n";
        }
        head + &body
    }

    /// This configuration, less the targets that `format` cannot name. Only [`Format::Torch`] has
    /// such. One is left out, with a warning, if another runs on its GPUs, as 8.6 does on 8.8.
    /// The PyTorch in question is that of the `python3` on `PATH`, or else the newest.
    ///
    /// # Errors
    ///
    /// `arch-unsupported` if that would lose a GPU, or the instructions of an `f` target.
    pub fn for_format(mut self, format: Format) -> Result<Self> {
        if format != Format::Torch {
            return Ok(self);
        }
        let torch = Torch::installed(self.system.as_ref(), &mut self.warnings);
        self.accepted_by(&torch)
    }

    /// Like [`for_format`](Self::for_format) with [`Format::Torch`], for the PyTorch whose `torch`
    /// package is this directory.
    pub fn for_torch_in(mut self, package: impl AsRef<Path>) -> Result<Self> {
        let torch = Torch::in_dir(package.as_ref(), &mut self.warnings);
        self.accepted_by(&torch)
    }

    fn accepted_by(mut self, torch: &Torch) -> Result<Self> {
        self.targets = torch.accepted(&self.targets, self.toolkit.is_some(), &mut self.warnings)?;
        Ok(self)
    }

    /// Writes the file, unless it already says the same, so that what depends on it is not rebuilt.
    ///
    /// # Errors
    ///
    /// `bad-param` if `path` is the snapshot, the tuned file or another input; `write-failed`.
    pub fn write(&self, format: Format, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        files::check_is_no_input(path, &self.inputs)?;
        files::write_if_changed(path, &self.render(format))
    }
}
