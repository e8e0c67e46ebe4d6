//! The checks that go beyond one bare kernel: `headers`, `host-program` and `search-paths`.

use super::{
    Checks,
    consumers::libraries,
    diagnoser::Diagnoser,
    lookup,
    report::Check,
    setup::{Failure, Outcome, Setup, Workdir, labelled},
};
use crate::{
    Code, Error, Target, Version,
    host::{files, parallel, platform, process::Command},
    toolkit::variables,
};
use std::{env::consts::EXE_SUFFIX, path::Path};

const HEADERS: &str = include_str!("../../../probes/doctor/headers.cu");
const CXX_LIBRARY: &str = include_str!("../../../probes/doctor/cxx_library.cu");
const HOST_PROGRAM: &str = include_str!("../../../probes/doctor/host_program.cpp");

/// Compiles one file for one target. A build that needs a later C++ than the host compiler's
/// default asks for it, so that is tried too, unless a variable sets the dialect for every build.
fn compile(setup: &Setup, target: Target, source: &str, mode: &str, message: &str) -> Outcome<()> {
    let work = Workdir::new(setup, &[("real.cu", source)])?;
    // PTX alone saves assembling.
    let ptx = Target { arch: setup.nvcc()?.resolve(target.arch)?, ptx: true };
    let command = work.nvcc()?.args([ptx.gencode(), mode.into()]);
    let command = command.args([work.path("real.cu"), "-o".into(), work.path("product")]);
    let Err(failure) = work.run(&command, Code::CompileFailed, message) else { return Ok(()) };
    let names_dialect = variables::added_flags(&setup.system.env).any(|it| it.contains("-std"));
    if names_dialect || !failure.said.contains("C++") {
        return Err(failure);
    }
    work.run(&command.args(["-std=c++17"]), Code::CompileFailed, message).map(drop)
}

fn headers(setup: &Setup, target: Target) -> Outcome {
    let (of_cuda, of_host) = parallel::both(
        || compile(setup, target, HEADERS, "-fatbin", "the toolkit's usual headers do not compile"),
        || {
            compile(
                setup,
                target,
                CXX_LIBRARY,
                "-c",
                "nvcc does not compile the host's C++ library",
            )
        },
    );
    of_cuda.and(of_host)?;
    Ok("half types, cooperative groups, CCCL and the C++ library compile".into())
}

/// Whether a program is for another processor than this one, as a cross compiler's are.
fn is_foreign(program: &Path) -> bool {
    let machine = |path: &Path| Some(files::read_up_to(path, 20).ok()?.get(18..)?.to_vec());
    let own = std::env::current_exe().ok().and_then(|own| machine(&own));
    cfg!(target_os = "linux") && own.is_some() && machine(program) != own
}

fn host_program(setup: &Setup) -> Outcome {
    let work = Workdir::new(setup, &[("host.cpp", HOST_PROGRAM)])?;
    let (nvcc, program) = (setup.nvcc()?, work.path(&format!("host{EXE_SUFFIX}")));
    let mut build = work.nvcc()?.args([&work.path("host.cpp"), Path::new("-o"), &program]);
    if cfg!(target_os = "linux") {
        build = build.args(["-Xlinker", "--trace"]);
    }
    let trace = work.run(&build, Code::CompileFailed, "a C++ program does not build")?.stdout;
    let is_runtime = |path: &&Path| path.ends_with(platform::STATIC_RUNTIME);
    let runtime = trace.split(['\n', '(', ')']).map(Path::new).find(is_runtime);
    if let Some(foreign) = runtime.and_then(|path| lookup::foreign_runtime(nvcc, path)) {
        return Err(Failure { said: trace, ..foreign.into() });
    }
    if !work.allows_programs || is_foreign(&program) {
        return Ok("a C++ program links; it cannot be run here".into());
    }

    let command = Command::new(program, setup.system.run_deadline);
    let printed = work.run(&command, Code::ProbeFailed, "a C++ program does not start")?.stdout;
    let included =
        labelled(&printed, "runtime").and_then(|it| Version::from_encoded(it.parse().ok()?));
    if let (Some(included), Some(own)) = (included, nvcc.runtime_version())
        && included.major != own.major
    {
        let message =
            format!("nvcc includes the headers of CUDA {included}, and its own are {own}");
        return Err(Error::new(Code::WrongFile, message).into());
    }
    Ok("a C++ program builds and runs".into())
}

/// Builds that link with the host compiler rely on `LIBRARY_PATH` to find the runtime.
fn search_paths(diagnoser: &Diagnoser<'_>) -> Check {
    let Diagnoser { setup, .. } = diagnoser;
    let on_path =
        |library: &_| lookup::variable_behind(&setup.system.env, &["LIBRARY_PATH"], library);
    if !setup.system.env.paths("LIBRARY_PATH").is_empty()
        && let Some(library) = lookup::linked(setup, "libcudart.so")
        && on_path(&library).is_some()
        && let Some(foreign) =
            setup.nvcc().ok().and_then(|it| lookup::foreign_runtime(it, &library))
    {
        let failure = Failure { said: library.display().to_string(), ..Failure::mild(foreign) };
        return diagnoser.judge(
            "search-paths",
            Err(failure),
            &libraries::runtime_through_host_compiler,
        );
    }
    Check::pass("search-paths", "no variable leads -lcudart to another CUDA")
}

/// What the steps gave under the user's setup. They run beside the test kernel's build.
pub(super) struct Attempts {
    target: Target,
    headers: Outcome,
    host_program: Outcome,
}

impl Attempts {
    pub(super) fn make(setup: &Setup, target: Target) -> Self {
        let (headers, host_program) =
            parallel::both(|| headers(setup, target), || host_program(setup));
        Self { target, headers, host_program }
    }

    /// Makes the checks, and seeks a fix for each that failed.
    pub(super) fn judge(self, diagnoser: &Diagnoser<'_>, checks: &mut Checks) {
        let target = self.target;
        if checks.add(diagnoser.judge("headers", self.headers, &|setup| headers(setup, target))) {
            checks.add(diagnoser.judge("host-program", self.host_program, &host_program));
        }
        checks.add(search_paths(diagnoser));
    }
}
