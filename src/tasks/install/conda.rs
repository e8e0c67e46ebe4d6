//! Downloads conda-forge's packages of CUDA 12, whose wheels hold no nvcc. It needs no conda.

use super::wheels::{self, Order};
use crate::{
    Code,
    base::error::Result,
    host::{files, scratch::Scratch, system::System},
};
use std::{
    fs, io,
    path::{Path, PathBuf},
};

const SCRIPT: &str = include_str!("../../../probes/conda_install.py");
/// The conda project's installer. It is below 1.0, so a later one may have another interface.
const INSTALLER: &str = "py-rattler>=0.16,<0.31";
const PLATFORM: &str = if cfg!(target_arch = "aarch64") { "linux-aarch64" } else { "linux-64" };

/// Gives the packages the wheels' layout, and leaves behind conda's own C++ library, which a link
/// with `-L` would take in place of the host compiler's.
fn rearrange(prefix: &Path, root: &Path) -> io::Result<()> {
    fs::create_dir(root)?;
    for name in ["bin", "nvvm"] {
        fs::rename(prefix.join(name), root.join(name))?;
    }
    for target in files::list(&prefix.join("targets"), "") {
        for name in ["include", "lib"] {
            fs::rename(target.join(name), root.join(name))?;
        }
    }
    Ok(())
}

/// Gives the new toolkit's root. `cuda-version` pins the parts of one release to each other.
pub(super) fn download(system: &System, scratch: &Scratch, order: &Order) -> Result<PathBuf> {
    let pip = wheels::pip_install(system, scratch, order)?.args(["--target", "site", INSTALLER]);
    let output = pip.run(system, scratch)?;
    if !output.succeeded() {
        return Err(output
            .failure(Code::InstallFailed, "pip gave no installer for conda-forge's packages, and")
            .with_fix("check that `python3 -m pip download py-rattler` works"));
    }
    let libraries = order.packages.iter().filter(|package| !wheels::is_separate(package));
    let output = wheels::python(system, scratch, order)?
        .args([scratch.write("conda_install.py", SCRIPT)?])
        .args(["prefix", &format!("cuda-version{}", order.releases.requirement())])
        .args(["cuda-nvcc-impl", "cuda-cudart-dev", "cuda-cudart-static"])
        .args([format!("cuda-driver-dev_{PLATFORM}")])
        .args(libraries.map(|package| package.conda))
        .run(system, scratch)?;
    if !output.succeeded() {
        return Err(output.failure(Code::InstallFailed, "conda-forge gave no toolkit, and").with_fix(
            "name another release, such as 12.9, or set CONDA_CHANNEL_ALIAS to a mirror of conda's channels",
        ));
    }
    let root = scratch.path().join("toolkit");
    rearrange(&scratch.path().join("prefix"), &root).map_err(|cause| scratch.unusable(&cause))?;
    Ok(root)
}
