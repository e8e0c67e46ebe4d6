//! The checks that come before any build: the temporary directory, the toolkit, the host compiler.
//!
//! cuprobe works around some faults that the user's own builds would meet. Those fail too,
//! but the later checks go on.

use super::{Checks, diagnoser::change::Change, report::Check, setup::Setup};
use crate::{
    Code, Error, Warning,
    base::{error::Result, shell},
    compile::diagnose,
    host::{
        parallel, platform,
        process::Command,
        scratch::{self, Purpose, Scratch},
        system::System,
    },
    toolkit::{
        Choice, host,
        nvcc::{Caller, Nvcc},
        search::{self, Candidate},
    },
};
use std::{io, path::Path};

/// Whether plain nvcc, and a program that it built, could work in `dir`.
fn try_temp_dir(system: &System, dir: &Path) -> io::Result<()> {
    scratch::check_base(dir, Purpose::Compile)?;
    scratch::check_base(dir, Purpose::Run)?;
    Scratch::under(system, dir).map(drop)
}

pub(super) fn temp_dir(system: &System, compile_only: bool) -> Check {
    let mut dirs =
        platform::temp_dirs(&system.env).into_iter().chain(platform::home_dir(&system.env));
    let first = dirs.next().unwrap_or_default();
    let Err(cause) = try_temp_dir(system, &first) else {
        return Check::pass("temp-dir", first.display().to_string());
    };
    let error = Error::new(Code::TempDirUnusable, format!("{}: {cause}", first.display()))
        .with_fix(format!(
            "set {} to a writable directory with a plain name, from which programs may run",
            platform::TEMP_VARIABLE
        ));
    let mut check = Check::fail("temp-dir", &error);
    if let Some(dir) = dirs.find(|dir| try_temp_dir(system, dir).is_ok()) {
        let fix = shell::set(platform::TEMP_VARIABLE, &dir);
        check = check
            .proven(fix, format!("{} is writable, has room and allows programs", dir.display()));
    }
    let has_dir_for = |purpose| Scratch::new(system, purpose).is_ok();
    let gets_by = has_dir_for(Purpose::Compile) && (compile_only || has_dir_for(Purpose::Run));
    // nvcc runs no program from there, so a plain build needs only to write.
    let serves_nvcc = scratch::check_base(&first, Purpose::Compile).is_ok()
        && Scratch::under(system, &first).is_ok();
    match (gets_by, serves_nvcc) {
        (true, true) => check.softened(),
        (true, false) => check.worked_around(),
        (false, _) => check,
    }
}

/// Whether the nvcc of `candidate`, called as the user would, compiles a kernel.
fn compiles_as_called(system: &System, candidate: &Candidate, nvcc: &Nvcc) -> bool {
    let attempt = || -> Result<bool> {
        let scratch = Scratch::new(system, Purpose::Compile)?;
        let (source, object) = (scratch.path().join("plain.cu"), scratch.path().join("plain.o"));
        scratch.write("plain.cu", "__global__ void kernel() {}\n")?;
        let mut command = Command::tool(&candidate.path, system, &scratch).args(&candidate.leading);
        if let Some(compiler) = &nvcc.caller.ccbin {
            command = command.args(["-ccbin".as_ref(), compiler.as_os_str()]);
        }
        let command = command.args(["-c".as_ref(), source.as_path(), "-o".as_ref(), &object]);
        Ok(command.run_tool(system, &scratch)?.succeeded() && object.is_file())
    };
    attempt().unwrap_or(false)
}

/// nvcc looks for its toolkit beside the name by which it was called.
fn linked(system: &System, nvcc: &Nvcc) -> Option<Check> {
    let mut called =
        [nvcc.caller.candidate.clone()].into_iter().chain(search::on_path(&system.env).next());
    let lost = |candidate: &Candidate| {
        candidate.program != candidate.path
            && !candidate.path.with_file_name("nvcc.profile").exists()
    };
    // conda's link under targets/ is for finding the toolkit; its builds call the one in bin/.
    let is_conda_s = |candidate: &Candidate| {
        candidate.path.ancestors().nth(3).is_some_and(|dir| dir.ends_with("targets"))
    };
    let link = called.find(|candidate| lost(candidate) && !is_conda_s(candidate))?;
    let message = format!(
        "{} is a link to nvcc, through which nvcc cannot find its headers",
        link.path.display()
    );
    let fix = search::switch_to(&system.env, &link.program);
    let mut check = Check::warn("toolkit", Warning::new(Code::ToolkitLayout, message, &fix));
    // The variables may lead it to its parts all the same.
    if !compiles_as_called(system, &link, nvcc) {
        check = check.worked_around();
    }
    if !link.is_same_as(&nvcc.caller.candidate) {
        return Some(check);
    }
    Some(check.proven(fix, format!("the checks below call {}", link.program.display())))
}

fn agreement(system: &System, tools: &Choice, nvcc: &Nvcc) -> Check {
    let ours = &nvcc.caller.candidate;
    // Whoever passes --nvcc asks about that toolkit alone. A link is the check `toolkit`'s to report.
    if tools.nvcc.is_none()
        && let Some(first) = search::on_path(&system.env).next()
        && !first.is_same_as(ours)
        && !nvcc.has_file(&first.real)
        && first.program == first.path
        && !compiles_as_called(system, &first, nvcc)
    {
        let message = format!("the nvcc on PATH, {}, compiles nothing", first.path.display());
        let fix = search::switch_to(&system.env, &search::nvcc_in(&nvcc.bin()));
        let warning = Warning::new(Code::ToolkitConflict, message, fix);
        return Check::warn("toolkit-agreement", warning).worked_around();
    }
    let named = search::by_root_variables(&system.env).chain(search::on_path(&system.env).next());
    let others = named.filter(|other| !other.is_same_as(ours) && tools.nvcc.is_none());
    let mut inspected = others.map(|other| (other.clone(), tools.inspect(system, other).ok()));
    if let Some((other, found)) =
        inspected.find(|(_, found)| found.as_ref().is_none_or(|f| f.root() != nvcc.root()))
    {
        let version = found
            .map_or_else(|| "a broken nvcc".to_owned(), |found| found.facts.version.to_string());
        let message = format!(
            "{} leads to {} in {}, but {} to {version} at {}",
            ours.found_via,
            nvcc.facts.version,
            nvcc.root().display(),
            other.found_via,
            other.path.display()
        );
        let fix = search::switch_to(&system.env, &search::nvcc_in(&nvcc.bin()));
        return Check::warn("toolkit-agreement", Warning::new(Code::ToolkitConflict, message, fix));
    }
    let empty = search::empty_roots(&system.env);
    match empty.first() {
        Some(first) => {
            let fix = crate::base::text::join(
                empty.iter().filter_map(|warning| warning.fix.as_ref()),
                "; ",
            );
            Check::warn("toolkit-agreement", Warning { fix: Some(fix), ..first.clone() })
        }
        None => Check::pass("toolkit-agreement", "PATH and the variables name no other toolkit"),
    }
}

/// Says which compiler `nvcc` uses, once that has compiled C++ and passed the toolkit's check.
fn try_host_compiler(system: &System, nvcc: &Nvcc) -> Result<String> {
    let scratch = Scratch::new(system, Purpose::Compile)?;
    let (fault, refusal) = parallel::both(
        || host::fault_of(system, &scratch, nvcc),
        || diagnose::refusal_of_host_compiler(system, &scratch, nvcc),
    );
    if let Some(fault) = fault?.or(refusal?) {
        return Err(fault);
    }
    let program = nvcc.locate(system, &nvcc.facts.host_compiler).unwrap_or_default();
    let version = host::describe(system, &scratch, program.as_os_str())?;
    Ok(format!("{} at {}", version.as_deref().unwrap_or("a compiler"), program.display()))
}

fn host_compiler(setup: &Setup, nvcc: &Nvcc) -> Result<Check> {
    let Setup { system, tools, .. } = setup;
    let found = try_host_compiler(system, nvcc)?;
    // cuprobe passes on the compiler that a variable names; nvcc by itself may not read it.
    if tools.ccbin.is_none()
        && let Some(ccbin) = &nvcc.caller.ccbin
        && let plain = (Caller { ccbin: None, ..nvcc.caller.clone() })
        && let Err(fault) =
            plain.inspect(system).and_then(|plain| try_host_compiler(system, &plain))
    {
        // On Windows, cuprobe finds Visual Studio with no variable.
        if host::CCBIN_VARIABLES.iter().all(|name| system.env.get(name).is_none()) {
            let message = format!("nvcc by itself does not find {found}");
            let fix = shell::export(&[shell::prepending("PATH", ccbin.parent().unwrap_or(ccbin))]);
            let check = Check::warn("host-compiler", Warning::new(fault.code(), message, fix));
            return Ok(check.worked_around());
        }
        let message = format!(
            "nvcc by itself ignores the variable that names {found}, and {}",
            fault.message()
        );
        let check = Check { message, ..Check::fail("host-compiler", &fault).worked_around() };
        let fix = Change::naming_compiler(setup, ccbin).to_string();
        return Ok(check.proven(fix, "the checks below use that compiler"));
    }
    Ok(Check::pass("host-compiler", found))
}

/// Makes the checks. One that stops the others is given back as its id and its fault,
/// since the fix depends on the driver.
pub(super) fn examine(
    setup: &Setup,
    checks: &mut Checks,
) -> std::result::Result<(), (&'static str, Error)> {
    let Setup { system, tools, .. } = setup;
    let nvcc = match setup.nvcc() {
        Ok(nvcc) => nvcc,
        Err(fault) => {
            let id = match fault.code() {
                Code::HostCompilerMissing => "host-compiler",
                Code::FlagsOverride => "targets",
                _ => "toolkit",
            };
            if id != "toolkit"
                && let Ok(Candidate { path, found_via, .. }) = setup.candidate()
            {
                checks.add(Check::pass("toolkit", format!("{}, from {found_via}", path.display())));
            }
            return Err((id, fault));
        }
    };
    let Candidate { path, found_via, .. } = &nvcc.caller.candidate;
    let found = format!("nvcc {} at {}, from {found_via}", nvcc.facts.version, path.display());
    checks.add(linked(system, nvcc).unwrap_or_else(|| Check::pass("toolkit", found)));
    let (agreement, host) =
        parallel::both(|| agreement(system, tools, nvcc), || host_compiler(setup, nvcc));
    checks.add(agreement);
    checks.add(host.map_err(|fault| ("host-compiler", fault))?);
    Ok(())
}
