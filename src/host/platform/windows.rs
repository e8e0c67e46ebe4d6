//! Files, places and the compiler on Windows.

use super::Volume;
use crate::host::{env::Env, files, resource::Resource};
use std::{
    ffi::OsString,
    fs::{self, File, Metadata},
    io,
    os::windows::fs::MetadataExt,
    path::{Path, PathBuf},
    process::ExitStatus,
    sync::LazyLock,
};

pub(crate) const DRIVER_LIBRARY: &str = "nvcuda.dll";
pub(crate) const STATIC_RUNTIME: &str = "cudart_static.lib";
pub(crate) const TEMP_VARIABLE: &str = "TEMP";
/// nvcc reads the first, and cicc the second.
pub(crate) const TEMP_VARIABLES: &[&str] = &[TEMP_VARIABLE, "TMP"];
pub(crate) const HOST_COMPILER: &str = "cl.exe";
pub(crate) const INSTALL_HOST_COMPILER: &str =
    "install Visual Studio's C++ build tools, or name a cl.exe with --ccbin";
pub(crate) const RESTART_DRIVER: &str =
    "restart Windows; if that does not help, reinstall the driver";
/// Whether nvcc and its stages complain on stdout.
pub(crate) const TOOLS_REPORT_ON_STDOUT: bool = true;
/// How nvcc's plan names a directory of libraries.
pub(crate) const LIBRARY_DIR_FLAG: &str = "/LIBPATH:";
pub(crate) const LOADER_FLAGS: &[&str] = &[];
pub(crate) const RUNTIME_LIBRARIES: &[&str] = &["cudart_static"];
pub(crate) const LATE_LINK_FLAGS: &[&str] = &[];
pub(crate) const CXX_LIBRARY: Option<&str> = None;
/// Rust links the C runtime as a DLL.
pub(crate) const LIBRARY_FLAGS: &[&str] = &["-Xcompiler=/MD,/O2"];
pub(crate) const OBJECT_EXTENSION: &str = "obj";
pub(crate) const LEAN_LINK_FLAGS: &[&str] = &[];

pub(crate) fn static_library(name: &str) -> String {
    format!("{name}.lib")
}

pub(crate) fn variable_name(name: OsString) -> OsString {
    name.to_ascii_uppercase()
}

pub(crate) fn temp_dirs(env: &Env) -> Vec<PathBuf> {
    TEMP_VARIABLES.iter().filter_map(|name| env.path(name)).collect()
}

pub(crate) fn home_dir(env: &Env) -> Option<PathBuf> {
    env.path("USERPROFILE")
}

pub(crate) fn cache_dir(env: &Env) -> Option<PathBuf> {
    Some(data_dir(env)?.join("cache"))
}

pub(crate) fn data_dir(env: &Env) -> Option<PathBuf> {
    Some(env.path("LOCALAPPDATA")?.join("cuprobe"))
}

/// The installer also sets `CUDA_PATH`, which the search reads on every platform.
pub(crate) fn toolkit_roots(env: &Env) -> Vec<PathBuf> {
    let base = env.path("ProgramFiles").map(|dir| dir.join(r"NVIDIA GPU Computing Toolkit\CUDA"));
    base.map(|base| files::newest_first(&base, "v")).unwrap_or_default()
}

pub(crate) fn site_packages(prefix: &Path, _python: &str) -> Vec<PathBuf> {
    vec![prefix.join(r"Lib\site-packages")]
}

/// The newest Visual Studio's compiler, with the variables that its developer prompt would set.
static VISUAL_STUDIO: LazyLock<Option<cc::Tool>> =
    LazyLock::new(|| cc::windows_registry::find_tool(std::env::consts::ARCH, HOST_COMPILER));

/// Outside a developer prompt `cl.exe` is not on `PATH`, and nvcc does not look further.
pub(crate) fn default_host_compiler(env: &Env) -> Option<PathBuf> {
    if env.which(HOST_COMPILER).is_some() {
        return None;
    }
    Some(VISUAL_STUDIO.as_ref()?.path().to_owned())
}

/// What `compiler` needs in order to find its headers and libraries, outside a developer prompt.
pub(crate) fn compiler_variables(env: &Env, compiler: &Path) -> Vec<(OsString, OsString)> {
    if env.get("INCLUDE").is_some() && env.which(HOST_COMPILER).is_some() {
        return Vec::new();
    }
    match &*VISUAL_STUDIO {
        Some(tool) if files::real(tool.path()) == files::real(compiler) => {
            tool.get_envs().map(|(name, value)| (name.into(), value.into())).collect()
        }
        _ => Vec::new(),
    }
}

/// A child's output as text.
pub(crate) fn text_of(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace("\r\n", "\n")
}

pub(crate) fn compiler_dirs(_: &Env) -> Vec<PathBuf> {
    Vec::new()
}

pub(crate) fn driver_dirs(_: &Env) -> Vec<PathBuf> {
    Vec::new()
}

pub(crate) fn complete_wheel_layout(_: &Path) -> io::Result<()> {
    Ok(())
}

pub(crate) fn stamp(meta: &Metadata) -> String {
    format!("{} {} {}", meta.len(), meta.creation_time(), meta.last_write_time())
}

pub(crate) fn change_time(meta: &Metadata) -> Option<std::time::SystemTime> {
    meta.modified().ok()
}

pub(crate) fn generation(meta: &Metadata) -> u64 {
    meta.creation_time()
}

/// Access lists are not examined; the default cache lies in the user's own profile.
pub(crate) fn is_private(_: &Metadata) -> bool {
    true
}

pub(crate) fn is_same_file(_: &File, path: &Path) -> bool {
    path.exists()
}

pub(crate) fn can_open(path: &Path) -> bool {
    path.exists()
}

pub(crate) fn create_private_dir(path: &Path) -> io::Result<()> {
    fs::create_dir(path)
}

pub(crate) fn create_private_dirs(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path)
}

pub(crate) fn make_executable(_: &Path) -> io::Result<()> {
    Ok(())
}

pub(crate) fn volume(_: &Path) -> io::Result<Volume> {
    Ok(Volume { noexec: false, free_bytes: None, free_inodes: None })
}

pub(crate) fn is_out_of_descriptors(cause: &io::Error) -> bool {
    const ERROR_TOO_MANY_OPEN_FILES: i32 = 4;
    cause.raw_os_error() == Some(ERROR_TOO_MANY_OPEN_FILES)
}

pub(crate) fn was_killed(_: ExitStatus) -> bool {
    false
}

pub(crate) fn was_terminated(_: ExitStatus) -> bool {
    false
}

pub(crate) fn limits_on(_: Resource) -> Vec<(&'static str, u64)> {
    Vec::new()
}

/// Windows has no watchdog: what a killed caller leaves is swept by a later one.
pub(crate) struct Janitor;

impl Janitor {
    pub(crate) fn start(_: &Env, _: &Path) -> Self {
        Self
    }

    pub(crate) fn clean_up_now(&mut self) {}
}

pub(crate) fn link_dir(target: &Path, link: &Path) -> io::Result<()> {
    std::os::windows::fs::symlink_dir(target, link)
}
