//! The directives that a build script prints for Cargo.

use crate::{
    Arch, Cuprobe, Target, Warning,
    base::map_of,
    host::{cache, env::absolute, files},
    model::arch::table::ARCHS,
    toolkit::{flags, nvcc::Nvcc, search},
};
use std::{collections::BTreeSet, ffi::OsStr, fmt::Display, path::PathBuf};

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
    let steady: BTreeSet<_> = map_of(tools.into_iter().chain(snapshot).filter(is_steady));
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
    let mut archs = BTreeSet::new();
    for target in targets {
        // `sm_90a` counts as `sm_90` too.
        archs.extend([target.arch, Arch::from(target.arch.capability())]);
    }
    set_cfg("cuprobe_arch", archs);
    set_cfg("cuprobe_arch_at_least", reached_by_all(targets));
}

/// The archs that no target is older than.
fn reached_by_all(targets: &[Target]) -> BTreeSet<Arch> {
    let capabilities = targets.iter().map(|target| target.arch.capability().canonical());
    let Some(lowest) = capabilities.min() else { return BTreeSet::new() };
    let mut reached = BTreeSet::from([Arch::from(lowest)]);
    for facts in ARCHS.iter() {
        if facts.first_toolkit.is_some() && facts.capability.canonical() <= lowest {
            reached.insert(Arch::from(facts.capability));
        }
    }
    reached
}

pub(super) fn link_search(nvcc: &Nvcc) {
    let Some(libraries) = nvcc.library_dir() else { return };
    let libraries = files::real(&libraries);
    for dir in [&libraries, &libraries.join("stubs")] {
        if dir.is_dir() {
            directive("rustc-link-search", format!("native={}", dir.display()));
        }
    }
}
