//! The commands that `doctor --for pytorch` offers, with a stand-in for PyTorch.

use crate::support::*;
use std::process::Command;

const ARGS: &str = "--compile-only --for pytorch --gpu h100-sxm";

/// An active environment with neither pip nor setuptools. `cuda` is Python's text for the version.
fn with_torch(installer: &str, cuda: &str) -> Machine {
    let machine = Machine::without_gpu().with_linked_copy_of("13.0");
    succeed(Command::new("python3").args(["-m", "venv", "--without-pip"]).arg(machine.path("env")));
    let site = entries(machine.path("env/lib")).remove(0).join("site-packages");
    let module = format!("__version__ = '2.9.0'\nclass version: cuda = {cuda}");
    write(site.join("torch/__init__.py"), module);
    write(site.join("torch-2.9.0.dist-info/METADATA"), "Name: torch\nVersion: 2.9.0\n");
    write(site.join("torch-2.9.0.dist-info/INSTALLER"), installer);
    machine.prepend("PATH", machine.path("env/bin"))
}

#[test]
fn a_build_without_cuda_is_replaced_with_the_tool_that_installed_it() {
    let machine = with_torch("uv", "None");
    let finding = machine.finding(ARGS, "fail pytorch pytorch-mismatch");
    let python = machine.path("env/bin/python3");
    let install = format!("uv pip install --python {} torch==", python.display());
    assert!(mentions(&finding["fix"], &install), "{finding}");
}

#[test]
fn a_build_for_a_later_driver_is_replaced_by_one_for_this_driver() {
    let machine = with_torch("conda", "'13.0'");
    let (found, _) = machine.findings_and_trials(&format!("{ARGS} --driver 12.8"));
    let finding = found.iter().find(|check| check["id"] == "pytorch").unwrap();
    assert!(mentions(&finding["fix"], "conda install"), "{finding}");
    assert!(mentions(&finding["fix"], "cuda-version=12."), "{finding}");
}

#[test]
fn a_python_without_setuptools_is_told_so_with_no_trial() {
    let (found, trials) = with_torch("pip", "'13.0'").findings_and_trials(ARGS);
    assert_eq!([&found[0]["id"], &found[0]["code"]], ["pytorch-extension", "package-missing"]);
    assert!(mentions(&found[0]["fix"], "env/bin/python3 -m pip install setuptools"), "{found:#?}");
    assert!(trials.is_empty(), "{trials:#?}");
}
