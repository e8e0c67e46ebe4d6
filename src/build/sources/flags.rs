//! What nvcc is told about a set of sources.

use super::{Sources, files::check_path, stamp::cannot_write};
use crate::{
    Code, Config, Error, Format, Target,
    base::{error::Result, text},
    build::Cuda,
    host::{files::write_if_changed, platform},
    probe::flags,
};
use std::{ffi::OsString, fs, path::Path};

fn with_path(option: &str, path: &Path) -> Result<[OsString; 2]> {
    check_path(path)?;
    // nvcc splits an unquoted value at commas.
    let quote = OsString::from(if path.to_string_lossy().contains(',') { "\"" } else { "" });
    Ok([option.into(), [&quote, path.as_os_str(), &quote].into_iter().collect()])
}

fn check_define(name: &str, value: &str) -> Result<()> {
    let fault = if name.is_empty()
        || name.starts_with(|c: char| c.is_ascii_digit())
        || !name.chars().all(text::is_word)
    {
        format!("{name:?} is no name for a macro")
    } else if value.contains(['\n', '\r']) || value.trim_end().ends_with('\\') {
        format!("the value of {name} does not fit one line")
    } else {
        return Ok(());
    };
    Err(Error::new(Code::BadParam, fault).with_fix("correct it, or define it in a header"))
}

/// nvcc splits `-D` at commas and hands it to a shell, so any but a plain value goes in a header.
fn defines(sources: &Sources<'_>, work_dir: &Path) -> Result<Vec<OsString>> {
    let (mut flags, mut header) = (Vec::new(), String::new());
    for (name, value) in &sources.defines {
        check_define(name, value)?;
        if value.chars().all(|c| text::is_word(c) || "+-.".contains(c)) {
            flags.push(format!("-D{name}={value}").into());
        } else {
            header += &format!("#define {name} {value}\n");
        }
    }
    if !header.is_empty() {
        let path = work_dir.join("defines.h");
        write_if_changed(&path, &header)?;
        flags.extend(with_path("-include", &path)?);
    }
    Ok(flags)
}

/// The flags of each compile. None depends on Cargo's profile. It makes `work_dir`.
pub(super) fn for_compiling(sources: &Sources<'_>, work_dir: &Path) -> Result<Vec<OsString>> {
    flags::check(&sources.all_flags()).map_err(|error| {
        error.with_fix("leave it out; configure() and targets_for() name the targets")
    })?;
    fs::create_dir_all(work_dir).map_err(|cause| cannot_write(work_dir, &cause))?;
    let mut flags: Vec<OsString> = platform::LIBRARY_FLAGS.iter().map(Into::into).collect();
    if sources.is_relocatable {
        flags.push("-rdc=true".into());
    }
    flags.extend(defines(sources, work_dir)?);
    for dir in &sources.includes {
        if !dir.is_dir() {
            let message = format!("there is no directory {} to include from", text::quote(dir));
            return Err(Error::new(Code::BadParam, message)
                .with_fix("name it from the package's root, where Cargo.toml is"));
        }
        flags.extend(with_path("-I", dir)?);
    }
    flags.extend(sources.flags.iter().cloned());
    for dir in sources.cuda.header_dirs() {
        flags.extend(with_path("-I", dir)?);
    }
    Ok(flags)
}

/// For a file with `targets` of its own: a `cuprobe.h` without the facts that do not hold for them.
pub(super) fn for_own_targets(cuda: &Cuda, targets: &[Target]) -> Result<Vec<OsString>> {
    if !cuda.has_wrong_facts_for(targets) {
        return Ok(Vec::new());
    }
    let dir = cuda.header_dir.join("cuprobe-any-gpu");
    fs::create_dir_all(&dir).map_err(|cause| cannot_write(&dir, &cause))?;
    Config { device: None, ..cuda.config.clone() }.write(Format::C, dir.join("cuprobe.h"))?;
    Ok(with_path("-I", &dir)?.into())
}
