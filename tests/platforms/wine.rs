//! A Windows machine under Wine. It has NVIDIA's real tools, and stand-ins for Visual Studio.

use super::*;
use std::{fs, process::Stdio};

pub const TOOLKIT: &str = r"C:\Program Files\NVIDIA GPU Computing Toolkit\CUDA\v13.5";
const VISUAL_STUDIO: &str = "Program Files/Microsoft Visual Studio/2022";
const COMPILER_DIR: &str = "VC/Tools/MSVC/14.40/bin/Hostx64/x64";

fn build_command() -> PathBuf {
    // That Rust has no standard library for this target, only its sources.
    let build =
        "build --locked --target x86_64-pc-windows-gnu --target-dir target/cross -Zbuild-std";
    let mut cargo = cross(env!("CARGO"));
    succeed(
        cargo
            .args(build.split(' '))
            .env("RUSTC_BOOTSTRAP", "1")
            .env("CARGO_PROFILE_DEV_DEBUG", "0"),
    );
    Path::new(PROJECT).join("target/cross/x86_64-pc-windows-gnu/debug/cuprobe.exe")
}

fn build_stand_in(source: &str, product: &Path) {
    fs::create_dir_all(product.parent().unwrap()).unwrap();
    let mut compiler = sim::compiler("x86_64-w64-mingw32-gcc", source);
    if product.extension().unwrap() == "dll" {
        let posix = format!("{PROJECT}/tests/sim/windows");
        compiler.args(["-shared", "-I", &posix, "-include", "dlfcn.h"]);
    }
    succeed(compiler.arg("-o").arg(product));
}

fn wine(prefix: &Path, program: &str, args: &[&str]) {
    let mut command = Command::new(program);
    command.args(args).env_clear().env("WINEPREFIX", prefix).env("WINEDEBUG", "-all");
    // Wine's own processes stay for a while, and would keep a pipe open.
    let status = command.stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap();
    assert!(status.success(), "{command:?}");
}

fn install_visual_studio(prefix: &Path) {
    let drive = prefix.join("drive_c");
    let studio = drive.join(VISUAL_STUDIO);
    build_stand_in("windows/cl.c", &studio.join(COMPILER_DIR).join("cl.exe"));
    write(studio.join("VC/Auxiliary/Build/vcvarsall.bat"), "");
    write(studio.join("VC/Auxiliary/Build/vcvars64.bat"), "@set INCLUDE=C:\\Kits\r\n");
    write(studio.join("VC/Auxiliary/Build/Microsoft.VCToolsVersion.default.txt"), "14.40");
    let installer = drive.join("Program Files (x86)/Microsoft Visual Studio/Installer");
    build_stand_in("windows/vswhere.c", &installer.join("vswhere.exe"));

    fs::create_dir_all(drive.join("Kits/lib/10.0/ucrt")).unwrap();
    let key = r"HKLM\SOFTWARE\WOW6432Node\Microsoft\Windows Kits\Installed Roots";
    wine(prefix, "/usr/bin/wine", &["reg", "add", key, "/v", "KitsRoot10", "/d", r"C:\Kits", "/f"]);
}

/// All tests share it, since a new one takes 700 MB and a quarter of a minute.
static PREFIX: LazyLock<PathBuf> = LazyLock::new(|| {
    let (command, prefix) = (build_command(), Path::new(env!("CARGO_TARGET_TMPDIR")).join("wine"));
    install_visual_studio(&prefix);

    let drive = prefix.join("drive_c");
    let toolkit = drive.join(TOOLKIT[3..].replace('\\', "/"));
    if !toolkit.exists() {
        fs::create_dir_all(toolkit.parent().unwrap()).unwrap();
        succeed(Command::new("cp").arg("-al").arg(kit::root("13.5-windows")).arg(toolkit));
    }
    build_stand_in("driver.c", &drive.join("windows/system32/nvcuda.dll"));
    build_stand_in("nvml.c", &drive.join("windows/system32/nvml.dll"));
    build_stand_in(
        "windows/bcryptprimitives.c",
        &drive.join("windows/system32/bcryptprimitives.dll"),
    );
    write(drive.join("cuprobe.exe"), fs::read(command).unwrap());
    prefix
});

/// As outside a developer prompt, neither nvcc nor `cl.exe` is on its `PATH`.
pub fn windows(gpus: &str) -> Machine {
    let machine =
        Machine::new(gpus).unset("TMPDIR").unset("LD_LIBRARY_PATH").unset("CUPROBE_FS_ROOT");
    let start = script(machine.path("start"), r#"exec /usr/bin/wine 'C:\cuprobe.exe' "$@""#);
    // This starts Wine's own processes, if they have ended.
    wine(&PREFIX, "/usr/bin/wine", &["cmd", "/c", "exit"]);
    machine
        .with_program(&start)
        .var("PATH", "/usr/bin:/bin")
        .var("WINEPREFIX", &*PREFIX)
        .var("WINEDEBUG", "-all")
}

/// The directory of `cl.exe`, as Windows names it.
pub fn compiler_dir() -> String {
    format!("C:/{VISUAL_STUDIO}/{COMPILER_DIR}").replace('/', r"\")
}
