//! Builds the simulated libraries in `tests/sim`.

use super::{kit, succeed};
use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sim");
pub const DRIVER: &str = "libcuda.so.1";
pub const NVML: &str = "libnvidia-ml.so.1";

pub fn compiler(program: &str, source: &str) -> Command {
    let mut command = Command::new(program);
    command.args(["-Wall", "-Werror", "-fPIC"]).arg(Path::new(SOURCES).join(source));
    command
}

/// Builds `library` into `dir`, without the entry points in `lacking`.
pub fn build(library: &str, dir: &Path, lacking: &[&str]) {
    fs::create_dir_all(dir).unwrap();
    let mut command = compiler("cc", if library == DRIVER { "driver.c" } else { "nvml.c" });
    command.args(lacking.iter().map(|name| format!("-D{name}=gone_{name}")));
    succeed(
        command
            .args(["-shared", "-ldl", &format!("-Wl,-soname,{library}"), "-o"])
            .arg(dir.join(library)),
    );
}

/// A directory with a driver that `tune` can use.
pub static TUNER: LazyLock<PathBuf> = LazyLock::new(|| {
    let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join("sim-tuner");
    succeed(Command::new(Path::new(SOURCES).join("build-tuner")).arg(&dir));
    dir
});

/// Builds the static runtime into `dir`, for the toolkit at `root`.
pub fn build_runtime(root: &Path, dir: &Path) {
    fs::create_dir_all(dir).unwrap();
    succeed(
        compiler("cc", "runtime.c")
            .arg("-I")
            .arg(kit::include_dir(root))
            .arg("-c")
            .current_dir(dir),
    );
    succeed(Command::new("ar").args(["rcsD", "libcudart_static.a", "runtime.o"]).current_dir(dir));
    succeed(Command::new("ar").args(["rcsD", "libcudadevrt.a"]).current_dir(dir));
}

/// A directory with the driver, NVML and, where there is a toolkit, the static runtime.
pub static LIBRARIES: LazyLock<PathBuf> = LazyLock::new(|| {
    let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("sim-{}", *kit::RELEASE));
    let fresh = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let made = |name: &str| fresh.path().join(name);
    build(DRIVER, fresh.path(), &[]);
    build(NVML, fresh.path(), &[]);
    let mut names = vec![DRIVER, NVML];
    if crate::HAS_TOOLKIT {
        build_runtime(&kit::ROOT, fresh.path());
        names.extend(["libcudart_static.a", "libcudadevrt.a"]);
    }
    // Other test processes may be using these files, so only one that differs is replaced.
    fs::create_dir_all(&dir).unwrap();
    for name in names {
        if fs::read(dir.join(name)).ok() != fs::read(made(name)).ok() {
            fs::rename(made(name), dir.join(name)).unwrap();
        }
    }
    dir
});
