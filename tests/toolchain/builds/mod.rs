//! Builds of whole projects: `sources()`, the real Cargo, CMake and Meson.

mod cargo;
mod cmake;
mod ports;
mod sources;

use crate::support::builds::*;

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
