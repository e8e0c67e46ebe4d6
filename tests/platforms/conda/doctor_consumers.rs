//! `doctor --for`. The tests with PyTorch are in `python/tests/with_pytorch.py`.

use crate::support::{doctor::*, *};

const ARGS: &str = "--compile-only --arch 80";

fn conda(release: &str) -> Machine {
    with_kernel(Machine::without_gpu().with_toolkit(&kit::root(release)))
}

#[test]
fn a_stub_that_only_nvcc_finds_is_offered_to_the_host_compiler() {
    let build = "echo 'int main() {}' >main.cpp; g++ main.cpp -lcuda";
    let finding = conda("12.9").fails_until_cured(
        build,
        &format!("{ARGS} --for driver-api"),
        "fail driver-api not-on-path",
    );
    assert!(mentions(&finding["fix"], "LIBRARY_PATH=") && mentions(&finding["fix"], "/stubs"));
}

#[test]
fn a_shared_runtime_that_the_loader_misses_is_offered_a_path() {
    let build = "nvcc -arch=sm_80 -cudart shared k.cu; ./a.out";
    let args = format!("{ARGS} --for shared-runtime");
    let finding = conda("12.9").fails_until_cured(build, &args, "fail shared-runtime not-on-path");
    assert!(mentions(&finding["message"], "where the loader does not look"));
}

#[test]
fn a_toolkit_off_the_path_is_a_note_and_fails_for_cmake() {
    let machine =
        Machine::without_gpu().var("PATH", "/usr/bin:/bin").var("CUDA_HOME", kit::root("12.9"));
    let machine = with_project(machine, &kit::cmake_bin());
    machine.note(ARGS, "not-on-path");
    let build = format!("{CONFIGURE}; nvcc k.cu");
    machine.fails_until_cured(&build, &format!("{ARGS} --for cmake"), "fail cmake not-on-path");
}

#[test]
fn the_nvcc_that_cmake_finds_beside_the_compiler_is_named() {
    let machine = with_project(conda("12.9"), &kit::cmake_bin());
    script(
        machine.path("usr/bin/nvcc"),
        &format!("exec {}/bin/nvcc \"$@\"", kit::root("13.0").display()),
    );
    let machine = machine.var("CXX", link("/usr/bin/g++", machine.path("usr/bin/g++")));
    let finding = machine.fails_until_cured(
        CONFIGURE,
        &format!("{ARGS} --for cmake"),
        "fail cmake toolkit-conflict",
    );
    assert!(mentions(&finding["message"], "usr/bin/nvcc"));
}

#[test]
fn cmake_3_22_does_not_know_native() {
    let machine = Machine::new(H100).with_toolkit(&kit::root("12.9")).var("CUDAARCHS", "native");
    let machine = with_project(machine, &kit::install("cmake-3.22").join("cmake/data/bin"));
    assert!(mentions(&machine.note("--compile-only", "consumer-failed")["message"], "3.22.6"));
    let finding = machine.fails_until_cured(
        CONFIGURE,
        "--compile-only --for cmake",
        "fail cmake consumer-failed",
    );
    assert_eq!(finding["fix"], "export CUDAARCHS=90-real");
}

#[test]
fn a_too_new_cxx_fails_the_real_cc_crate_until_the_fix_sets_cxx() {
    let too_new = kit::root("gcc-14").join("bin/x86_64-conda-linux-gnu-g++");
    let machine = builds::with_cargo(&conda("12.0")).var("HOST_CXX", too_new);
    machine.file("Cargo.toml", "[package]\nname = 'plain-cc'\nedition = '2024'\n[workspace]\n[build-dependencies]\ncc = '1'");
    machine.file("Cargo.lock", include_str!("../../../examples/cargo/Cargo.lock"));
    machine.file(
        "build.rs",
        r#"fn main() { cc::Build::new().cuda(true).file("a.cu").compile("a"); }"#,
    );
    machine.file("a.cu", r#"__global__ void k() {} extern "C" void go() { k<<<1, 1>>>(); }"#);
    machine.file("src/main.rs", r#"unsafe extern "C" { safe fn go(); } fn main() { go() }"#);
    let args = format!("{ARGS} --for cargo");
    let finding =
        machine.fails_until_cured("cargo build", &args, "fail cargo host-compiler-unsupported");
    assert!(mentions(&finding["fix"], "export CXX="));
}
