//! Downloads NVIDIA's wheels with pip, and makes one toolkit of them.

use super::releases::Span;
use crate::{
    Code, Error, Version,
    base::{error::Result, text},
    host::{env::absolute, files, platform, process::Command, scratch::Scratch, system::System},
    toolkit::{
        packages::{PACKAGES, Package},
        python, search,
    },
};
use std::{
    fs, io,
    path::{Path, PathBuf},
    time::Duration,
};

/// cuDNN opens these when it first needs them, so no linker would show that they are missing.
const LOADED_BY_CUDNN: [&str; 3] = ["cublas", "nvjitlink", "nvrtc"];

/// Whether it has releases and a wheel of its own, and is no extra of `cuda-toolkit`.
pub(super) fn is_separate(package: &Package) -> bool {
    ["cudnn", "nccl"].contains(&package.name)
}

/// What is to be fetched.
pub(super) struct Order {
    /// The releases that will do. The newest is taken.
    pub releases: Span,
    pub packages: Vec<&'static Package>,
    pub deadline: Duration,
}

fn package_named(name: &str) -> Result<&'static Package> {
    let wanted = name.trim().to_lowercase();
    PACKAGES.iter().find(|package| package.name == wanted).ok_or_else(|| {
        let names = || PACKAGES.iter().map(|package| package.name);
        let all = format!("--with takes {}", text::join(names(), ", "));
        Error::new(Code::BadParam, format!("{name:?} is no library that cuprobe installs"))
            .with_fix(text::suggest(&wanted, names(), &all))
    })
}

/// The packages of these names, and those that they cannot work without.
pub(crate) fn packages_named(names: &[&str]) -> Result<Vec<&'static Package>> {
    let mut packages = names.iter().map(|name| package_named(name)).collect::<Result<Vec<_>>>()?;
    if packages.iter().any(|package| package.name == "cudnn") {
        packages.extend(PACKAGES.iter().filter(|it| LOADED_BY_CUDNN.contains(&it.name)));
    }
    Ok(PACKAGES.iter().filter(|package| packages.contains(package)).collect())
}

/// The packages that the toolkit at `root` has.
pub(super) fn packages_in(root: &Path) -> Vec<&'static Package> {
    let has = |package: &&Package| {
        ["include", "include/cccl"].iter().any(|dir| root.join(dir).join(package.header).is_file())
    };
    PACKAGES.iter().filter(has).collect()
}

pub(super) fn python(system: &System, scratch: &Scratch, order: &Order) -> Result<Command> {
    let python = python::interpreter(system).ok_or_else(|| {
        Error::new(Code::InstallFailed, "there is no python3 on PATH to run pip with")
            .with_fix("install python3 and pip")
    })?;
    Ok(Command::new(python, order.deadline)
        .args(["-u"])
        .var(platform::TEMP_VARIABLE, scratch.path())
        .var("PYENV_DIR", absolute("."))
        .showing_progress())
}

pub(super) fn pip_install(system: &System, scratch: &Scratch, order: &Order) -> Result<Command> {
    Ok(python(system, scratch, order)?
        .args(["-m", "pip", "install", "--disable-pip-version-check", "--no-input"])
        .args(["--no-compile", "--only-binary=:all:", "--no-user"]))
}

/// Gives the new toolkit's root. NVIDIA's `cuda-toolkit` pins the parts of one release to each other.
pub(super) fn download(system: &System, scratch: &Scratch, order: &Order) -> Result<PathBuf> {
    let mut extras = vec!["nvcc", "crt", "nvvm", "cudart", "cccl"];
    for package in &order.packages {
        if !extras.contains(&package.name) && !is_separate(package) {
            extras.push(package.name);
        }
    }
    let output = pip_install(system, scratch, order)?
        .args(["--target", "site"])
        .args([format!("cuda-toolkit[{}]{}", extras.join(","), order.releases.requirement())])
        .run(system, scratch)?;
    let roots = files::newest_first(&scratch.path().join("site/nvidia"), "cu");
    match roots.into_iter().find(|root| search::nvcc_in(&root.join("bin")).is_file()) {
        Some(root) if output.succeeded() => Ok(root),
        _ => Err(output.failure(Code::InstallFailed, "pip gave no toolkit, and").with_fix(
            "check the release's number, and that `python3 -m pip download cuda-toolkit` works",
        )),
    }
}

fn move_files(from: &Path, to: &Path) -> io::Result<()> {
    for path in files::list(from, "") {
        fs::rename(&path, to.join(files::name(&path)))?;
    }
    Ok(())
}

/// Adds the ordered packages that have wheels of their own to the toolkit of `release` at `root`.
pub(super) fn add_separate(
    system: &System,
    scratch: &Scratch,
    order: &Order,
    root: &Path,
    release: Version,
) -> Result<()> {
    for Package { name, .. } in order.packages.iter().filter(|it| is_separate(it)) {
        let wheel = format!("nvidia-{name}-cu{}", release.major);
        // Later ones lack the GPUs before Turing, for which people stay with CUDA 12.
        let limit = if wheel == "nvidia-cudnn-cu12" { "<9.11" } else { "" };
        let output = pip_install(system, scratch, order)?
            .args(["--no-deps", "--target", name, &format!("{wheel}{limit}")])
            .run(system, scratch)?;
        if !output.succeeded() {
            return Err(output
                .failure(Code::InstallFailed, &format!("pip gave no {name}, and"))
                .with_fix(format!("check that `python3 -m pip download {wheel}` works")));
        }
        let unpacked = scratch.path().join(name).join("nvidia").join(name);
        for dir in ["include", "lib"] {
            move_files(&unpacked.join(dir), &root.join(dir))
                .map_err(|cause| scratch.unusable(&cause))?;
        }
    }
    Ok(())
}
