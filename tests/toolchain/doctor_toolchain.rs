//! Each test breaks a real toolchain in one way.

use crate::support::{doctor::*, *};
use std::{fs, path::Path};

const ARGS: &str = "--compile-only";

fn healthy() -> Machine {
    Machine::new(H100).with_toolkit(&kit::root("13.5"))
}

/// Offers a toolkit where the search will come to it last.
fn also_installed(machine: &Machine, root: &Path) {
    link(root, machine.path("root/opt/cuda"));
}

#[test]
fn the_toolkit_under_test_passes_with_no_warning_and_nothing_changed() {
    let machine = Machine::new(H100).without(sim::DRIVER);
    if *kit::RELEASE == "13.0" {
        let finding = machine.is_cured(ARGS, "fail link toolkit-layout");
        assert_eq!(finding["tried"], "with that -L, it links");
    } else {
        assert_all_pass(&machine.json("doctor --compile-only --strict"));
    }
    assert!(
        machine.is_clean()
            && !machine.path("cache").exists()
            && entries(machine.path("home")).is_empty()
    );
}

#[test]
fn no_toolkit_is_one_failure_and_the_rest_is_skipped() {
    let machine = healthy().without_toolkit();
    assert_eq!(
        machine.finding(ARGS, "fail toolkit nvcc-not-found")["fix"],
        "cuprobe toolkits install"
    );
    let report = machine.library().doctor().unwrap();
    let skipped: Vec<_> =
        report.checks.iter().filter(|check| check.status == cuprobe::Status::Skip).collect();
    assert_eq!((report.ok, skipped.len(), report.checks.len()), (false, 11, 15));
    assert!(skipped.iter().all(|check| check.message == "toolkit failed"));
    healthy().var("CUDACXX", "/gone/nvcc").is_cured(ARGS, "fail toolkit nvcc-not-found");
}

#[test]
#[ignore = "runs the doctor many times; .ci/release runs it"]
fn variables_that_disagree_or_lead_nowhere_warn() {
    let machine =
        Machine::new(H100).with_toolkit(&kit::root("13.0")).var("CUDA_HOME", kit::root("13.5"));
    let finding = machine.is_cured(ARGS, "warn toolkit-agreement toolkit-conflict");
    assert!(mentions(&finding["message"], "13.5.37") && mentions(&finding["message"], "13.0.88"));
    healthy().var("CUDA_HOME", "/gone").is_cured(ARGS, "warn toolkit-agreement nvcc-not-found");
    machine.finding("--compile-only --strict", "fail toolkit-agreement toolkit-conflict");
}

#[test]
fn an_nvcc_on_path_that_compiles_nothing_fails_beside_a_good_toolkit() {
    let machine = with_kernel(healthy().var("CUDA_HOME", kit::root("13.5")));
    let nvcc = kit::clone_of(&kit::root("13.5"), &machine.path("broken"));
    fs::remove_file(machine.path("broken/nvvm")).unwrap();
    let machine = machine.prepend("PATH", nvcc.parent().unwrap());
    machine.fails_until_cured("nvcc k.cu", ARGS, "fail toolkit-agreement toolkit-conflict");
}

#[test]
#[ignore = "runs the doctor many times; .ci/release runs it"]
fn mixed_wheels_are_named_in_any_language() {
    let mixed = kit::root("mixed");
    let machine = Machine::new(H100).with_toolkit(&mixed);
    let foreign = in_another_language(&machine, &mixed.join("bin/nvcc"));
    assert!(mentions(
        &foreign.finding(ARGS, "fail compile toolkit-mixed")["evidence"],
        "Hafhccbegrq"
    ));
    also_installed(&machine, &kit::root("13.5"));
    let finding = machine.is_cured(ARGS, "fail compile toolkit-mixed");
    assert!(
        mentions(&finding["message"], "nvcc is 13.0, but nvvm is 13.5")
            && mentions(&finding["tried"], "13.5")
    );
}

#[test]
#[ignore = "runs the doctor many times; .ci/release runs it"]
fn a_foreign_nvvm_or_crt_is_found_without_pip_s_records() {
    for part in ["nvvm", "include/crt"] {
        let (machine, original) = (Machine::new(H100), kit::root("13.0"));
        let root = machine.path("kit");
        kit::clone_of(&original, &root);
        fs::remove_file(root.join("include")).unwrap();
        for header in entries(original.join("include")) {
            link(&header, root.join("include").join(header.file_name().unwrap()));
        }
        fs::remove_file(root.join(part)).unwrap();
        link(kit::root("13.5").join(part), root.join(part));
        machine.with_toolkit(&root).finding(ARGS, "fail compile toolkit-mixed");
    }
}

#[test]
#[ignore = "runs the doctor many times; .ci/release runs it"]
fn a_linked_nvcc_and_a_missing_part_fail() {
    let machine = healthy();
    link(kit::root("13.5").join("bin/nvcc"), machine.path("linked/nvcc"));
    machine.prepend("PATH", machine.path("linked")).is_cured(ARGS, "fail toolkit toolkit-layout");

    for (part, check) in [("include", "compile"), ("nvvm", "compile"), ("lib", "link")] {
        let root = machine.path(format!("without-{part}"));
        kit::clone_of(&kit::root("13.5"), &root);
        fs::remove_file(root.join(part)).unwrap();
        machine.with_toolkit(&root).finding(ARGS, &format!("fail {check} toolkit-layout"));
    }
}

#[test]
fn a_missing_or_half_host_compiler_is_named_in_any_language() {
    let nvcc = kit::root("13.5").join("bin/nvcc");
    let machine = healthy().with_only(&["as", "ld"]).var("NVCC", &nvcc);
    let expected = "fail host-compiler host-compiler-missing";
    assert!(machine.finding(ARGS, expected)["tried"].is_null());
    in_another_language(&machine, &nvcc).finding(ARGS, expected);

    // Told to look for its parts elsewhere, a real gcc finds no cc1plus.
    script(machine.path("half/gcc"), "GCC_EXEC_PREFIX=/gone/ exec /usr/bin/gcc \"$@\"");
    link("/usr/bin/g++", machine.path("half/g++-12"));
    let finding = machine.prepend("PATH", machine.path("half")).is_cured(ARGS, expected);
    assert!(
        mentions(&finding["message"], "cannot compile C++")
            && mentions(&finding["tried"], "g++-12")
    );
}

#[test]
#[ignore = "runs the doctor many times; .ci/release runs it"]
fn a_compiler_that_only_a_variable_names_fails() {
    let machine =
        healthy().with_only(&["as", "ld"]).var("NVCC", kit::root("13.5").join("bin/nvcc"));
    machine
        .var("CUDAHOSTCXX", "/usr/bin/g++")
        .is_cured(ARGS, "fail host-compiler host-compiler-missing");
}

#[test]
fn a_target_that_the_toolkit_lacks_points_to_one_that_has_it() {
    let machine = Machine::new(H100).with_toolkit(&kit::root("13.0"));
    let expected = "fail targets arch-unsupported";
    assert!(mentions(
        &machine.finding("--compile-only --arch 70", expected)["fix"],
        "cuprobe toolkits install 12.9 && export"
    ));
    machine.finding("--compile-only --gpu h100-sxm --arch 80", "fail targets no-kernel-image");
    let args = "--compile-only --arch 107a";
    assert!(mentions(
        &machine.finding(args, expected)["fix"],
        "cuprobe toolkits install 13.4 && export"
    ));
    also_installed(&machine, &kit::root("13.5"));
    assert!(mentions(&machine.is_cured(args, expected)["tried"], "CUDA 13.5"));
}

#[test]
#[ignore = "runs the doctor many times; .ci/release runs it"]
fn an_injected_target_or_bad_flag_is_named() {
    let args = "--compile-only --arch 90";
    let appended = healthy().var("NVCC_APPEND_FLAGS", "-O2 -arch sm_80");
    assert_eq!(
        appended.is_cured(args, "fail targets flags-override")["fix"],
        "export NVCC_APPEND_FLAGS=-O2"
    );
    healthy()
        .var("NVCC_PREPEND_FLAGS", "-gencode=arch=compute_80,code=sm_80")
        .finding(args, "warn targets flags-override");
    healthy()
        .var("NVCC_APPEND_FLAGS", "--no-such-flag")
        .is_cured(args, "fail targets flags-override");
}

#[test]
#[ignore = "runs the doctor many times; .ci/release runs it"]
fn a_temp_dir_that_nvcc_cannot_use_fails() {
    let machine = healthy();
    for name in ["a,b", "a$b"] {
        fs::create_dir(machine.path(name)).unwrap();
    }
    fs::create_dir(machine.path("a b")).unwrap();
    assert_all_pass(&machine.var("TMPDIR", machine.path("a b")).json("doctor --compile-only"));
    let expected = "fail temp-dir temp-dir-unusable";
    machine.var("TMPDIR", "/gone").finding(ARGS, "fail temp-dir temp-dir-unusable");
    machine.system_file("tmp/keep", "");
    machine.var("TMPDIR", machine.path("a,b")).is_cured(ARGS, expected);
    for dir in ["a$b", "gone"] {
        machine.var("TMPDIR", machine.path(dir)).finding(ARGS, expected);
    }
}

#[test]
#[ignore = "runs the doctor many times; .ci/release runs it"]
fn targets_are_taken_in_the_documented_order() {
    // A missing header ends each run early, once the targets are known.
    let targets = |machine: &Machine, args: &str| {
        let stopped = machine.var("NVCC_APPEND_FLAGS", "-include gone.h");
        stopped.run(&format!("doctor --compile-only --json {args}")).json()["targets"].to_string()
    };
    let mut machine = healthy();
    for (name, value, expected) in [
        ("TORCH_CUDA_ARCH_LIST", "8.6+PTX", r#"["sm_86","compute_86"]"#),
        ("CUDAARCHS", "80;89-real", r#"["sm_80","compute_80","sm_89"]"#),
        ("CUDA_COMPUTE_CAP", "87", r#"["sm_87"]"#),
        ("CUPROBE_GPU", "b200", r#"["sm_100a"]"#),
        ("CUPROBE_ARCH", "10.1a", r#"["sm_110a"]"#),
    ] {
        machine = machine.var(name, value);
        assert_eq!(targets(&machine, ""), expected);
    }
    assert_eq!(targets(&machine, "--arch 100a"), r#"["sm_100a"]"#);
    assert!(mentions(
        &healthy().var("CUDAARCHS", "8,6").fails("doctor", "bad-arch", 2)["message"],
        "CUDAARCHS"
    ));
}
