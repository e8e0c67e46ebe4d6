//! The directives that a build script prints for Cargo.

use crate::{
    Arch, Cuprobe, Target, Warning,
    host::{cache, env::absolute, files},
    model::arch::table::ARCHS,
    toolkit::{flags, nvcc::Nvcc},
};
use std::{collections::BTreeSet, ffi::OsStr, fmt::Display, path::PathBuf};

/// Prints one directive. Cargo has no escapes, so a value that would start another line, or that
/// is not UTF-8, is left out.
pub(super) fn directive(key: &str, value: impl AsRef<OsStr>) {
    if let Some(value) = value.as_ref().to_str().filter(|value| !value.contains(['\n', '\r'])) {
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

pub(super) fn rerun_on_change(probe: &Cuprobe, nvcc: Option<&Nvcc>) {
    let env = &probe.env;
    // These are read by their prefix, which shows only those that are set.
    let for_nvcc = flags::VARIABLES.into_iter().map(String::from).filter(|_| nvcc.is_some());
    for name in env.reads().into_iter().chain(for_nvcc).collect::<BTreeSet<_>>() {
        directive("rerun-if-env-changed", name);
    }
    let tools = nvcc.into_iter().flat_map(|nvcc| {
        let real = crate::toolkit::search::nvcc_in(&nvcc.bin());
        [nvcc.caller.candidate.path.clone(), real].into_iter().chain(nvcc.caller.ccbin.clone())
    });
    let snapshot = probe.snapshot.as_ref().map(absolute).or_else(|| env.path("CUPROBE_SNAPSHOT"));
    // A path that is missing, or that changes by itself, would rerun the script on every build.
    let cache = cache::location(env);
    let is_steady = |path: &PathBuf| {
        path.is_file()
            && !files::is_virtual(path)
            && !cache.as_ref().is_some_and(|dir| path.starts_with(dir))
    };
    for path in tools.chain(snapshot).filter(is_steady).collect::<BTreeSet<_>>() {
        directive("rerun-if-changed", path);
    }
}

pub(super) fn set_cfg(name: &str, values: impl IntoIterator<Item = impl Display>) {
    values.into_iter().for_each(|value| directive("rustc-cfg", format!("{name}=\"{value}\"")));
}

pub(super) fn set_cfgs(targets: &[Target]) {
    for name in ["arch", "arch_at_least", "feature", "compiles"] {
        directive("rustc-check-cfg", format!("cfg(cuprobe_{name}, values(any()))"));
    }
    let set = |name: &str, archs: BTreeSet<Arch>| set_cfg(name, archs);
    let capabilities = || targets.iter().map(|target| target.arch.capability());
    set(
        "cuprobe_arch",
        targets.iter().map(|target| target.arch).chain(capabilities().map(Arch::from)).collect(),
    );

    let lowest = capabilities().map(|capability| capability.canonical()).min();
    let known =
        ARCHS.iter().filter(|facts| facts.first_toolkit.is_some()).map(|facts| facts.capability);
    let reached = known.chain(lowest).filter(|capability| Some(capability.canonical()) <= lowest);
    set("cuprobe_arch_at_least", reached.map(Arch::from).collect());
}

pub(super) fn link_search(nvcc: &Nvcc) {
    let dirs = nvcc
        .library_dir()
        .into_iter()
        .flat_map(|dir| [files::real(&dir), files::real(&dir).join("stubs")]);
    for dir in dirs.filter(|dir| dir.is_dir()) {
        directive("rustc-link-search", format!("native={}", dir.display()));
    }
}
