//! The directives that a build script prints for Cargo.

use crate::{
    Arch, Cuprobe, Target, Warning,
    host::{cache, env::absolute, files},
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

/// Whether a line of a compiler's opens a diagnostic, and is no report that a flag asked for.
fn is_diagnostic(line: &str) -> bool {
    if line.starts_with("#$ ") {
        return false;
    }
    if line.starts_with("ptxas info") || line.starts_with("nvlink info") {
        return line.contains("Performance Loss");
    }
    let is_severity = |word| ["warning", "error", "note", "remark"].contains(&word);
    line.to_lowercase().split([' ', ':']).any(is_severity)
        || line.starts_with("In file included")
        || line.contains(": In ")
        || line.contains("required from")
}

/// The lines of diagnostics, and the others. An indented line goes with the one before it.
fn split_output(said: &str) -> (Vec<&str>, Vec<&str>) {
    let (mut diagnostics, mut others, mut is_in_diagnostic) = (Vec::new(), Vec::new(), false);
    for line in said.lines().filter(|line| !line.trim().is_empty()) {
        if !line.starts_with(char::is_whitespace) {
            is_in_diagnostic = is_diagnostic(line);
        }
        if is_in_diagnostic { &mut diagnostics } else { &mut others }.push(line);
    }
    (diagnostics, others)
}

/// Shows a compiler's diagnostics as warnings. The rest of what it printed is for `cargo build -vv`.
pub(super) fn pass_on(said: &str) {
    let (diagnostics, others) = split_output(said);
    for line in diagnostics {
        directive("warning", line.replace(char::is_control, " "));
    }
    for line in others {
        eprintln!("{line}");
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

#[cfg(test)]
mod tests {
    #[test]
    fn only_diagnostics_are_warnings() {
        let warnings = [
            "k.cu(2): warning #177-D: variable \"idle\" was declared but never referenced",
            "  int idle;",
            "          detected during instantiation of \"void k<T>()\"",
            "In file included from k.cu:1:",
            "k.h: In function 'int f()':",
            "k.h:1:9: note: '#pragma message: slow'",
            "nvcc warning : incompatible redefinition for option 'std'",
            "ptxas info    : (C7510) Potential Performance Loss: wgmma instructions are serialized",
        ];
        let others = [
            "#$ gcc -E -D warning k.cu",
            "ptxas info    : Function properties for warning",
            "    0 bytes stack frame, 0 bytes spill stores",
        ];
        let said = [&others[..], &warnings, &others].concat().join("\n");
        assert_eq!(super::split_output(&said), (warnings.into(), others.repeat(2)));
    }
}
