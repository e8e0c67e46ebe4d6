//! Asks the compiler, the linker and the loader which of several files they really use.

use super::{
    consumers::libraries::LIBRARIES,
    setup::{Failure, Outcome, Setup, Workdir},
};
use crate::{
    Code, Error, Version,
    base::text,
    host::{env::Env, files, process::Command},
    toolkit::{
        nvcc::{Nvcc, runtime_version_in},
        python,
    },
};
use std::path::{Path, PathBuf};

/// The C++ compiler that nvcc links with.
pub(crate) fn host_compiler_path(setup: &Setup) -> crate::base::error::Result<PathBuf> {
    let nvcc = setup.nvcc()?;
    let name = &nvcc.facts.host_linker;
    Ok(nvcc.locate(&setup.system, name).unwrap_or_else(|| name.into()))
}

pub(crate) fn host_compiler(work: &Workdir<'_>) -> crate::base::error::Result<Command> {
    Ok(work.tool(host_compiler_path(work.setup)?))
}

/// The C compiler of the same installation as a C++ compiler.
pub(crate) fn c_compiler_beside(compiler: &Path) -> PathBuf {
    compiler.with_file_name(files::name(compiler).replace("clang++", "clang").replace("g++", "gcc"))
}

/// The library that the host compiler links with when it is given no `-L`.
pub(crate) fn linked(setup: &Setup, file: &str) -> Option<PathBuf> {
    let work = Workdir::new(setup, &[]).ok()?;
    let command = host_compiler(&work).ok()?.args([format!("-print-file-name={file}")]);
    let path = PathBuf::from(command.run(&setup.system, &work.scratch).ok()?.stdout.trim());
    path.is_absolute().then(|| files::real(path.parent().unwrap_or(&path)).join(file))
}

/// The runtime's header that the host compiler includes when it is given no `-I`, and its release.
pub(crate) fn included(setup: &Setup) -> Option<(PathBuf, Version)> {
    let work = Workdir::new(setup, &[("empty.cpp", "")]).ok()?;
    let command = host_compiler(&work).ok()?.args(["-E", "-v", "empty.cpp"]);
    let said = command.run(&setup.system, &work.scratch).ok()?.stderr;
    let dirs =
        said.split_once("#include <...>")?.1.lines().filter_map(|line| line.strip_prefix(' '));
    let header =
        dirs.map(|dir| Path::new(dir).join("cuda_runtime_api.h")).find(|it| it.is_file())?;
    let release = runtime_version_in(&header)?;
    Some((header, release))
}

/// The libraries in the loader's own cache, in its order of preference.
pub(crate) fn cached_libraries(setup: &Setup) -> Vec<PathBuf> {
    let list = || {
        let work = Workdir::new(setup, &[]).ok()?;
        let ldconfig = work.tool(setup.system.env.system_path("/sbin/ldconfig"));
        Some(ldconfig.args(["-p"]).run(&setup.system, &work.scratch).ok()?.stdout)
    };
    let list = list().unwrap_or_default();
    let native = list.lines().filter(|line| line.contains("64"));
    native.filter_map(|line| Some(line.split_once(" => ")?.1.into())).collect()
}

/// The library that the loader takes for a program with no run path of its own.
pub(crate) fn loaded(env: &Env, cached: &[PathBuf], name: &str) -> Option<PathBuf> {
    let on_path = env.paths("LD_LIBRARY_PATH").into_iter().map(|dir| dir.join(name));
    let in_cache = cached.iter().filter(|path| path.ends_with(name)).cloned();
    on_path.chain(in_cache).find(|path| path.exists())
}

/// The libstdc++ that the active Python brings, as conda's does, if it is older than the one that
/// the host compiler links with. Python's run path makes it win for every module that it loads.
pub(crate) fn older_cxx_library_of_python(setup: &Setup) -> Option<PathBuf> {
    let env = &setup.system.env;
    let python = files::real(&python::interpreter(&setup.system)?);
    let theirs = python.ancestors().nth(2)?.join("lib/libstdc++.so.6");
    let is_preloaded = env.preloads().iter().any(|it| files::name(it).starts_with("libstdc++"));
    if is_preloaded || !theirs.is_file() {
        return None;
    }
    (version_in_name(&theirs) < version_in_name(&linked(setup, "libstdc++.so")?)).then_some(theirs)
}

/// The one of `variables` that has the file's directory.
pub(crate) fn variable_behind<'a>(
    env: &Env,
    variables: &[&'a str],
    file: &Path,
) -> Option<&'a str> {
    let dir = files::real(file.parent()?);
    variables.iter().copied().find(|name| env.paths(name).iter().any(|it| files::real(it) == dir))
}

/// The numbers after `.so` in the name of the file that `library` leads to.
pub(crate) fn version_in_name(library: &Path) -> Vec<u32> {
    let name = files::name(&files::real(library));
    let numbers = name.split_once(".so.").map_or("", |(_, numbers)| numbers);
    numbers.split('.').map_while(|number| number.parse().ok()).collect()
}

/// The error for a runtime library, shared or static, of another major version than `nvcc`. The
/// layout of its structures differs, so a program links and then reads wrong numbers.
pub(crate) fn foreign_runtime(nvcc: &Nvcc, library: &Path) -> Option<Error> {
    let mut versions = vec![version_in_name(library)];
    if library.extension().is_some_and(|extension| extension == "a") {
        let beside = files::list(library.parent()?, "libcudart.so.");
        versions = beside.iter().map(|shared| version_in_name(shared)).collect();
    }
    let majors: Vec<_> = versions.iter().filter_map(|numbers| numbers.first()).collect();
    let release = nvcc.facts.version.release();
    if majors.contains(&&release.major) {
        return None;
    }
    let (path, major) = (library.display(), majors.first()?);
    let message = format!("{path} is the runtime of CUDA {major}, but nvcc is {release}");
    Some(Error::new(Code::WrongFile, message).with_fix("link with -L and the toolkit's own lib"))
}

/// Resolves a program's libraries and symbols without running it. Where `needs_driver` is false,
/// as in an image build, the driver's libraries may be absent.
pub(crate) fn check_loading(work: &Workdir<'_>, program: &Path, needs_driver: bool) -> Outcome<()> {
    let system = &work.setup.system;
    let ldd = work.tool(system.env.which("ldd").unwrap_or_else(|| "/usr/bin/ldd".into()));
    let output = ldd.args(["-r"]).args([program]).run(system, &work.scratch)?;
    let listing = format!("{}\n{}", output.stdout, output.stderr);
    let is_of_driver = |line: &str| line.contains("libcuda.so") || line.contains("libnvidia-");
    let lacks_driver = listing.lines().any(|line| is_of_driver(line) && !line.contains("(0x"));
    // A shared library may leave symbols to the program that loads it, but hardly CUDA's.
    let own = format!("({})", program.display());
    let is_fault = |line: &&str| {
        let is_unresolved = line.split_once("undefined symbol: ").is_some_and(|(_, symbol)| {
            !lacks_driver && (!line.ends_with(&own) || LIBRARIES.iter().any(|it| it.owns(symbol)))
        });
        let is_absent = line.contains("not found") || line.contains("error while loading");
        is_unresolved || (is_absent && (needs_driver || !is_of_driver(line)))
    };
    let faults = text::join(listing.lines().filter(is_fault).map(str::trim), "\n");
    if !faults.is_empty() {
        let error = Error::new(Code::ConsumerFailed, "the program links but does not load");
        let evidence = format!("$ {}\n{}", output.command, text::excerpt(&faults));
        return Err(Failure {
            said: format!("{faults}\n{listing}"),
            ..error.with_evidence(evidence).into()
        });
    }
    let runtime = listing.lines().find(|line| line.trim_start().starts_with("libcudart.so"));
    let runtime = runtime.and_then(|line| line.split_once(" => ")?.1.rsplit_once(" (0x"));
    match runtime.and_then(|(path, _)| foreign_runtime(work.setup.nvcc().ok()?, Path::new(path))) {
        Some(foreign) => Err(Failure { said: listing, ..foreign.into() }),
        None => Ok(()),
    }
}
