//! Builds the user's C and C++ files with the host compiler, as a Makefile or CMake would.
//!
//! nvcc would hide what these meet: it adds include directories, such as CCCL's, and the runtime.

use super::own_flags::{Flag, is_input, is_one_of};
use crate::{
    Code,
    host::process::Command,
    tasks::doctor::{
        lookup,
        setup::{Builder, Outcome, Workdir},
    },
    toolkit::flags::{COMPILER_OPTIONS, TARGET_OPTIONS},
};
use std::path::{Path, PathBuf};

/// Options that show a command line to be nvcc's, besides those for targets and compilers.
const ONLY_NVCC_TAKES: [&str; 15] = [
    "-Xcompiler",
    "-Xptxas",
    "-Xfatbin",
    "-Xnvlink",
    "-Xcudafe",
    "-rdc",
    "-dc",
    "-dlink",
    "-lib",
    "-cudart",
    "-lineinfo",
    "-G",
    "-use_fast_math",
    "-maxrregcount",
    "-forward-unknown-to-host-compiler",
];
/// The few of gcc's options that start with two dashes, as all of nvcc's long ones do.
const LONG_OPTIONS_OF_GCC: [&str; 4] = ["--std", "--sysroot", "--coverage", "--param"];
const UNLINKED: [&str; 5] = ["-c", "-S", "-E", "-M", "-fsyntax-only"];
const STATIC_RUNTIME: [&str; 4] = ["-lcudart_static", "-ldl", "-lrt", "-lpthread"];

fn has_extension(file: &Path, extensions: &[&str]) -> bool {
    file.extension().is_some_and(|own| extensions.iter().any(|it| own == *it))
}

/// Whether the host compiler gets `file`. On Windows, nvcc knows how to call that compiler.
pub(super) fn is_for_host(file: &Path, flags: &[Flag]) -> bool {
    let names_cuda = |flag: &Flag| {
        is_one_of(flag, &["-x", "--x"]) && flag.concat().ends_with("cu") || flag[0] == "-xcu"
    };
    has_extension(file, &["c", "cc", "cpp", "cxx", "c++", "C"])
        && !flags.iter().any(names_cuda)
        && !cfg!(windows)
}

/// Whose flags the user has given.
pub(super) fn builder(files: &[PathBuf], flags: &[Flag]) -> Builder {
    let is_for_nvcc = |flag: &Flag| {
        is_one_of(flag, &[&ONLY_NVCC_TAKES[..], TARGET_OPTIONS, COMPILER_OPTIONS].concat())
            || (flag[0].starts_with("--") && !is_one_of(flag, &LONG_OPTIONS_OF_GCC))
            || (is_input(flag) && has_extension(Path::new(&flag[0]), &["cu"]))
    };
    let is_host_only = files.iter().all(|file| is_for_host(file, flags));
    if is_host_only && !flags.iter().any(is_for_nvcc) {
        Builder::HostCompiler
    } else {
        Builder::Nvcc
    }
}

/// The words that one of nvcc's flags stands for when the host compiler compiles a file.
pub(crate) fn for_host_compiler(flag: &Flag) -> Vec<String> {
    const LONG_NAMES: [(&str, &str); 6] = [
        ("--include-path", "-I"),
        ("--system-include", "-isystem"),
        ("--pre-include", "-include"),
        ("--define-macro", "-D"),
        ("--undefine-macro", "-U"),
        ("--compiler-options", "-Xcompiler"),
    ];
    let mut text = flag.join("=");
    for (long, short) in LONG_NAMES {
        text =
            text.strip_prefix(long).map_or_else(|| text.clone(), |rest| format!("{short}{rest}"));
    }
    let value = |option: &str| Some(text.strip_prefix(option)?.trim_start_matches('='));
    if let Some(options) = value("-Xcompiler") {
        return options.split([',', ' ']).filter(|it| !it.is_empty()).map(String::from).collect();
    }
    if let Some(standard) = value("-std").or_else(|| value("--std")) {
        return vec![format!("-std={standard}")];
    }
    for option in ["-I", "-isystem", "-include", "-D", "-U"] {
        if let Some(list) = value(option) {
            return list.split(',').flat_map(|item| [option.to_owned(), item.to_owned()]).collect();
        }
    }
    let is_common = text == "-g" || text == "-w" || (text.starts_with("-O") && text.len() == 3);
    Vec::from_iter(is_common.then_some(text))
}

/// The host compiler, in the user's directory. The toolkit's headers come after `flags`.
fn compiler(work: &Workdir<'_>, first: &[&Path], flags: &[String]) -> Outcome<Command> {
    let header = work.setup.nvcc()?.header("cuda_runtime.h");
    let include = header.iter().flat_map(|it| it.parent()).flat_map(|dir| [Path::new("-I"), dir]);
    Ok(lookup::host_compiler(work)?.in_working_dir(true).args(first).args(flags).args(include))
}

/// Compiles the file with that `index` among the user's, and gives its object.
pub(super) fn compile(work: &Workdir<'_>, file: &Path, index: usize) -> Outcome<PathBuf> {
    let given = work.setup.flags.iter().filter(|flag| !is_input(flag));
    let mut flags: Vec<_> = match work.setup.builder {
        Some(Builder::HostCompiler) => {
            let is_for_linker =
                |flag: &&Flag| ["-l", "-L", "-Wl,"].iter().any(|it| flag[0].starts_with(it));
            given.filter(|flag| !is_for_linker(flag)).flatten().cloned().collect()
        }
        _ => given.flat_map(for_host_compiler).collect(),
    };
    // One list of flags serves both languages, but a standard belongs to one.
    let is_c = has_extension(file, &["c"]);
    flags.retain(|flag| !flag.starts_with("-std=") || flag.contains("++") != is_c);
    let language = if is_c { ["-x", "c"] } else { ["-x", "c++"] };
    let object = work.path(&format!("host-{index}.o"));
    let command = compiler(work, &language.map(Path::new), &flags)?;
    let command = command.args([Path::new("-c"), file, Path::new("-o"), &object]);
    work.run(&command, Code::CompileFailed, &format!("{} does not build", file.display()))?;
    Ok(object)
}

/// Whether the host compiler's flags ask for a program or a shared library.
pub(super) fn links(flags: &[Flag]) -> bool {
    !flags.iter().any(|flag| is_one_of(flag, &UNLINKED))
}

/// Links `objects` into `product`, with the static runtime unless the flags name a runtime.
pub(super) fn link(
    work: &Workdir<'_>,
    objects: &[PathBuf],
    product: &Path,
    message: &str,
) -> Outcome<()> {
    let flags = work.setup.flags.concat();
    let objects: Vec<_> = objects.iter().map(PathBuf::as_path).collect();
    let mut command = compiler(work, &objects, &flags)?.args([Path::new("-o"), product]);
    if let Some(dir) = work.setup.nvcc()?.library_dir() {
        command = command.args([Path::new("-L"), &dir]);
    }
    if !flags.iter().any(|flag| flag.contains("cudart")) {
        command = command.args(STATIC_RUNTIME);
    }
    work.run(&command, Code::CompileFailed, message).map(drop)
}

#[cfg(all(test, unix))]
mod tests {
    use super::{super::own_flags::with_their_values, *};

    fn flags(words: &str) -> Vec<Flag> {
        with_their_values(words.split_whitespace().map(String::from))
    }

    #[test]
    fn the_flags_are_nvcc_s_unless_the_host_compiler_can_do_it_all() {
        for (files, words, expected) in [
            ("a.cpp b.c", "-O2 -Wall -fPIC --sysroot=/ -lcuda", Builder::HostCompiler),
            ("a.cpp b.cu", "", Builder::Nvcc),
            ("a.cpp", "-x cu", Builder::Nvcc),
            ("a.cpp", "-arch=sm_80", Builder::Nvcc),
            ("a.cpp", "--extended-lambda", Builder::Nvcc),
        ] {
            let files: Vec<_> = files.split(' ').map(PathBuf::from).collect();
            assert!(builder(&files, &flags(words)) == expected, "{files:?} {words}");
        }
    }

    #[test]
    fn the_host_compiler_gets_those_of_nvcc_s_flags_that_nvcc_would_pass_on() {
        let given = flags(
            "-Ia,b --define-macro N=1 -std c++17 -O3 -G -arch sm_80 -Xcompiler -fPIC,-Wall -lm -dc",
        );
        let passed: Vec<_> = given.iter().flat_map(for_host_compiler).collect();
        assert_eq!(passed.join(" "), "-I a -I b -D N=1 -std=c++17 -O3 -fPIC -Wall");
    }
}
