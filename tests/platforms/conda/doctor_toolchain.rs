//! Each test breaks a real toolchain in one way.

use crate::support::{doctor::*, *};

const ARGS: &str = "--compile-only";

#[test]
fn a_too_new_gcc_is_named_in_any_language_and_another_is_tried() {
    let (old, new) =
        (kit::root("12.0"), kit::root("gcc-14").join("bin/x86_64-conda-linux-gnu-g++"));
    let machine = Machine::new(H100).with_toolkit(&old);
    let machine = machine.var("NVCC_PREPEND_FLAGS", format!("-O2 -ccbin={}", new.display()));
    let expected = "fail host-compiler host-compiler-unsupported";
    let finding = machine.is_cured(ARGS, expected);
    assert!(
        mentions(&finding["message"], "CUDA 12.0 accepts gcc up to 12")
            && mentions(&finding["message"], "gcc 14.")
    );
    assert!(mentions(&finding["fix"], "'-O2 -ccbin ") && mentions(&finding["fix"], "export CXX="));
    in_another_language(&machine, &old.join("bin/nvcc")).finding(ARGS, expected);
}

#[test]
fn glibc_2_41_with_an_older_toolkit_is_named() {
    let machine = Machine::new(H100).with_toolkit(&kit::root("12.9"));
    let flags = format!("-ccbin {}", compiler_over(&machine, "glibc-2.41").display());
    let machine = machine.var("NVCC_PREPEND_FLAGS", flags);
    machine.is_cured(ARGS, "fail compile glibc-conflict");
    in_another_language(&machine, &kit::root("12.9").join("bin/nvcc"))
        .finding(ARGS, "fail compile glibc-conflict");
}
