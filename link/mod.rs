//! The part of the build script that links the command for a quick start, on Linux with glibc.

use std::{env, fs, path::Path, process::Command};

fn var(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

/// The linker arguments for the command. They only save time, so any that fails is left out.
pub fn arguments(out: &Path) -> Vec<String> {
    let is_plain_native = var("TARGET").ends_with("-linux-gnu")
        && var("TARGET") == var("HOST")
        && var("RUSTC_LINKER").is_empty()
        && !var("CARGO_CFG_TARGET_FEATURE").contains("crt-static");
    if !(is_plain_native && cfg!(feature = "cli")) {
        return Vec::new();
    }
    let wanted = [static_unwinder(), hot_code_first(out)].into_iter().flatten();
    wanted.filter(|argument| !argument.contains('\n') && links_with(argument, out)).collect()
}

/// With gcc's unwinder linked in, the command starts without loading `libgcc_s`.
fn static_unwinder() -> Option<String> {
    let found = Command::new("cc").arg("-print-file-name=libgcc_eh.a").output().ok()?.stdout;
    let path = String::from_utf8(found).ok()?;
    Some(format!("-Wl,--whole-archive,{},--no-whole-archive", path.trim()))
}

/// Puts the functions of a quick answer side by side, so that fewer pages are faulted in.
fn hot_code_first(out: &Path) -> Option<String> {
    let patterns = include_str!("hot-functions.txt").lines().filter(|line| !line.starts_with('#'));
    let sections: String =
        patterns.map(|name| format!("*(.text.{name} .text.unlikely.{name})\n")).collect();
    let script = out.join("hot.ld");
    fs::write(
        &script,
        format!("SECTIONS {{ .text.hot : {{\n{sections}}} }} INSERT BEFORE .text;\n"),
    )
    .ok()?;
    Some(format!("-T{}", script.to_str()?))
}

/// Whether an empty program links and runs with the user's flags. gold and mold refuse the script.
fn links_with(argument: &str, out: &Path) -> bool {
    let succeeds = |command: &mut Command| command.output().is_ok_and(|end| end.status.success());
    let flags = var("CARGO_ENCODED_RUSTFLAGS");
    let (source, program) = (out.join("trial.rs"), out.join("trial"));
    let mut rustc = Command::new(var("RUSTC"));
    rustc.args(flags.split('\x1f').filter(|flag| !flag.is_empty())).arg("--cap-lints=allow");
    rustc.arg(format!("-Clink-arg={argument}")).arg(&source).arg("-o").arg(&program);
    let works = fs::write(&source, "fn main() {}").is_ok()
        && succeeds(&mut rustc)
        && succeeds(Command::new(&program).current_dir(out));
    let _ = fs::remove_file(program);
    works
}
