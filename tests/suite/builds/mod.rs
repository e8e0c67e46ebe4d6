//! Builds of whole projects: `sources()`, the real Cargo, CMake and Meson.

mod cargo;
mod cmake;
mod sources;

use crate::support::*;
use std::path::Path;

/// With the command on `PATH`, and no GPU.
fn build_machine() -> Machine {
    Machine::without_gpu().prepend("PATH", Path::new(machine::BINARY).parent().unwrap())
}

#[track_caller]
fn ok(run: Run) -> Run {
    assert_eq!(run.status, 0, "{}\n{}", run.stdout, run.stderr);
    run
}

/// The targets of the GPU code in a built file, such as `sm_80 sass`.
fn targets_in(machine: &Machine, path: &str) -> Vec<String> {
    let answer = machine.run(&format!("inspect {path} --gpu h100-sxm --json")).json();
    let files = answer["files"].as_array().unwrap_or_else(|| panic!("{answer:#}"));
    let targets = files.iter().flat_map(|file| file["targets"].as_array().unwrap());
    let name =
        |one: &serde_json::Value| format!("{} {}", one["arch"], one["kind"]).replace('"', "");
    let names: std::collections::BTreeSet<_> = targets.map(name).collect();
    names.into_iter().collect()
}

/// The manual's first block of this language.
fn recipe(language: &str) -> &'static str {
    let page = include_str!("../../../docs/build-systems.md");
    page.split_once(&format!("```{language}\n")).unwrap().1.split_once("```").unwrap().0
}

#[test]
#[ignore = "downloads a toolkit on each run; .ci/run includes it"]
fn the_manual_s_meson_recipe_builds_with_a_toolkit_that_cuprobe_installed() {
    let tools = kit::install("meson");
    let machine = crate::install::online(&build_machine()).var("CUPROBE_GPU", "h100-pcie");
    let machine = machine.prepend("PATH", tools.join("bin")).var("PYTHONPATH", &tools);
    machine.file("meson.build", recipe("meson"));
    machine.file("count_blocks.cu", include_str!("../../../examples/cmake/count_blocks.cu"));
    let install = "eval \"$(cuprobe toolkits install 13.0)\"";
    ok(machine.shell(&format!("{install}; meson setup build; meson compile -C build")));
    assert!(machine.shell("build/count_blocks").stdout.starts_with("114 blocks for sm_90\n"));
    assert_eq!(targets_in(&machine, "build/count_blocks"), ["sm_90 sass"]);
}

#[test]
fn the_manual_s_shell_recipe_stops_when_emit_fails() {
    let machine = build_machine();
    machine.file("kernel.cu", "__global__ void k() {}");
    machine.file("recipe.sh", recipe("sh").lines().next().unwrap());
    assert_ne!(machine.shell("sh recipe.sh").status, 0);
    assert!(!machine.path("cwd/kernel.o").exists());
    ok(machine.var("CUPROBE_ARCH", "86").shell("sh recipe.sh"));
    assert_eq!(targets_in(&machine, "kernel.o"), ["sm_86 sass"]);
}
