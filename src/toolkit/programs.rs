//! The programs and libraries that `PATH` and `LD_LIBRARY_PATH` lead a compile to.
//!
//! Keys hold these files and not the variables, which differ between a terminal and an editor.

use super::nvcc::{Nvcc, STAGES};
use crate::host::{
    cache::Key,
    env::{absolute, which_in},
    files,
    system::System,
};
use std::path::{Path, PathBuf};

const BINUTILS: [&str; 4] = ["as", "ld", "ld.bfd", "ld.gold"];

/// How the names start of what nvcc's stages, gcc, clang and binutils load to compute with.
/// Asking the loader would take a process for each program, before each lookup.
const LIBRARIES: [&str; 16] = [
    "glibc-hwcaps",
    "libLLVM",
    "libbfd",
    "libc.so",
    "libclang-cpp",
    "libctf",
    "libgcc_s.so",
    "libgmp.so",
    "libisl.so",
    "libm.so",
    "libmpc.so",
    "libmpfr.so",
    "libopcodes",
    "libsframe",
    "libstdc++.so",
    "libz.so",
];

/// The directories that nvcc searches, in order and each once. An empty entry is the working one.
fn search_dirs(system: &System, nvcc: &Nvcc) -> Vec<PathBuf> {
    let path = nvcc.facts.search_path.as_ref().map(AsRef::as_ref).or(system.env.raw("PATH"));
    let mut dirs = Vec::new();
    for dir in std::env::split_paths(path.unwrap_or_default()) {
        let dir = absolute(Path::new(".").join(dir));
        if !dirs.contains(&dir) {
            dirs.push(dir);
        }
    }
    dirs
}

/// `/bin/gcc` is `/usr/bin/gcc`. A link to the program itself is kept: ccache acts on its name.
pub(crate) fn in_real_dir(program: &Path) -> PathBuf {
    files::real(&program.with_file_name("")).join(files::name(program))
}

fn locate(dirs: &[PathBuf], names: &[&str]) -> Vec<PathBuf> {
    let find = |name: &&str| match Path::new(name).components().count() {
        1 => dirs.iter().find_map(|dir| which_in(dir.join(name), None)),
        _ => which_in(name, None),
    };
    names.iter().filter_map(find).map(|program| in_real_dir(&program)).collect()
}

/// Whether it may search `PATH` for another program: a script, or a link such as `gcc -> ccache`.
fn is_wrapper(program: &Path) -> bool {
    const WRAPPERS: [&str; 5] = ["ccache", "sccache", "distcc", "icecc", "opal_wrapper"];
    let real = files::real(program);
    files::is_script(&real) || WRAPPERS.iter().any(|name| real.file_stem() == Some(name.as_ref()))
}

/// Whether the loader searches `dir` anyway, as it does `/usr/lib/x86_64-linux-gnu`.
fn is_default_library_dir(dir: &Path) -> bool {
    let is_for_a_processor = files::name(dir).ends_with("-linux-gnu");
    let base = if is_for_a_processor { dir.parent().unwrap_or(dir) } else { dir };
    ["/lib", "/lib64", "/usr/lib", "/usr/lib64"].iter().any(|default| base == Path::new(default))
}

/// The [`LIBRARIES`] that `LD_LIBRARY_PATH` puts in place of the system's.
fn libraries(system: &System) -> Vec<PathBuf> {
    let (mut names, mut found) = (Vec::new(), Vec::new());
    for dir in system.env.paths("LD_LIBRARY_PATH").iter().map(|dir| files::real(dir)) {
        for entry in std::fs::read_dir(&dir).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            // Cargo adds the directory of rustc's own LLVM, which nothing else loads.
            let is_loaded =
                LIBRARIES.iter().any(|start| name.starts_with(start)) && !name.contains("-rust-");
            if is_loaded && !names.contains(&name) {
                found.extend((!is_default_library_dir(&dir)).then(|| entry.path()));
                names.push(name);
            }
        }
    }
    found.sort();
    found
}

fn host_compilers(dirs: &[PathBuf], nvcc: &Nvcc) -> Vec<PathBuf> {
    locate(dirs, &[&nvcc.facts.host_compiler, &nvcc.facts.host_linker])
}

/// A key for the programs that a compile starts, and the libraries that they load.
pub(super) fn identity(system: &System, nvcc: &Nvcc) -> Key {
    let dirs = search_dirs(system, nvcc);
    let others = locate(&dirs, &[STAGES, &BINUTILS].concat());
    // Unlike the host compiler's, these wrappers cannot be asked what they would run.
    let hidden = if others.iter().any(|program| is_wrapper(program)) { &dirs[..] } else { &[] };
    Key::new("programs")
        .files(host_compilers(&dirs, nvcc))
        .files(others)
        .files(libraries(system))
        .texts(hidden)
}

/// What else tells host compilers apart, for one who does not ask a wrapper what is behind it.
pub(crate) fn behind_host_wrapper(system: &System, nvcc: &Nvcc) -> Key {
    let dirs = search_dirs(system, nvcc);
    let is_wrapped = host_compilers(&dirs, nvcc).iter().any(|program| is_wrapper(program));
    Key::new("wrapped").texts(if is_wrapped { &dirs[..] } else { &[] })
}
