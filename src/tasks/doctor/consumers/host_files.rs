//! Builds the user's C and C++ files with the host compiler, as a Makefile or CMake would.
//!
//! nvcc would hide what these meet: it adds include directories, such as CCCL's, and the runtime.

use super::{
    outputs::redirected,
    own_flags::{Flag, is_input, is_one_of},
    source::run_nvcc,
};
use crate::{
    Code, Error,
    host::process::Command,
    tasks::doctor::{
        lookup::{self, c_compiler_beside},
        setup::{Builder, Outcome, Setup, Workdir},
    },
    toolkit::flags::{COMPILER_OPTIONS, TARGET_OPTIONS},
};
use std::path::{Path, PathBuf};

/// Options that show a command line to be nvcc's, besides those for targets and compilers.
const ONLY_NVCC_TAKES: &str = "-Xcompiler -Xptxas -Xfatbin -Xnvlink -Xcudafe -Xarchive \
    -cuda -cubin -fatbin -ptx -optix-ir -ltoir -dc -dw -dlink -link -lib -rdc -dlto -lto -nodlink \
    -cudart -cudadevrt -G -lineinfo -dopt -Ofc -use_fast_math -ftz -prec-div -prec-sqrt -fmad \
    -maxrregcount -extra-device-vectorization -default-stream -restrict -res-usage -src-in-ptx \
    -expt-relaxed-constexpr -extended-lambda -expt-extended-lambda -static-global-template-stub \
    -device-entity-has-hidden-visibility -allow-unsupported-compiler -compress-mode -no-compress \
    -diag-suppress -diag-error -diag-warn -Wno-deprecated-gpu-targets -t -split-compile -keep";
/// With these, only nvcc can tell which flags the host compiler gets.
const OPAQUE: &str = "-optf --options-file -forward-unknown-opts --forward-unknown-opts \
    -forward-unknown-to-host-compiler --forward-unknown-to-host-compiler";
/// The few of gcc's options that start with two dashes, as all of nvcc's long ones do.
const LONG_OPTIONS_OF_GCC: [&str; 4] = ["--std", "--sysroot", "--coverage", "--param"];
const UNLINKED: [&str; 5] = ["-c", "-S", "-E", "-M", "-fsyntax-only"];
const STATIC_RUNTIME: [&str; 5] = ["-lcudart_static", "-lstdc++", "-ldl", "-lrt", "-lpthread"];

fn is_listed(flag: &Flag, options: &str) -> bool {
    is_one_of(flag, &Vec::from_iter(options.split(' ')))
}

fn has_extension(file: &Path, extensions: &[&str]) -> bool {
    file.extension().is_some_and(|own| extensions.iter().any(|it| own == *it))
}

/// Whether the host compiler gets `file`. On Windows, nvcc knows how to call that compiler.
pub(super) fn is_for_host(file: &Path, flags: &[Flag]) -> bool {
    let names_cuda = |flag: &Flag| {
        is_one_of(flag, &["-x", "--x"]) && flag.concat().ends_with("cu") || flag[0] == "-xcu"
    };
    has_extension(file, &["c", "cc", "cpp", "cxx", "c++", "C"])
        && !flags.iter().any(|flag| names_cuda(flag) || is_listed(flag, OPAQUE))
        && !cfg!(windows)
}

/// Whose flags the user has given.
pub(super) fn builder(files: &[PathBuf], flags: &[Flag]) -> Builder {
    let is_for_nvcc = |flag: &Flag| {
        is_listed(flag, ONLY_NVCC_TAKES)
            || is_one_of(flag, &[TARGET_OPTIONS, COMPILER_OPTIONS].concat())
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

/// The host compiler's form of a flag that the doctor suggests for nvcc, if it has one.
pub(crate) fn for_host_compiler(flag: &Flag) -> Vec<String> {
    let text = flag.join("=");
    let is_common = ["-std=", "-D", "-U", "-I"].iter().any(|start| text.starts_with(start));
    let word = text.strip_prefix("-Xcompiler=").or(is_common.then_some(&text));
    Vec::from_iter(word.map(String::from))
}

/// What nvcc would give the host compiler for `flags`, less its own directories and macros.
/// Only its plan tells: it has rules for quotes and commas, and turns flags into others.
fn passed_on(
    work: &Workdir<'_>,
    flags: &[String],
    is_c: bool,
    message: &str,
) -> Outcome<Vec<String>> {
    let file = if is_c { "planned.c" } else { "planned.cpp" };
    let command = work.plain_nvcc()?.args(["--dryrun", "-c", file]).args(flags);
    let plan = run_nvcc(work, &command, message)?.stderr;
    let steps = || plan.lines().filter_map(|line| line.strip_prefix("#$ "));
    let step = steps().find_map(|line| line.split_once(&format!(" \"{file}\"")));
    let mut line = step.unwrap_or_default().0.to_owned();
    for variable in ["INCLUDES=", "SYSTEM_INCLUDES="] {
        if let Some(dirs) = steps().find_map(|line| line.strip_prefix(variable)) {
            line = line.replacen(dirs.trim(), "", 1);
        }
    }
    let words = shlex::split(&line).filter(|words| !words.is_empty()).ok_or_else(|| {
        Error::new(Code::CompileFailed, format!("{message}: nvcc plans no valid command for it"))
    })?;
    let is_added =
        |word: &str| word == "-E" || word.starts_with("-D__NV") || word.starts_with("-D__CUDA");
    Ok(words.into_iter().skip(1).filter(|word| !is_added(word)).collect())
}

/// The C++ compiler that the flags name with `-ccbin`, or else nvcc's own.
fn cxx_compiler(setup: &Setup) -> Outcome<PathBuf> {
    let Some(flag) = setup.flags.iter().rfind(|flag| is_one_of(flag, COMPILER_OPTIONS)) else {
        return Ok(lookup::host_compiler_path(setup)?);
    };
    let text = flag.join("=");
    let named = Path::new(text.split_once('=').unwrap_or_default().1);
    let named = if named.is_dir() { named.join("g++") } else { named.to_owned() };
    Ok(setup.system.env.which(&named).unwrap_or(named))
}

/// A call of `compiler` in the user's directory. The toolkit's headers come after `flags`.
fn call(
    work: &Workdir<'_>,
    compiler: &Path,
    first: &[&Path],
    flags: &[String],
) -> Outcome<Command> {
    let header = work.setup.nvcc()?.header("cuda_runtime.h");
    let include = header.iter().flat_map(|it| it.parent()).flat_map(|dir| [Path::new("-I"), dir]);
    Ok(work.tool(compiler).in_working_dir(true).args(first).args(flags).args(include))
}

/// Compiles the file with that `index` among the user's, and gives its object.
pub(super) fn compile(work: &Workdir<'_>, file: &Path, index: usize) -> Outcome<PathBuf> {
    let message = &format!("{} does not build", file.display());
    let is_c = has_extension(file, &["c"]);
    let mut given = work.setup.flags.clone();
    given.retain(|flag| !is_input(flag));
    let mut flags = if work.setup.builder == Some(Builder::HostCompiler) {
        given.retain(|flag| !["-l", "-L", "-Wl,"].iter().any(|it| flag[0].starts_with(it)));
        redirected(work, &given)?
    } else {
        passed_on(work, &redirected(work, &given)?, is_c, message)?
    };
    // One list of flags serves both languages, but a standard belongs to one.
    flags.retain(|flag| !flag.starts_with("-std=") || flag.contains("++") != is_c);
    let language = if is_c { ["-x", "c"] } else { ["-x", "c++"] };
    let object = work.path(&format!("host-{index}.o"));
    let command = call(work, &cxx_compiler(work.setup)?, &language.map(Path::new), &flags)?;
    let command = command.args([Path::new("-c"), file, Path::new("-o"), &object]);
    work.run(&command, Code::CompileFailed, message)?;
    Ok(object)
}

/// Whether the host compiler's flags ask for a program or a shared library.
pub(super) fn links(flags: &[Flag]) -> bool {
    !flags.iter().any(|flag| is_one_of(flag, &UNLINKED))
}

/// Links the `objects` of `files`, with the static runtime unless the flags name a runtime.
pub(super) fn link(
    work: &Workdir<'_>,
    files: &[PathBuf],
    objects: &[PathBuf],
    product: &Path,
    message: &str,
) -> Outcome<()> {
    let flags = redirected(work, &work.setup.flags)?;
    let objects: Vec<_> = objects.iter().map(PathBuf::as_path).collect();
    let mut linker = cxx_compiler(work.setup)?;
    // The C++ compiler would add -lm, which a C program has to ask for.
    if files.iter().all(|file| has_extension(file, &["c"])) {
        linker = Some(c_compiler_beside(&linker)).filter(|it| it.is_file()).unwrap_or(linker);
    }
    let mut command = call(work, &linker, &objects, &flags)?.args([Path::new("-o"), product]);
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
            ("a.cpp", "-expt-relaxed-constexpr", Builder::Nvcc),
            ("a.cpp", "-optf flags.rsp", Builder::Nvcc),
        ] {
            let files: Vec<_> = files.split(' ').map(PathBuf::from).collect();
            assert!(builder(&files, &flags(words)) == expected, "{files:?} {words}");
        }
    }

    #[test]
    fn the_host_compiler_is_offered_only_the_flags_that_it_takes() {
        let given = flags("-DN=1 -std=c++17 -arch=sm_80 -Xcompiler=-fPIC -rdc=true");
        let passed: Vec<_> = given.iter().flat_map(for_host_compiler).collect();
        assert_eq!(passed.join(" "), "-DN=1 -std=c++17 -fPIC");
    }
}
