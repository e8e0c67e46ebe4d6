//! Installs a private toolkit that fits the machine. Nothing else in cuprobe downloads.

mod conda;
pub(crate) mod releases;
mod stub;
pub(crate) mod wheels;

use crate::{
    Arch, Code, Error, Event, Version, Warning,
    base::{error::Result, shell},
    compile::test_kernel::{TestKernel, default_target},
    host::{env::Env, platform, process::Command, scratch::Scratch, system::System},
    toolkit::{
        Choice, Toolkit, describe,
        packages::Package,
        search::{self, Candidate},
    },
};
use releases::{OLDEST, Span};
use std::{
    fs, io,
    path::{Path, PathBuf},
    time::Duration,
};
use wheels::Order;

/// A toolkit that cuprobe has installed.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Installed {
    /// The toolkit. cuprobe finds it by itself, after all others.
    pub toolkit: Toolkit,
    /// A shell command that makes it the one that cuprobe and other tools use.
    pub activate: String,
    /// What the caller should know.
    pub warnings: Vec<Warning>,
}

fn home(env: &Env) -> Result<PathBuf> {
    search::install_dir(env).ok_or_else(|| {
        Error::new(Code::InstallFailed, "there is no home directory to install into")
            .with_fix("set XDG_DATA_HOME")
    })
}

pub(crate) fn root(env: &Env, release: Version) -> Result<PathBuf> {
    Ok(home(env)?.join(format!("cuda-{release}")))
}

fn cannot_write(dir: &Path, cause: &io::Error) -> Error {
    Error::new(Code::InstallFailed, format!("cannot install into {}: {cause}", dir.display()))
        .with_fix("make room there, or set XDG_DATA_HOME to another directory")
}

/// Fails if no download could give the release that was named.
fn check_named(release: Version) -> Result<()> {
    if release.patch.is_some() {
        let message = format!("{release} names one part, and the parts' numbers differ");
        return Err(Error::new(Code::BadParam, message)
            .with_fix(format!("name the release: {}", release.release())));
    }
    if release < OLDEST {
        let message = format!("cuprobe installs no release before {OLDEST}");
        return Err(Error::new(Code::BadParam, message).with_fix(releases::by_hand(release)));
    }
    Ok(())
}

/// Inspects the toolkit at `root`, has plain nvcc build and link a kernel, and then its stub.
fn prove(system: &System, tools: &Choice, root: &Path) -> Result<()> {
    let candidate = Candidate::new(search::nvcc_in(&root.join("bin")), "cuprobe", Vec::new());
    let nvcc = tools.inspect(system, candidate)?;
    let targets = Vec::from_iter(default_target(&nvcc));
    TestKernel::compile(system, &nvcc, &targets, None)?.link(None)?;
    stub::add(system, &nvcc)
}

/// A fault that lies with the machine, and that another download would not fix.
fn is_the_host_s(fault: &Error) -> bool {
    use Code::{FlagsOverride, GlibcConflict, HostCompilerMissing, HostCompilerUnsupported};
    matches!(
        fault.code(),
        HostCompilerMissing | HostCompilerUnsupported | GlibcConflict | FlagsOverride
    )
}

/// A fault that a later release, which knows newer compilers and C libraries, may not have.
fn may_be_outgrown(fault: &Error) -> bool {
    matches!(fault.code(), Code::GlibcConflict | Code::HostCompilerUnsupported)
}

/// A toolkit in its final place.
struct Placed {
    root: PathBuf,
    /// Why it cannot build on this machine.
    host_fault: Option<Error>,
}

fn host_fault(proof: Result<()>) -> Result<Option<Error>> {
    match proof {
        Ok(()) => Ok(None),
        Err(fault) if is_the_host_s(&fault) => Ok(Some(fault)),
        Err(fault) => Err(fault),
    }
}

fn release_of(system: &System, scratch: &Scratch, root: &Path) -> Result<Version> {
    let nvcc = Command::new(search::nvcc_in(&root.join("bin")), system.run_deadline);
    let banner = nvcc.args(["--version"]).run(system, scratch)?;
    let version = Version::from_banner(&banner.stdout).map(Version::release);
    version.ok_or_else(|| banner.failure(Code::InstallFailed, "the new nvcc"))
}

fn fetch(system: &System, tools: &Choice, mut order: Order) -> Result<Placed> {
    // Everything is made beside its final place, and goes there in one rename.
    let home = home(&system.env)?;
    let unwritable = |cause: io::Error| cannot_write(&home, &cause);
    let scratch = fs::create_dir_all(&home)
        .and_then(|()| Scratch::under(system, &home))
        .map_err(unwritable)?;
    scratch.sweep_stale_siblings();
    let download = if order.releases.is_in_wheels() { wheels::download } else { conda::download };
    let staged = download(system, &scratch, &order)?;
    let release = release_of(system, &scratch, &staged)?;
    let root = root(&system.env, release)?;
    wheels::add_separate(system, &scratch, &order, &staged, release)?;

    // The toolkit that this one replaces must not lose a library.
    let (mut lost, kept) = (wheels::packages_in(&root), wheels::packages_in(&staged));
    lost.retain(|package| !kept.contains(package) && !order.packages.contains(package));
    if !lost.is_empty() {
        drop(scratch);
        order.packages.extend(lost);
        return fetch(system, tools, order);
    }
    platform::complete_wheel_layout(&staged).map_err(unwritable)?;

    system.tell(Event::Progress("Building a kernel with it"));
    let host_fault = host_fault(prove(system, tools, &staged))?;
    if root.exists() {
        fs::rename(&root, scratch.path().join("replaced")).map_err(unwritable)?;
    }
    fs::rename(&staged, &root).map_err(unwritable)?;
    Ok(Placed { root, host_fault })
}

/// The toolkit of `release` that is already there, if it is sound and has all of `packages`.
fn existing(
    system: &System,
    tools: &Choice,
    release: Version,
    packages: &[&Package],
) -> Result<Option<Placed>> {
    let root = root(&system.env, release)?;
    let present = wheels::packages_in(&root);
    if !root.exists() || !packages.iter().all(|package| present.contains(package)) {
        return Ok(None);
    }
    let proof = host_fault(prove(system, tools, &root));
    // A shortage says nothing against the one that is there.
    system.trouble.check()?;
    let Ok(host_fault) = proof else { return Ok(None) };
    platform::complete_wheel_layout(&root).map_err(|cause| cannot_write(&root, &cause))?;
    Ok(Some(Placed { root, host_fault }))
}

/// What to install.
pub(crate) struct Request<'a> {
    /// With none, the newest that fits the driver and the GPUs is taken.
    pub release: Option<Version>,
    pub driver: Option<Version>,
    /// Those of this machine's GPUs.
    pub archs: &'a [Arch],
    pub libraries: &'a [&'a str],
    pub deadline: Duration,
}

/// Warns if a release that the user named is of no use on this machine.
fn warn_of_misfit(system: &System, request: &Request<'_>, release: Version) {
    let misfits =
        |archs, driver| !Span::fitting(archs, driver).is_ok_and(|it| it.contains(release));
    let (code, flaw) = if misfits(&[], request.driver) {
        (Code::DriverTooOld, "is too new for this machine's driver")
    } else if misfits(request.archs, None) {
        (Code::ArchUnsupported, "does not build for every GPU of this machine")
    } else {
        return;
    };
    let fix = match Span::fitting(request.archs, request.driver) {
        Ok(_) => "name no release, to get one that fits".into(),
        Err(refusal) => refusal.fix().unwrap_or_default().to_owned(),
    };
    system.warn(Warning::new(code, format!("CUDA {release} {flaw}"), fix));
}

fn place(system: &System, tools: &Choice, request: &Request<'_>) -> Result<Placed> {
    let packages = wheels::packages_named(request.libraries)?;
    let newest_of = |releases: Span| {
        let kept = releases.newest.map(|newest| existing(system, tools, newest, &packages));
        let order = Order { releases, packages: packages.clone(), deadline: request.deadline };
        kept.transpose()?.flatten().map_or_else(|| fetch(system, tools, order), Ok)
    };
    if let Some(release) = request.release {
        check_named(release)?;
        warn_of_misfit(system, request, release);
        return newest_of(Span { oldest: release, newest: Some(release) });
    }
    let fitting = Span::fitting(request.archs, request.driver)?;
    let Some(driver) = request.driver else { return newest_of(fitting.up_to(fitting.newest)) };
    // The PTX of the driver's own release is sure to run.
    let release = fitting.nearest(driver, None);
    let placed = newest_of(fitting.up_to(Some(release)))?;
    if fitting.newest == Some(release) || !placed.host_fault.as_ref().is_some_and(may_be_outgrown) {
        return Ok(placed);
    }

    // A driver runs the machine code of every release with its major version.
    system.tell(Event::Progress("That release does not build here; trying the newest one"));
    let newest = newest_of(fitting.up_to(fitting.newest))?;
    if newest.host_fault.is_some() {
        return Ok(placed);
    }
    let message = format!(
        "CUDA {release} does not build here, so this is a later release, \
        whose machine code the driver runs but whose PTX it does not"
    );
    system.warn(Warning::new(Code::PtxTooNew, message, "name your GPUs' archs in every build"));
    Ok(newest)
}

/// The command that makes the toolkit at `root` the one that is used.
pub(crate) fn activation(env: &Env, root: &Path, packages: &[&Package]) -> String {
    let mut assignments = search::assignments_for(env, &search::nvcc_in(&root.join("bin")));
    let mut prepend =
        |name: &str, dir: &str| assignments.push(shell::prepending(name, root.join(dir)));
    // nvcc looks there by itself, but most builds leave the link to the host compiler.
    if !cfg!(windows) {
        prepend("LIBRARY_PATH", stub::DIRECTORY);
    }
    // The linker writes this into each program. `LD_LIBRARY_PATH` would also reach other programs.
    if packages.iter().any(|package| package.name != "cccl") {
        if cfg!(windows) {
            prepend("PATH", r"bin\x86_64");
        } else {
            prepend("LD_RUN_PATH", "lib");
        }
    }
    // NVRTC opens this library itself, and so does not see the program's run path.
    if !cfg!(windows) && packages.iter().any(|package| package.name == "nvrtc") {
        prepend("LD_LIBRARY_PATH", "lib/builtins");
    }
    shell::export(&assignments)
}

/// Installs a toolkit. One that is there and works is kept.
pub(crate) fn install(system: &System, tools: &Choice, request: &Request<'_>) -> Result<Installed> {
    let Placed { root, host_fault } = place(system, tools, request)?;
    if let Some(fault) = host_fault {
        system.warn(fault.to_warning("the toolkit cannot build until that is fixed"));
    }
    let candidate = Candidate::new(search::nvcc_in(&root.join("bin")), "cuprobe", Vec::new());
    let toolkit = match tools.inspect(system, candidate.clone()) {
        Ok(nvcc) => describe(system, &nvcc),
        Err(problem) => crate::toolkit::describe_broken(system, candidate, problem),
    };
    Ok(Installed {
        toolkit,
        activate: activation(&system.env, &root, &wheels::packages_in(&root)),
        warnings: system.take_warnings(),
    })
}
