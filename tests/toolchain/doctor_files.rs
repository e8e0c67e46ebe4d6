//! `doctor FILE...` with C and C++ files, with several files, and with code from before CUDA 13.

use crate::support::{doctor::*, *};
use std::fs;

const ARGS: &str = "--compile-only --arch 80";

fn healthy() -> Machine {
    Machine::without_gpu().with_linked_copy_of("13.0")
}

#[track_caller]
fn assert_builds(machine: &Machine, files_and_flags: &str) {
    assert_all_pass(&machine.run(&format!("doctor --json {ARGS} {files_and_flags}")).json());
}

#[test]
fn a_kernel_template_of_another_file_is_given_a_flag_that_links_it() {
    // These wheels cannot link by themselves either, which must not hide the second fault.
    let machine = Machine::without_gpu().with_toolkit(&kit::root("13.0"));
    let declaration = "template <class T> __global__ void fill(T *p)";
    machine.file("fill.cu", format!("{declaration} {{}}\ntemplate __global__ void fill(int *);"));
    machine.file("main.cu", format!("{declaration};\nint main() {{ fill<int><<<1, 1>>>(0); }}"));
    let (found, trials) = machine.findings_and_trials(&format!("{ARGS} main.cu -- fill.cu"));
    let [link, source] = &found[..] else { panic!("{found:#?}") };
    let (for_link, flag) = (link["fix"].as_str().unwrap(), "-static-global-template-stub=false");
    assert_eq!(source["fix"], format!("{for_link}  # and add {flag} to nvcc's flags"));
    assert_eq!(trials.len(), 2, "{trials:#?}");
    assert_eq!(machine.shell(&format!("{for_link}; nvcc main.cu fill.cu {flag}")).status, 0);
}

#[test]
fn a_cpp_file_goes_to_the_host_compiler_which_does_not_find_cccl() {
    let machine = healthy();
    machine.file("sort.cpp", "#include <thrust/version.h>\nint main() {}");
    let finding = machine.fails_until_cured(
        "g++ -I../kit/include sort.cpp",
        &format!("{ARGS} sort.cpp -- -Wall"),
        "fail source not-on-path",
    );
    assert!(mentions(&finding["message"], "CUDA 13 moved it"), "{finding}");
    assert_eq!(finding["tried"], "it passes with the fix");
    let progress = machine.run(&format!("doctor {ARGS} sort.cpp")).stderr;
    assert!(progress.split_once("trying").unwrap().0.contains("CUDA 13 moved it"), "{progress}");
}

#[test]
fn c_cpp_and_cuda_files_are_linked_together_with_nvcc_s_flags() {
    let machine = healthy();
    machine.file("old.c", "int old(void) { int new = N; return new; }");
    machine.file("go.cu", "__global__ void k() {}\nvoid go() { k<<<N, 1>>>(); }");
    machine.file("main.cpp", "extern \"C\" int old(); void go(); int main() { go(); old(); }");
    let flags = "-- -DN=1 -std=c++17 -lineinfo -Xcompiler -Wall";
    assert_builds(&machine, &format!("main.cpp old.c go.cu {flags}"));
    let without_one = format!("{ARGS} main.cpp old.c {flags}");
    let finding = machine.finding(&without_one, "fail source compile-failed");
    assert!(mentions(&finding["fix"], "undefined reference to `go()'"), "{finding}");
}

/// Builds with each of `cases`. `mine` is a file of the user's that their flags name as an output.
#[track_caller]
fn assert_nothing_changes(machine: &Machine, cases: &[&str]) {
    let program = "#include <stdio.h>\nint main() { fopen(\"ran\", \"w\"); return N - 'n'; }";
    machine.file("h.cpp", program);
    machine.file("r.cu", program);
    machine.file("mine", "mine");
    let before = entries(machine.path("cwd"));
    for case in cases {
        assert_builds(machine, case);
        assert_eq!(entries(machine.path("cwd")), before, "{case}");
        assert_eq!(fs::read_to_string(machine.path("cwd/mine")).unwrap(), "mine", "{case}");
    }
}

#[test]
fn the_host_compiler_s_flags_write_nothing_of_the_user_s() {
    let machine = healthy();
    machine.file("outer.rsp", "'-DN=(1 + 1)' @inner.rsp");
    machine.file("inner.rsp", "-MD \"-MF\" mine\n-o mine -Wl,@linker.rsp");
    machine.file("linker.rsp", "-Map mine");
    let cases = [
        "h.cpp -- -DN=1 -MD -MFmine -Werror -omine -save-temps=cwd -Xlinker -Map -Xlinker mine",
        "h.cpp -- -DN=1 -Wp,-MMD,mine -Wl,-Map=mine -Wa,-adhln=mine -fdump-tree-original=mine",
        "h.cpp -- @outer.rsp",
    ];
    assert_nothing_changes(&machine, &cases);
}

#[test]
fn nvcc_s_flags_run_nothing_and_write_nothing_of_the_user_s() {
    let machine = healthy();
    // To nvcc, single quotes are part of the value.
    machine.file("n.rsp", "-DN='n'");
    machine.file("run.rsp", "\"-run\" --options-file=deps.rsp");
    machine.file("deps.rsp", "-MD -MF mine -o mine");
    let cases = [
        "r.cu -- -optf n.rsp,run.rsp -Xlinker -Map,mine",
        "r.cu -- -c -optf n.rsp -optf deps.rsp -Xcompiler -save-temps=cwd",
        r"h.cpp -- -DN=1 -Xcompiler '-MD -MF mine' '--compiler-options=-Wl\,-Map=mine'",
    ];
    assert_nothing_changes(&machine, &cases);

    fs::create_dir(machine.path("my temp")).unwrap();
    assert_nothing_changes(&machine.var("TMPDIR", machine.path("my temp")), &cases[..1]);
    assert!(!machine.path("my").exists());

    machine.file("loop.rsp", "-optf loop.rsp");
    machine.finding(&format!("{ARGS} r.cu -- -optf loop.rsp"), "fail source bad-param");
}

#[test]
fn a_cpp_file_gets_the_flags_that_nvcc_would_give_it() {
    let machine = healthy();
    machine.file("b.cu", "");
    machine.file(
        "a.cpp",
        "#if defined(__NVCC__) || __has_include(<thrust/version.h>)\n#error nvcc's own\n#endif\n\
        int pair[] = {P};\nstatic_assert(sizeof(S) == 4 && sizeof(pair) == 8, \"\");\n\
        int main() { int idle; }",
    );
    let args = r#"a.cpp b.cu -- -c '-DS="a,b"' '-DP=1\,2' -Xcompiler -Wall"#;
    assert_builds(&machine, args);
    for (flag, said) in [("-Werror all-warnings", "idle"), ("-march=haswell", "Unknown option")] {
        let finding =
            machine.finding(&format!("{ARGS} {args} {flag}"), "fail source compile-failed");
        assert!(finding.to_string().contains(said), "{finding}");
    }
}

#[test]
#[ignore = "runs the doctor many times; .ci/release runs it"]
fn host_files_fail_where_the_user_s_own_build_would() {
    let machine = healthy();
    machine.file("sine.c", "#include <math.h>\nint main(int n, char **v) { return sin(n); }");
    machine.finding(&format!("{ARGS} sine.c"), "fail source compile-failed");
    assert_builds(&machine, "sine.c -- -lm");

    machine.file("kernel.cpp", "__global__ void k() {}");
    let finding = machine.finding(&format!("{ARGS} kernel.cpp"), "fail source compile-failed");
    assert!(mentions(&finding["fix"], "-x cu"), "{finding}");
    assert_builds(&machine, "kernel.cpp -- -x cu");

    machine.file("own.cpp", "int main() { return OWN; }");
    script(machine.path("cwd/own/g++"), "exec /usr/bin/g++ -DOWN=0 \"$@\"");
    assert_builds(&machine, "own.cpp -- -ccbin own/g++");
}

#[test]
fn what_cuda_13_removed_is_named_with_no_trial() {
    let machine = healthy();
    machine.file(
        "clock.cpp",
        "#include <cuda_runtime.h>\nint f(cudaDeviceProp p) { return p.clockRate; }",
    );
    machine.file("context.cu", "#include <cuda.h>\nvoid f(CUcontext *c) { cuCtxCreate(c, 0, 0); }");
    for (file, fix) in [("clock.cpp", "cudaDevAttrClockRate"), ("context.cu", "&context, NULL")] {
        let (found, trials) = machine.findings_and_trials(&format!("{ARGS} {file}"));
        assert!(mentions(&found[0]["message"], "CUDA 13"), "{found:#?}");
        assert!(mentions(&found[0]["fix"], fix), "{found:#?}");
        assert!(trials.is_empty(), "{trials:#?}");
    }
}
