//! Finds out why nvcc failed by experiment. Compilers' wording changes with version and locale,
//! so their output is searched only for identifiers and file names.

use super::{
    flags, host,
    nvcc::{Caller, Nvcc, STAGES},
};
use crate::{
    Arch, Code, Error, Version,
    base::{error::Result, text::join},
    host::{
        files,
        process::{Command, Output},
        scratch::{self, Purpose, Scratch},
        system::System,
    },
    model::arch::table,
};

pub(crate) const REINSTALL: &str = "reinstall the toolkit, or run `cuprobe toolkits install`";

/// Explains an `nvcc --dryrun` that failed or made no sense.
pub(super) fn failed_inspection(
    system: &System,
    caller: &Caller,
    scratch: &Scratch,
    plan: &Output,
) -> Result<Error> {
    let nvcc = caller.candidate.path.display().to_string();
    let broken = plan.failure(Code::ToolkitBroken, &nvcc).with_fix(REINSTALL);
    if plan.was_stopped() {
        return Ok(plan
            .failure(Code::ToolkitBroken, &nvcc)
            .with_fix("raise --timeout, or name another nvcc"));
    }
    if plan.succeeded() {
        return Ok(Error::new(Code::NvccNotFound, format!("{nvcc} does not answer as nvcc does"))
            .with_fix(format!("point {} at a CUDA toolkit's nvcc", caller.candidate.found_via)));
    }
    let clear = |command: Command| flags::VARIABLES.iter().fold(command, |c, name| c.var(name, ""));
    let succeeds = |args: &[&str]| clear(caller.command(system)).args(args).run(system, scratch);
    if !succeeds(&["--version"])?.succeeded() {
        return Ok(broken);
    }
    if let Some(fault) = host::fault(system, scratch, &host::expected(system, caller))? {
        return Ok(fault);
    }
    let injected = injected_flags(system);
    if !injected.is_empty() && succeeds(&["--dryrun", "probe.cu"])?.succeeded() {
        let message = format!("nvcc refuses the flags in {}", injected.join(" or "));
        return Ok(Error::new(Code::FlagsOverride, message)
            .with_evidence(plan.evidence())
            .with_fix(format!("unset {}", injected.join(" "))));
    }
    Ok(broken)
}

fn injected_flags(system: &System) -> Vec<&'static str> {
    flags::VARIABLES.into_iter().filter(|name| system.env.get(name).is_some()).collect()
}

/// Explains a failed build. `uses_cuda` says whether it involved the toolkit's headers at all.
pub(crate) fn failed_build(
    system: &System,
    nvcc: &Nvcc,
    scratch: &Scratch,
    build: &Output,
    uses_cuda: bool,
) -> Result<Error> {
    let unexplained = build.failure(Code::CompileFailed, "nvcc");
    if build.was_stopped() {
        return Ok(unexplained.with_fix("raise --timeout, or name another nvcc or host compiler"));
    }
    if let Err(cause) = scratch::check_base(scratch.path(), Purpose::Compile) {
        return Ok(scratch.unusable(&cause));
    }
    if let Some(fault) = host::fault_of(system, scratch, nvcc)? {
        return Ok(fault);
    }
    let mut fault = hazardous_root(nvcc);
    if uses_cuda && fault.is_none() {
        fault = missing_part(system, nvcc);
        if fault.is_none() {
            fault = host::refusal(system, scratch, nvcc)?;
        }
        fault = fault.or_else(|| glibc_conflict(nvcc, build));
        if fault.is_none() {
            fault = mixed_parts(system, nvcc, scratch, build)?;
        }
    }
    Ok(fault.map_or(unexplained, |fault| fault.with_evidence(build.evidence())))
}

pub(crate) fn hazardous_root(nvcc: &Nvcc) -> Option<Error> {
    let hazard = scratch::shell_hazard(&nvcc.facts.bin)?;
    let message = format!(
        "nvcc cannot work from {}: its shell misreads the {hazard:?}",
        nvcc.root().display()
    );
    Some(Error::new(Code::ToolkitLayout, message).with_fix("move the toolkit to a plainer path"))
}

fn missing_part(system: &System, nvcc: &Nvcc) -> Option<Error> {
    let headers = ["cuda_runtime.h", "crt/host_config.h"];
    let header = headers.into_iter().find(|name| nvcc.header(name).is_none());
    let stage = || STAGES.iter().copied().find(|name| nvcc.locate(system, name).is_none());
    let library = || nvcc.library_dir().is_none().then_some(crate::host::platform::STATIC_RUNTIME);
    let part = header.or_else(stage).or_else(library)?;
    let message =
        format!("the toolkit in {} has no {part} where nvcc looks", nvcc.root().display());
    Some(Error::new(Code::ToolkitLayout, message).with_fix(REINSTALL))
}

/// glibc 2.41 declares functions that older toolkits declare too, with another exception rule.
fn glibc_conflict(nvcc: &Nvcc, build: &Output) -> Option<Error> {
    let said = format!("{}{}", build.stdout, build.stderr);
    let function = ["cospi", "sinpi", "rsqrt"].into_iter().find(|name| said.contains(name))?;
    said.contains("math_functions.h").then(|| {
        let message = format!(
            "CUDA {} and this system's C library both declare {function}, in different ways",
            nvcc.facts.version.release()
        );
        Error::new(Code::GlibcConflict, message)
            .with_fix("use a newer toolkit: `cuprobe toolkits install`")
    })
}

/// The parts whose release can be read without compiling.
pub(crate) fn declared_parts(nvcc: &Nvcc) -> Vec<(&'static str, Version)> {
    let root = nvcc.root();
    let site = root.ancestors().nth(2).unwrap_or(&root);
    let wheel = |(part, prefix): (&'static str, &str)| match &files::list(site, prefix)[..] {
        [only] => {
            let name = files::name(only);
            Some((part, name.strip_prefix(prefix)?.strip_suffix(".dist-info")?.parse().ok()?))
        }
        _ => None,
    };
    let wheels = [("nvvm", "nvidia_nvvm-"), ("crt", "nvidia_cuda_crt-")];
    let runtime = nvcc.runtime_version().map(|version| ("the runtime", version));
    wheels.into_iter().filter_map(wheel).chain(runtime).collect()
}

/// The error for `parts` that are not of nvcc's own release, if there are any.
pub(crate) fn mixed(nvcc: &Nvcc, parts: &[(&str, Version)]) -> Option<Error> {
    let release = nvcc.facts.version.release();
    let odd = parts.iter().filter(|(_, version)| version.release() != release);
    let odd = join(odd.map(|(part, version)| format!("{part} is {}", version.release())), ", ");
    let message = format!("nvcc is {release}, but {odd}");
    (!odd.is_empty()).then(|| Error::new(Code::ToolkitMixed, message).with_fix(REINSTALL))
}

fn mixed_parts(
    system: &System,
    nvcc: &Nvcc,
    scratch: &Scratch,
    build: &Output,
) -> Result<Option<Error>> {
    let mut parts = declared_parts(nvcc);
    if let Some(ptxas) = nvcc.locate(system, "ptxas") {
        let banner =
            Command::new(ptxas, system.run_deadline).args(["--version"]).run(system, scratch)?;
        parts.extend(Version::from_banner(&banner.stdout).map(|version| ("ptxas", version)));
    }
    if mixed(nvcc, &parts).is_none() {
        // nvvm has no version flag, but signs the PTX that it writes.
        scratch.write("nvvm.cu", "__global__ void kernel() {}\n")?;
        nvcc.command(system).args(["-ptx", "nvvm.cu"]).run(system, scratch)?;
        let ptx = files::head(&scratch.path().join("nvvm.ptx"), 1024).unwrap_or_default();
        parts.extend(Version::from_banner(&ptx).map(|version| ("nvvm", version)));
    }
    let foreign_crt = build.stderr.contains("__cudaLaunch").then(|| {
        let message = "the toolkit's crt headers do not fit the code that its nvcc generates";
        Error::new(Code::ToolkitMixed, message).with_fix(REINSTALL)
    });
    Ok(mixed(nvcc, &parts).or(foreign_crt))
}

pub(super) fn unsupported_arch(nvcc: &Nvcc, arch: Arch) -> Error {
    let fix = match table::toolkit_span(arch) {
        Some((first, Some(last))) => format!("use a toolkit from CUDA {first} to {last}"),
        Some((first, None)) => format!("use CUDA {first} or later"),
        None => "check the target: no toolkit that cuprobe knows has it".to_owned(),
    };
    let message = format!("CUDA {} cannot build for {arch}", nvcc.facts.version.release());
    Error::new(Code::ArchUnsupported, message)
        .with_evidence(format!("its targets are {}", join(&nvcc.facts.targets, " ")))
        .with_fix(fix)
}
