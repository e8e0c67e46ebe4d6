//! Meson, with an installed toolkit.

use crate::support::{builds::*, *};

#[test]
fn the_manual_s_meson_recipe_builds_with_a_toolkit_that_cuprobe_installed() {
    let tools = kit::install("meson");
    let machine = install::online(&build_machine()).var("CUPROBE_GPU", "h100-pcie");
    let machine = machine.prepend("PATH", tools.join("bin")).var("PYTHONPATH", &tools);
    machine.file("meson.build", recipe("meson"));
    machine.file("count_blocks.cu", include_str!("../../../examples/cmake/count_blocks.cu"));
    let install = "eval \"$(cuprobe toolkits install 13.0)\"";
    ok(machine.shell(&format!("{install}; meson setup build; meson compile -C build")));
    assert!(machine.shell("build/count_blocks").stdout.starts_with("114 blocks for sm_90a\n"));
    assert_eq!(targets_in(&machine, "build/count_blocks"), ["sm_90a sass"]);
}
