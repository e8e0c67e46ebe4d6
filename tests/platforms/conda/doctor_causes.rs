//! Real code fails where one bare kernel builds, or fails for a cause that only a trial shows.
//! Each test first sees that failure.

use crate::support::{doctor::*, *};

const ARGS: &str = "--compile-only --arch 80";

fn healthy() -> Machine {
    with_kernel(Machine::without_gpu().with_toolkit(&kit::root("13.5")))
}

#[test]
fn an_old_runtime_that_the_linker_finds_first_is_named() {
    let (machine, old) = (healthy(), kit::root("12.0").join("lib"));
    let machine =
        machine.with_copy_of("13.5").var("LIBRARY_PATH", &old).var("LD_LIBRARY_PATH", &old);
    machine.file(
        "v.cu",
        "int main() { int v; cudaRuntimeGetVersion(&v); return v != CUDART_VERSION; }",
    );
    let build = "nvcc -c v.cu; g++ v.o -lcudart; ./a.out";
    let finding = machine.fails_until_cured(build, ARGS, "warn search-paths wrong-file");
    assert!(mentions(&finding["message"], "12.0/lib/libcudart.so is the runtime of CUDA 12"));
    assert!(mentions(&finding["message"], "LIBRARY_PATH"));

    let old_static = kit::include_dir(&kit::root("12.9")).with_file_name("lib");
    let injected = machine
        .unset("LIBRARY_PATH")
        .var("NVCC_PREPEND_FLAGS", format!("-L{}", old_static.display()));
    let finding =
        injected.fails_until_cured("nvcc v.cu; ./a.out", ARGS, "fail host-program wrong-file");
    assert_eq!(finding["fix"], "unset NVCC_PREPEND_FLAGS");
}

#[test]
fn an_old_linker_is_named_with_the_one_that_works() {
    let machine = healthy();
    let old =
        link(kit::root("ld-2.36").join("bin/x86_64-conda-linux-gnu-ld"), machine.path("old/ld"));
    let machine = machine.prepend("PATH", machine.path("old"));
    let finding = machine.fails_until_cured("nvcc k.cu", ARGS, "fail link wrong-file");
    let cause = format!("PATH puts {} first, ahead of /usr/bin/ld", old.display());
    assert!(mentions(&finding["message"], &cause), "{finding}");
}

#[test]
fn an_old_cxx_library_is_named_wherever_it_comes_from() {
    let machine = healthy();
    let old = kit::root("libstdcxx-11").join("lib");
    machine.file(
        "wait.cu",
        "#include <condition_variable>\n\
        void wait(std::condition_variable &c, std::unique_lock<std::mutex> &l) { c.wait(l); }\n\
        int main() {}",
    );
    let on_path = machine.var("LD_LIBRARY_PATH", &old);
    let finding =
        on_path.fails_until_cured("nvcc wait.cu; ./a.out", ARGS, "fail host-program wrong-file");
    assert!(mentions(&finding["message"], "libstdcxx-11/lib/libstdc++.so.6"));

    // Like conda's Python, this loads the C++ library of its own prefix.
    machine.file("python.cpp", "#include <dlfcn.h>\n#include <iostream>\nint main() { return !dlopen(\"./a.so\", RTLD_NOW); }");
    link(&old, machine.path("env/lib"));
    let build = format!(
        "mkdir ../env/bin; g++ python.cpp -Wl,-rpath,{} -o ../env/bin/python3",
        old.display()
    );
    assert_eq!(machine.shell(&build).status, 0);
    let machine = machine.prepend("PATH", machine.path("env/bin"));
    assert!(mentions(&machine.note(ARGS, "wrong-file")["message"], "the active Python loads"));
    let flags = "-shared -Xcompiler -fPIC -o a.so";
    let args = format!("{ARGS} wait.cu -- {flags}");
    machine.fails_until_cured(
        &format!("nvcc wait.cu {flags}; python3"),
        &args,
        "fail source wrong-file",
    );
}
