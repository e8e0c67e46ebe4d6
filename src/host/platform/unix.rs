//! Files and places on Linux and macOS.

use super::Volume;
use crate::host::{env::Env, files};
use rustix::{
    fs::{Access, StatVfsMountFlags},
    process::{getegid, geteuid},
};
use std::{
    ffi::OsString,
    fs::{self, DirBuilder, File, Metadata, Permissions},
    io,
    os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

pub(crate) const DRIVER_LIBRARY: &str =
    if cfg!(target_os = "macos") { "libcuda.dylib" } else { "libcuda.so.1" };
pub(crate) const STATIC_RUNTIME: &str = "libcudart_static.a";
pub(crate) const TEMP_VARIABLE: &str = "TMPDIR";
pub(crate) const TEMP_VARIABLES: &[&str] = &[TEMP_VARIABLE];
pub(crate) const HOST_COMPILER: &str = "gcc";
pub(crate) const INSTALL_HOST_COMPILER: &str =
    "install g++ (on Debian or Ubuntu: apt-get install g++), or name one with --ccbin";
pub(crate) const RESTART_DRIVER: &str =
    "sudo rmmod nvidia_uvm; sudo modprobe nvidia_uvm && sudo nvidia-modprobe -u -c 0";
pub(crate) const TOOLS_REPORT_ON_STDOUT: bool = false;
pub(crate) const LIBRARY_DIR_FLAG: &str = "-L";
/// What a host-only probe needs in order to load libraries.
pub(crate) const LOADER_FLAGS: &[&str] = &["-ldl"];
/// What a program with CUDA code links with, as Cargo and as the linker's driver spell it.
pub(crate) const RUNTIME_LIBRARIES: &[&str] = &["cudart_static", "dl", "rt", "pthread"];
pub(crate) const LATE_LINK_FLAGS: &[&str] =
    &["-lcudart_static", "-ldl", "-lrt", "-lpthread", "-lc"];
pub(crate) const CXX_LIBRARY: Option<&str> = Some("stdc++");
/// For the host code of a library that Rust links. An author's own `-O` comes later, and wins.
pub(crate) const LIBRARY_FLAGS: &[&str] = &["-Xcompiler=-fPIC,-O2"];
pub(crate) const OBJECT_EXTENSION: &str = "o";
pub(crate) const LEAN_LINK_FLAGS: &[&str] = &["-Xcompiler=-nodefaultlibs", "-lc"];

pub(crate) fn static_library(name: &str) -> String {
    format!("lib{name}.a")
}

pub(crate) fn variable_name(name: OsString) -> OsString {
    name
}

pub(crate) fn temp_dirs(env: &Env) -> Vec<PathBuf> {
    let fixed = ["/tmp", "/var/tmp"].map(|path| env.system_path(path));
    env.path(TEMP_VARIABLE).into_iter().chain(fixed).collect()
}

pub(crate) fn home_dir(env: &Env) -> Option<PathBuf> {
    env.path("HOME")
}

/// Directory crates read the process's own environment, so they cannot serve an injected one.
fn user_dir(env: &Env, xdg_variable: &str, linux: &str, macos: &str) -> Option<PathBuf> {
    let xdg = env.get(xdg_variable).map(PathBuf::from).filter(|dir| dir.is_absolute());
    let in_home = if cfg!(target_os = "macos") { macos } else { linux };
    Some(xdg.or_else(|| Some(home_dir(env)?.join(in_home)))?.join("cuprobe"))
}

pub(crate) fn cache_dir(env: &Env) -> Option<PathBuf> {
    user_dir(env, "XDG_CACHE_HOME", ".cache", "Library/Caches")
}

pub(crate) fn data_dir(env: &Env) -> Option<PathBuf> {
    user_dir(env, "XDG_DATA_HOME", ".local/share", "Library/Application Support")
}

/// Where installers put toolkits, best first. JetPack and WSL use `/usr/local/cuda` too.
pub(crate) fn toolkit_roots(env: &Env) -> Vec<PathBuf> {
    let mut roots = vec![env.system_path("/usr/local/cuda")];
    roots.extend(files::newest_first(&env.system_path("/usr/local"), "cuda-"));
    roots.push(env.system_path("/opt/cuda"));
    for host in files::list(&env.system_path("/opt/nvidia/hpc_sdk"), "Linux_") {
        for release in files::newest_first(&host, "") {
            roots.extend(files::newest_first(&release.join("cuda"), "1"));
        }
    }
    if cfg!(target_os = "macos") {
        roots.extend(files::newest_first(&env.system_path("/Developer/NVIDIA"), "CUDA-"));
    }
    roots
}

/// The package directories of a Python whose directory under `lib` starts with `python`.
pub(crate) fn site_packages(prefix: &Path, python: &str) -> Vec<PathBuf> {
    let versions = ["lib", "lib64"].map(|lib| files::newest_first(&prefix.join(lib), python));
    let sites = |dir: PathBuf| ["site-packages", "dist-packages"].map(|name| dir.join(name));
    versions.into_iter().flatten().flat_map(sites).collect()
}

/// nvcc finds gcc on `PATH` by itself.
pub(crate) fn default_host_compiler(_: &Env) -> Option<PathBuf> {
    None
}

/// gcc and clang find their own headers.
pub(crate) fn compiler_variables(_: &Env, _: &Path) -> Vec<(OsString, OsString)> {
    Vec::new()
}

pub(crate) fn text_of(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// Where Red Hat's extra compilers are, off `PATH`.
pub(crate) fn compiler_dirs(env: &Env) -> Vec<PathBuf> {
    let toolsets = files::newest_first(&env.system_path("/opt/rh"), "");
    toolsets.into_iter().map(|dir| dir.join("root/usr/bin")).collect()
}

/// Where the driver's libraries are installed: on Debian, on Red Hat, in WSL and in containers.
pub(crate) fn driver_dirs(env: &Env) -> Vec<PathBuf> {
    let debian = format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
    let dirs = [&debian, "/usr/lib64", "/usr/lib/wsl/lib", "/usr/local/nvidia/lib64"];
    dirs.map(|dir| env.system_path(dir)).into()
}

/// Adds the links that wheels cannot hold, and that nvcc and `-l` look for.
pub(crate) fn complete_wheel_layout(root: &Path) -> io::Result<()> {
    // Meson and the `cc` crate look for the libraries only there.
    let processor = if cfg!(target_arch = "aarch64") { "sbsa" } else { std::env::consts::ARCH };
    let mut links = vec![
        ("lib".to_owned(), "lib64".to_owned()),
        ("..".to_owned(), format!("targets/{processor}-linux")),
    ];
    for library in files::list(&root.join("lib"), "lib") {
        let name = files::name(&library);
        if let Some((plain, _)) = name.split_once(".so.") {
            links.push((name.clone(), format!("lib/{plain}.so")));
        }
    }
    for builtins in files::list(&root.join("lib"), "libnvrtc-builtins") {
        let name = files::name(&builtins);
        fs::create_dir_all(root.join("lib/builtins"))?;
        links.push((format!("../{name}"), format!("lib/builtins/{name}")));
    }
    fs::create_dir_all(root.join("targets"))?;
    for (target, link) in links {
        if !root.join(&link).exists() {
            std::os::unix::fs::symlink(target, root.join(link))?;
        }
    }
    Ok(())
}

/// Changes whenever the file does. Unlike mtime, ctime cannot be set back by an installer.
pub(crate) fn stamp(meta: &Metadata) -> String {
    let (seconds, nanoseconds) = (meta.ctime(), meta.ctime_nsec());
    format!("{} {} {seconds}.{nanoseconds}", meta.len(), meta.ino())
}

/// When the file, or its name, last changed.
pub(crate) fn change_time(meta: &Metadata) -> Option<SystemTime> {
    let since_epoch =
        Duration::new(meta.ctime().try_into().ok()?, meta.ctime_nsec().try_into().ok()?);
    SystemTime::UNIX_EPOCH.checked_add(since_epoch)
}

/// Changes when a kernel object is made anew. Times in sysfs change for other reasons as well.
pub(crate) fn generation(meta: &Metadata) -> u64 {
    meta.ino()
}

/// Whether this user owns the file and no other can write to it.
pub(crate) fn is_private(meta: &Metadata) -> bool {
    let user = geteuid().as_raw();
    // Many systems give each user a group of their own and a umask of 002.
    let own_group = meta.gid() == getegid().as_raw() && meta.gid() == user && user != 0;
    meta.uid() == user && meta.mode() & if own_group { 0o002 } else { 0o022 } == 0
}

pub(crate) fn is_same_file(file: &File, path: &Path) -> bool {
    file.metadata().is_ok_and(|a| path.metadata().is_ok_and(|b| a.ino() == b.ino()))
}

/// Whether `open` would be allowed. This honours device cgroups without waking the driver.
pub(crate) fn can_open(path: &Path) -> bool {
    rustix::fs::access(path, Access::READ_OK | Access::WRITE_OK).is_ok()
}

pub(crate) fn create_private_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().mode(0o700).create(path)
}

pub(crate) fn create_private_dirs(path: &Path) -> io::Result<()> {
    DirBuilder::new().mode(0o700).recursive(true).create(path)
}

pub(crate) fn make_executable(path: &Path) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(0o700))
}

pub(crate) fn volume(path: &Path) -> io::Result<Volume> {
    let stats = rustix::fs::statvfs(path)?;
    #[cfg(target_os = "linux")]
    let noexec = stats.f_flag.contains(StatVfsMountFlags::NOEXEC);
    #[cfg(not(target_os = "linux"))]
    let noexec = stats.f_flag.contains(StatVfsMountFlags::from_bits_retain(4));
    // Some file systems report no size at all.
    let free_bytes = (stats.f_blocks > 0).then(|| stats.f_bavail.saturating_mul(stats.f_frsize));
    let free_inodes = (stats.f_files > 0).then_some(stats.f_favail);
    Ok(Volume { noexec, free_bytes, free_inodes })
}

pub(crate) fn link_dir(target: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}
