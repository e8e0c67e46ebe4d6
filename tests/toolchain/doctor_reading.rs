//! The doctor reads an error before it experiments. Trials are counted, since times vary with load.

use crate::support::*;

const ARGS: &str = "--compile-only --arch 80";

/// With a variable that a blind search would try first.
fn healthy() -> Machine {
    let machine = Machine::without_gpu().with_linked_copy_of("13.0");
    machine.prepend("PATH", kit::cmake_bin()).var("NVCC_PREPEND_FLAGS", "-O1 -DHARMLESS")
}

#[track_caller]
fn assert_first_trial_finds(machine: &Machine, args: &str, fix: &str) {
    let (found, trials) = machine.findings_and_trials(args);
    assert_eq!((found.len(), trials.len()), (1, 1), "{found:#?} {trials:#?}");
    assert_eq!(found[0]["fix"], fix);
    assert!(found[0]["tried"].is_string());
}

#[test]
fn the_flag_that_the_table_has_for_a_message_is_tried_first() {
    let machine = healthy();
    machine.file("traits.cu", "#include <cuda/std/type_traits>");
    let fix = "leave out -std=c++14, and add -std=c++17 to nvcc's flags";
    assert_first_trial_finds(&machine, &format!("{ARGS} traits.cu -- -c -std=c++14"), fix);
}

#[test]
fn a_list_of_archs_loses_only_those_that_the_toolkit_has_dropped() {
    let machine = healthy().var("TORCH_CUDA_ARCH_LIST", "7.0 8.0+PTX");
    assert_first_trial_finds(&machine, "--compile-only", "export TORCH_CUDA_ARCH_LIST=8.0+PTX");
}

#[test]
fn the_cc_crate_s_own_variables_are_followed_and_blamed() {
    let machine = healthy().var("CXX", "distcc g++").var("HOST_CXXFLAGS", "-O2 -fbogus");
    assert_first_trial_finds(&machine, &format!("{ARGS} --for cargo"), "export HOST_CXXFLAGS=-O2");
}

#[test]
#[ignore = "runs the doctor many times; .ci/release runs it"]
fn cmake_s_own_variables_and_needs_are_blamed() {
    let args = format!("{ARGS} --for cmake");
    for (name, value, fix) in [
        ("CUDAFLAGS", "-O2 -gencode arch=compute_52,code=sm_52", "export CUDAFLAGS=-O2"),
        ("CUDAARCHS", "52;80", "export CUDAARCHS=80"),
    ] {
        assert_first_trial_finds(&healthy().var(name, value), &args, fix);
    }

    let machine = healthy().with_only(&["gcc", "g++", "as", "ld"]);
    let machine =
        machine.prepend("PATH", machine.path("kit/bin")).prepend("PATH", kit::cmake_bin());
    for (generator, lacking) in [("Ninja", "no ninja"), ("Unix Makefiles", "no make")] {
        let machine = machine.var("CMAKE_GENERATOR", generator);
        let finding = machine.finding(&args, "fail cmake package-missing");
        assert!(mentions(&finding["message"], lacking), "{finding}");
    }
}

#[test]
fn a_cause_that_one_check_found_is_the_first_trial_of_the_next() {
    // This compiler's error names nothing, so the first check has to search.
    let machine = healthy();
    let body = "case \"$*\" in *-DSITE*) exit 1;; esac; exec /usr/bin/g++ \"$@\"";
    let compiler = script(machine.path("site/g++"), body);
    let machine = machine.var("CXX", compiler).var("CXXFLAGS", "-O2 -DSITE");
    let (found, trials) = machine.findings_and_trials(&format!("{ARGS} --for cargo,cmake"));
    assert_eq!(found.len(), 2, "{found:#?}");
    assert_eq!(found[0]["fix"], found[1]["fix"]);
    let count = |id| trials.iter().filter(|trial| trial.starts_with(id)).count();
    assert!(count("cargo") > 1 && count("cmake") == 1, "{trials:#?}");
}
