//! The directives that a build script prints for Cargo.

use crate::{
    Arch, Cuprobe, Target, Warning,
    host::{
        cache,
        env::{Env, absolute},
        files,
    },
    model::arch::table::ARCHS,
    toolkit::{flags, nvcc::Nvcc, search},
};
use std::{
    collections::BTreeSet,
    ffi::OsStr,
    fmt::Display,
    path::{Path, PathBuf},
};

/// Prints one directive. Cargo has no escapes, so a value that would start another line, or that
/// is not UTF-8, is left out.
pub(super) fn directive(key: &str, value: impl AsRef<OsStr>) {
    if let Some(value) = value.as_ref().to_str()
        && !value.contains(['\n', '\r'])
    {
        // The single colon also serves crates whose rust-version is below 1.77.
        println!("cargo:{key}={value}");
    }
}

pub(super) fn warn(warnings: &[Warning]) {
    for warning in warnings {
        let fix = warning.fix.as_ref().map(|fix| format!(" (fix: {fix})")).unwrap_or_default();
        directive(
            "warning",
            format!("[{}] {}{fix}", warning.code, warning.message).replace(char::is_control, " "),
        );
    }
}

/// Shows what a compiler printed.
pub(super) fn pass_on(diagnostics: &str) {
    for line in diagnostics.lines().filter(|line| !line.trim().is_empty()) {
        directive("warning", line.replace(char::is_control, " "));
    }
}

pub(super) fn rerun_on_change(probe: &Cuprobe, nvcc: Option<&Nvcc>) {
    let env = &probe.env;
    let mut variables = env.reads();
    let mut tools = Vec::new();
    if let Some(nvcc) = nvcc {
        // These are read by their prefix, which shows only those that are set.
        variables.extend(flags::VARIABLES.map(String::from));
        tools.push(nvcc.caller.candidate.path.clone());
        tools.push(search::nvcc_in(&nvcc.bin()));
        tools.extend(nvcc.caller.ccbin.clone());
    }
    for name in variables {
        directive("rerun-if-env-changed", name);
    }

    let snapshot = probe.snapshot.as_ref().map(absolute).or_else(|| env.path("CUPROBE_SNAPSHOT"));
    // A path that is missing, or that changes by itself, would rerun the script on every build.
    let cache = cache::location(env);
    let is_steady = |path: &PathBuf| {
        path.is_file()
            && !files::is_virtual(path)
            && !cache.as_ref().is_some_and(|dir| path.starts_with(dir))
    };
    let steady: BTreeSet<_> = tools.into_iter().chain(snapshot).filter(is_steady).collect();
    for path in steady {
        directive("rerun-if-changed", path);
    }
}

pub(super) fn set_cfg(name: &str, values: impl IntoIterator<Item = impl Display>) {
    for value in values {
        directive("rustc-cfg", format!("{name}=\"{value}\""));
    }
}

pub(super) fn set_cfgs(targets: &[Target]) {
    for name in ["arch", "arch_at_least", "feature", "compiles"] {
        directive("rustc-check-cfg", format!("cfg(cuprobe_{name}, values(any()))"));
    }
    let mut archs = Vec::new();
    for target in targets {
        // `sm_90a` counts as `sm_90` too.
        archs.extend([target.arch, Arch::from(target.arch.capability())]);
    }
    archs.sort();
    archs.dedup();
    set_cfg("cuprobe_arch", archs);
    set_cfg("cuprobe_arch_at_least", reached_by_all(targets));
}

/// The archs that no target is older than.
pub(super) fn reached_by_all(targets: &[Target]) -> Vec<Arch> {
    let capabilities = targets.iter().map(|target| target.arch.capability().canonical());
    let Some(lowest) = capabilities.min() else { return Vec::new() };
    let mut reached = vec![Arch::from(lowest)];
    for facts in ARCHS.iter() {
        if facts.first_toolkit.is_some() && facts.capability.canonical() <= lowest {
            reached.push(Arch::from(facts.capability));
        }
    }
    reached.sort();
    reached.dedup();
    reached
}

pub(super) fn search_native(dir: &Path) {
    directive("rustc-link-search", format!("native={}", dir.display()));
}

/// For a toolkit's libraries, and its stub of the driver.
pub(super) fn link_search(libraries: &Path) {
    let libraries = files::real(libraries);
    for dir in [&libraries, &libraries.join("stubs")] {
        if dir.is_dir() {
            search_native(dir);
        }
    }
}

/// Takes Cargo's own directories out of the search paths. They differ between profiles and hold
/// no tool, and would keep the cache from serving one profile with another's compiles.
pub(super) fn remove_own_dirs(env: &mut Env) {
    let is_cargo_s = |dir: &PathBuf| dir.ancestors().any(|it| it.join(".cargo-lock").exists());
    for name in ["PATH", "LD_LIBRARY_PATH"] {
        let Some(value) = env.get(name) else { continue };
        let mut dirs = Vec::new();
        for dir in std::env::split_paths(value) {
            // Each of rustup's proxies adds its directory again.
            if !is_cargo_s(&dir) && !dirs.contains(&dir) {
                dirs.push(dir);
            }
        }
        if let Ok(value) = std::env::join_paths(dirs) {
            env.set(name, value);
        }
    }
}
