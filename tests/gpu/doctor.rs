//! The doctor, with real kernels.

use crate::{ask, ask_with};
use serde_json::Value;
use std::path::PathBuf;

/// The codes of the doctor's checks that did not pass.
fn findings(args: &str, vars: &[(&str, &str)]) -> Vec<Value> {
    let report = ask_with(args, vars);
    let checks = report["checks"].as_array().unwrap().iter();
    checks.filter(|check| !check["code"].is_null()).map(|check| check["code"].clone()).collect()
}

#[test]
#[ignore = "needs a real GPU"]
fn the_doctor_passes_with_machine_code_and_with_ptx() {
    for args in
        ["doctor --strict", "doctor --strict --arch native", "doctor --strict --arch compute_80"]
    {
        let report = ask(args);
        assert_eq!(report["ok"], true, "{report:#}");
    }
}

#[test]
#[ignore = "needs a real GPU"]
fn the_doctor_names_hidden_devices_a_stub_and_a_wrong_target() {
    assert_eq!(findings("doctor", &[("CUDA_VISIBLE_DEVICES", "")]), ["devices-hidden"]);
    assert_eq!(findings("doctor --arch 100", &[]), ["no-kernel-image"]);

    let dir = tempfile::tempdir().unwrap();
    let libraries = PathBuf::from(ask("toolkits")["toolkits"][0]["library_dir"].as_str().unwrap());
    std::fs::copy(libraries.join("stubs/libcuda.so"), dir.path().join("libcuda.so.1")).unwrap();
    assert_eq!(
        findings("doctor", &[("LD_LIBRARY_PATH", dir.path().to_str().unwrap())]),
        ["stub-driver"]
    );
}

#[test]
#[ignore = "needs a real GPU"]
fn the_doctor_names_the_variables_that_force_or_forbid_ptx() {
    for name in ["CUDA_FORCE_PTX_JIT", "CUDA_DISABLE_PTX_JIT"] {
        let report = ask_with("doctor", &[(name, "1")]);
        let mut checks = report["checks"].as_array().unwrap().iter();
        let finding = checks.find(|check| !check["code"].is_null()).unwrap();
        assert_eq!(finding["fix"], format!("unset {name}"), "{report:#}");
        assert!(finding["tried"].is_string());
    }
}

#[test]
#[ignore = "needs a real GPU, PyTorch, CMake and cuBLAS"]
fn the_doctor_proves_pytorch_cmake_and_cublas() {
    let report = ask("doctor --strict --for pytorch,cmake,cublas");
    assert_eq!(report["ok"], true, "{report:#}");
}

#[test]
#[ignore = "needs a real GPU, and PyTorch"]
fn the_doctor_proves_the_python_environment() {
    let report = ask("doctor --strict --for python");
    assert_eq!(report["ok"], true, "{report:#}");
    assert!(report.to_string().contains("convolves with cuDNN"), "{report:#}");
}
