//! The C++ compiler that nvcc works with.

use super::{
    flags,
    nvcc::{Caller, Nvcc},
};
use crate::{
    Code, Error,
    base::{error::Result, text::quote},
    host::{
        env::{Env, absolute},
        files, platform,
        process::Command,
        scratch::{Scratch, shell_hazard},
        system::System,
    },
};
use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
};

pub(crate) const CCBIN_VARIABLES: [&str; 2] = ["NVCC_CCBIN", "CUDAHOSTCXX"];
const INSTALL: &str =
    "install g++ (on Debian or Ubuntu: apt-get install g++), or name one with --ccbin";

/// The compiler to pass as `-ccbin`. nvcc itself ignores `CUDAHOSTCXX`, and 12.0 both variables.
pub(crate) fn chosen(env: &Env, option: Option<&Path>) -> Result<Option<PathBuf>> {
    let variable = || CCBIN_VARIABLES.iter().find_map(|name| env.get(name)).map(Path::new);
    let Some(name) = option.or_else(variable) else {
        return Ok(platform::default_host_compiler(env));
    };
    let is_bare = name.components().count() == 1;
    let path =
        if is_bare { env.which(name).unwrap_or_else(|| name.into()) } else { absolute(name) };
    match shell_hazard(&path) {
        None => Ok(Some(path)),
        Some(hazard) => {
            let message = format!("nvcc's shell would misread the {hazard:?} in {}", quote(&path));
            Err(Error::new(Code::HostCompilerMissing, message)
                .with_fix("name the compiler by a plainer path"))
        }
    }
}

/// The C++ compilers on this machine that could stand in, the newest of each kind first.
pub(crate) fn installed(env: &Env, nvcc: &Path) -> Vec<PathBuf> {
    let is_compiler = |path: &PathBuf| {
        let name = files::name(path);
        let kind =
            name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.').trim_end_matches('-');
        ["g++", "clang++"].contains(&kind) || kind.ends_with("-conda-linux-gnu-g++")
    };
    let dirs = env.paths("PATH").into_iter().chain(nvcc.parent().map(Into::into));
    let all =
        dirs.chain(platform::compiler_dirs(env)).flat_map(|dir| files::newest_first(&dir, ""));
    let mut seen = std::collections::HashSet::new();
    all.filter(is_compiler).filter(|path| seen.insert(files::real(path))).collect()
}

/// The compiler that an nvcc which cannot get as far as saying so will have tried.
pub(super) fn expected(system: &System, caller: &Caller) -> PathBuf {
    let [prepended, appended] = flags::VARIABLES.map(|name| {
        flags::extract(&system.env.text(name)?, flags::COMPILER_OPTIONS).0.pop().map(PathBuf::from)
    });
    match appended.or_else(|| caller.ccbin.clone()).or(prepended) {
        Some(dir) if dir.is_dir() => dir.join("gcc"),
        named => named.unwrap_or_else(|| platform::HOST_COMPILER.into()),
    }
}

fn missing(message: String) -> Error {
    Error::new(Code::HostCompilerMissing, message).with_fix(INSTALL)
}

/// Why `compiler` cannot build C++ by itself, if it cannot.
pub(super) fn fault(system: &System, scratch: &Scratch, compiler: &Path) -> Result<Option<Error>> {
    let Some(program) = system.env.which(compiler) else {
        return Ok(Some(missing(format!(
            "nvcc needs {}, which is not installed",
            quote(compiler)
        ))));
    };
    scratch.write("host.cpp", "#include <cstdio>\nint main() {}\n")?;
    let command = Command::new(&program, system.compile_deadline).var(platform::TEMP_VARIABLE, ".");
    let output = command.args(["-c", "host.cpp"]).run(system, scratch)?;
    let message = format!("{} cannot compile C++", quote(program));
    Ok((!output.succeeded()).then(|| missing(message).with_evidence(output.evidence())))
}

/// Like [`fault`], for the compiler and the linker that `nvcc` says it will use.
pub(crate) fn fault_of(system: &System, scratch: &Scratch, nvcc: &Nvcc) -> Result<Option<Error>> {
    let find = |name: &str| nvcc.locate(system, name).unwrap_or_else(|| name.into());
    let linker = &nvcc.facts.host_linker;
    let no_linker =
        || missing(format!("nvcc links with {}, which is not installed", quote(linker)));
    let fault = fault(system, scratch, &find(&nvcc.facts.host_compiler))?;
    Ok(fault.or_else(|| nvcc.locate(system, linker).is_none().then(no_linker)))
}

/// `gcc 12.2` or `clang 17.0`, from the compiler's own macros.
pub(crate) fn describe(
    system: &System,
    scratch: &Scratch,
    compiler: &OsStr,
) -> Result<Option<String>> {
    scratch.write("empty.cpp", "")?;
    let command = Command::new(compiler, system.run_deadline).args(["-E", "-dM", "empty.cpp"]);
    let macros = command.run(system, scratch)?.stdout;
    let value = |name: &str| {
        macros
            .lines()
            .find_map(|line| line.strip_prefix("#define ")?.strip_prefix(name)?.strip_prefix(' '))
    };
    let kinds =
        [("clang", "__clang_major__", "__clang_minor__"), ("gcc", "__GNUC__", "__GNUC_MINOR__")];
    Ok(kinds.iter().find_map(|(name, major, minor)| {
        Some(format!("{name} {}.{}", value(major)?, value(minor)?))
    }))
}

/// The newest major version of `kind` that the toolkit's own header lets through.
fn newest_accepted(nvcc: &Nvcc, kind: &str) -> Option<u32> {
    let header = std::fs::read_to_string(nvcc.header("crt/host_config.h")?).ok()?;
    let number =
        |after: &str| header.rsplit_once(after)?.1.split([')', '\n', ' ']).next()?.parse().ok();
    match kind {
        "gcc" => number("#if __GNUC__ > "),
        _ => number("(__clang_major__ >= ").and_then(|refused: u32| refused.checked_sub(1)),
    }
}

/// The toolkit's refusal of this compiler: its headers pass only with the version check off.
pub(crate) fn refusal(system: &System, scratch: &Scratch, nvcc: &Nvcc) -> Result<Option<Error>> {
    scratch.write("accepts.cpp", "#define __CUDACC__\n#include <crt/host_config.h>\n")?;
    let passes = |extra: &[&str]| -> Result<bool> {
        let command = nvcc.command(system).args(["-E", "accepts.cpp", "-o", "accepts.ii"]);
        Ok(command.args(extra).run(system, scratch)?.succeeded())
    };
    if passes(&[])? || !passes(&["-D__NV_NO_HOST_COMPILER_CHECK"])? {
        return Ok(None);
    }
    let name = &nvcc.facts.host_compiler;
    let program = nvcc.locate(system, name).unwrap_or_else(|| name.into());
    let found = describe(system, scratch, program.as_os_str())?.unwrap_or_else(|| "unknown".into());
    let kind = found.split(' ').next().unwrap_or_default();
    let release = nvcc.facts.version.release();
    let (message, fix) = match newest_accepted(nvcc, kind) {
        Some(newest) => (
            format!("CUDA {release} accepts {kind} up to {newest}, but {name} is {found}"),
            format!("install {kind} {newest} and name it with -ccbin, or use a newer toolkit"),
        ),
        None => (
            format!("CUDA {release} does not accept {name}, which is {found}"),
            "name a supported compiler with -ccbin".to_owned(),
        ),
    };
    Ok(Some(Error::new(Code::HostCompilerUnsupported, message).with_fix(fix)))
}
