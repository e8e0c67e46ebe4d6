//! `doctor FILE.cu -- FLAGS`.

use crate::support::{doctor::*, *};

fn healthy() -> Machine {
    with_kernel(Machine::without_gpu().with_toolkit(&kit::root("13.5")))
}

#[test]
fn a_file_is_built_and_never_run_and_nothing_is_written_beside_it() {
    let machine = healthy();
    machine.file("my file.cu", "#include <stdio.h>\nint main() { fopen(\"ran\", \"w\"); }");
    let before = entries(machine.path("cwd"));
    let run = machine
        .run("doctor --json --compile-only 'my file.cu' -- -o mine -run -keep -MD -MF mine.d");
    assert_all_pass(&run.json());
    assert_eq!(entries(machine.path("cwd")), before);
}

#[test]
#[ignore = "runs the doctor many times; .ci/release runs it"]
fn a_fault_of_the_source_is_told_from_one_of_the_flags() {
    let machine = healthy();
    machine.file("typo.cu", "#if OWN\nint x = undeclared;\n#endif");
    let finding =
        machine.finding("--compile-only typo.cu -- -c -DOWN", "fail source compile-failed");
    assert!(mentions(&finding["message"], "the fault is in the source"));
    assert!(mentions(&finding["fix"], "typo.cu(2)") && finding["tried"].is_null());

    machine.file("lambda.cu", "template <class F> __global__ void k(F f) { f(); }\nvoid go() { k<<<1, 1>>>([] __device__ {}); }");
    let finding = machine.finding("--compile-only lambda.cu", "fail source compile-failed");
    assert_eq!(finding["fix"], "add --extended-lambda to nvcc's flags");
    assert_all_pass(
        &machine.run("doctor --json --compile-only lambda.cu -- --extended-lambda").json(),
    );

    let args = "--compile-only k.cu -- -c -gencode arch=compute_70,code=sm_70 -gencode arch=compute_80,code=sm_80";
    let finding = machine.finding(args, "fail source arch-unsupported");
    assert_eq!(finding["fix"], "leave out -gencode arch=compute_70,code=sm_70");
}

#[test]
#[ignore = "runs the doctor many times; .ci/release runs it"]
fn a_file_with_no_code_for_the_gpu_fails() {
    let machine = healthy();
    machine.file("part.cu", "__global__ void k() {}");
    for mode in ["", "-ptx"] {
        let args = format!("--compile-only --gpu t4 part.cu -- {mode} -arch=sm_90a");
        assert!(mentions(&machine.finding(&args, "fail source no-kernel-image")["message"], "T4"));
    }
}

#[test]
#[ignore = "runs the doctor many times; .ci/release runs it"]
fn a_library_of_the_user_s_is_found_by_its_run_path_and_never_replaced() {
    let machine = healthy();
    machine.file("own.c", "void own(void) {}");
    machine.file("user.cu", "extern \"C\" void own();\nint main() { own(); }");
    assert_eq!(
        machine.shell("mkdir lib; cc -shared own.c -o lib/libown.so; : >lib/libown.so.1").status,
        0
    );
    let args = "--compile-only user.cu -- user.cu -lown";
    assert_all_pass(
        &machine.run(&format!("doctor --json {args} -Llib -Xlinker -rpath=$ORIGIN/lib")).json(),
    );
    let on_path = machine.var("LD_LIBRARY_PATH", machine.path("cwd/lib"));
    assert!(!mentions(&on_path.finding(args, "fail source not-on-path")["fix"], "ln "));
}

#[test]
fn bad_input_is_an_error_before_any_build() {
    let machine = healthy();
    for args in ["gone.cu", ".", "-- -O2", "--for cublass", "--for ''"] {
        let run = machine.run(&format!("doctor --json -v {args}"));
        assert_eq!((&run.json()["error"]["code"], run.status), (&"bad-param".into(), 2), "{args}");
        assert!(!run.stderr.contains("nvcc"));
    }
}

#[test]
fn a_missing_library_header_names_the_install_in_every_command() {
    let machine = Machine::new(H100);
    machine.file("blas.cu", "#include <cublas_v2.h>\n__global__ void k() {}\nint main() {}");
    for command in ["kernel blas.cu --gpu h100-sxm", "run blas.cu"] {
        let run = machine.run(command);
        assert!(run.stderr.contains("cuprobe toolkits install --with cublas"), "{run:?}");
    }
}
