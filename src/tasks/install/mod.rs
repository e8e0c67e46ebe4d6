//! Installs a private toolkit from NVIDIA's wheels. Nothing else in cuprobe downloads.

use crate::{
    Code, Error, Event, Version, Warning,
    base::error::Result,
    compile::test_kernel::{TestKernel, default_target},
    host::{
        env::{Env, absolute},
        files, platform,
        process::Command,
        scratch::Scratch,
        system::System,
    },
    toolkit::{
        Choice, Toolkit, describe,
        nvcc::Nvcc,
        python,
        search::{self, Candidate},
    },
};
use std::{
    fs, io,
    path::{Path, PathBuf},
    time::Duration,
};

/// The first release whose wheels hold nvcc.
pub(crate) const OLDEST: Version = Version::new(13, 0);

/// A toolkit that cuprobe has installed.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "full", derive(serde::Serialize))]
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

/// The release to install for a driver: its own, since that one's PTX is sure to run.
pub(crate) fn choose(asked: Option<Version>, driver: Option<Version>) -> Result<Option<Version>> {
    let conda = "install an older nvcc from conda-forge (cuda-nvcc) or from NVIDIA's packages";
    match (asked, driver) {
        (Some(version), _) if version.patch.is_some() => Err(Error::new(
            Code::BadParam,
            format!("{version} names one part, and the parts' numbers differ"),
        )
        .with_fix(format!("name the release: {}", version.release()))),
        (Some(old), _) if old < OLDEST => {
            Err(Error::new(Code::BadParam, format!("NVIDIA's wheels hold no nvcc before {OLDEST}"))
                .with_fix(conda))
        }
        (None, Some(old)) if old < OLDEST => {
            let message = format!(
                "the driver supports CUDA {old}, and NVIDIA's wheels hold no nvcc before {OLDEST}"
            );
            Err(Error::new(Code::DriverTooOld, message)
                .with_fix(format!("{conda}; or name a release to install anyway")))
        }
        _ => Ok(asked.or(driver)),
    }
}

/// NVIDIA's `cuda-toolkit` package pins the parts of one release to each other.
fn download(
    system: &System,
    scratch: &Scratch,
    wanted: &str,
    deadline: Duration,
) -> Result<PathBuf> {
    let python = python::interpreter(system).ok_or_else(|| {
        Error::new(Code::InstallFailed, "there is no python3 on PATH to run pip with")
            .with_fix("install python3 and pip")
    })?;
    let output = Command::new(python, deadline)
        .args([
            "-u",
            "-m",
            "pip",
            "install",
            "--disable-pip-version-check",
            "--no-input",
            "--no-compile",
        ])
        .args(["--only-binary=:all:", "--no-user", "--target", "site"])
        .args([format!("cuda-toolkit[nvcc,crt,nvvm,cudart,cccl]{wanted}")])
        .var(platform::TEMP_VARIABLE, scratch.path())
        .var("PYENV_DIR", absolute("."))
        .showing_progress()
        .run(system, scratch)?;
    let roots = files::newest_first(&scratch.path().join("site/nvidia"), "cu");
    match roots.into_iter().find(|root| search::nvcc_in(&root.join("bin")).is_file()) {
        Some(root) if output.succeeded() => Ok(root),
        _ => Err(output.failure(Code::InstallFailed, "pip gave no toolkit, and").with_fix(
            "check the release's number, and that `python3 -m pip download cuda-toolkit` works",
        )),
    }
}

/// Inspects the toolkit at `root`, and has plain nvcc build and link a kernel.
fn prove(system: &System, tools: &Choice, root: &Path) -> Result<Nvcc> {
    let candidate = Candidate::new(search::nvcc_in(&root.join("bin")), "cuprobe", Vec::new());
    let nvcc = tools.inspect(system, candidate)?;
    let targets = Vec::from_iter(default_target(&nvcc));
    TestKernel::compile(system, &nvcc, &targets, None)?.link(None)?;
    Ok(nvcc)
}

/// A fault that lies with the machine, and that another download would not cure.
fn is_the_host_s(fault: &Error) -> bool {
    use Code::{FlagsOverride, GlibcConflict, HostCompilerMissing, HostCompilerUnsupported};
    matches!(
        fault.code(),
        HostCompilerMissing | HostCompilerUnsupported | GlibcConflict | FlagsOverride
    )
}

fn accept(system: &System, proof: Result<Nvcc>) -> Result<()> {
    match proof {
        Ok(_) => Ok(()),
        Err(fault) if is_the_host_s(&fault) => {
            system.warn(fault.to_warning("the toolkit cannot build until that is fixed"));
            Ok(())
        }
        Err(fault) => Err(fault),
    }
}

fn fetch(system: &System, tools: &Choice, wanted: &str, deadline: Duration) -> Result<PathBuf> {
    // Everything is made beside its final place, and goes there in one rename.
    let home = home(&system.env)?;
    let unwritable = |cause: io::Error| cannot_write(&home, &cause);
    let scratch = fs::create_dir_all(&home)
        .and_then(|()| Scratch::under(system, &home))
        .map_err(unwritable)?;
    scratch.sweep_stale_siblings();
    let staged = download(system, &scratch, wanted, deadline)?;
    platform::complete_wheel_layout(&staged).map_err(unwritable)?;

    system.tell(Event::Progress("Building a kernel with it"));
    accept(system, prove(system, tools, &staged))?;
    let banner =
        Command::new(search::nvcc_in(&staged.join("bin")), system.run_deadline).args(["--version"]);
    let banner = banner.run(system, &scratch)?;
    let version = Version::from_banner(&banner.stdout)
        .ok_or_else(|| banner.failure(Code::InstallFailed, "the new nvcc"))?;

    let root = root(&system.env, version.release())?;
    if root.exists() {
        fs::rename(&root, scratch.path().join("replaced")).map_err(unwritable)?;
    }
    fs::rename(&staged, &root).map_err(unwritable)?;
    Ok(root)
}

/// Installs the release that was `asked` for, or the newest up to the `driver`'s.
/// One that is there and works is kept.
pub(crate) fn install(
    system: &System,
    tools: &Choice,
    asked: Option<Version>,
    driver: Option<Version>,
    deadline: Duration,
) -> Result<Installed> {
    let release = choose(asked, driver)?;
    let wanted = match release {
        Some(release) if asked.is_some() => format!("=={release}.*"),
        Some(driver) => format!(">={OLDEST},<{}.{}", driver.major, driver.minor + 1),
        None => format!(">={OLDEST}"),
    };
    let mut working = None;
    if let Some(release) = release {
        let root = root(&system.env, release)?;
        if root.exists() && accept(system, prove(system, tools, &root)).is_ok() {
            platform::complete_wheel_layout(&root).map_err(|cause| cannot_write(&root, &cause))?;
            working = Some(root);
        }
        // A shortage says nothing against the one that is there.
        system.trouble.check()?;
    }
    let root = match working {
        Some(root) => root,
        None => fetch(system, tools, &wanted, deadline)?,
    };
    let nvcc = search::nvcc_in(&root.join("bin"));
    let candidate = Candidate::new(nvcc.clone(), "cuprobe", Vec::new());
    let toolkit = match tools.inspect(system, candidate.clone()) {
        Ok(nvcc) => describe(system, &nvcc),
        Err(problem) => crate::toolkit::describe_broken(system, candidate, problem),
    };
    Ok(Installed {
        toolkit,
        activate: search::switch_to(&system.env, &nvcc),
        warnings: system.take_warnings(),
    })
}
