//! What reaches the compiler, and what comes back from it.

use crate::support::*;
use serde_json::json;
use std::fs;

/// Has the probe for the GPUs compiled, so that it is not counted later.
fn warmed_up() -> Machine {
    let machine = Machine::without_gpu();
    machine.fails("devices", "no-driver", 4);
    machine
}

#[test]
fn a_source_reaches_the_compiler_as_the_bytes_that_it_has() {
    let machine = Machine::without_gpu();
    let source = b"int main() { printf(\"%d\", (int)sizeof(\"\xe9\")); }\n";
    machine.file("latin1.cu", source);
    machine.run("run latin1.cu --arch 80 -- -x c++").prints("2");
    assert!(
        machine.cuprobe("render latin1.cu --arch 80").output().unwrap().stdout.ends_with(source)
    );

    machine.file("unmarked.cu", b"i\0n\0t\0");
    assert!(mentions(&machine.fails("run unmarked.cu --arch 80", "bad-param", 2), "UTF-16"));
}

#[test]
fn relative_paths_mean_what_they_mean_to_plain_nvcc() {
    let machine = Machine::without_gpu();
    machine.file(
        "src/p.cu",
        "#include <v.h>\n__global__ void k() {}\nint main() { printf(\"%d\", V); }",
    );
    machine.file("inc/v.h", "#define V 7");
    machine.file("flags", "-I inc");
    for flags in ["-Xcompiler -Iinc", "--options-file flags", "--compiler-options=-idirafter,inc"] {
        machine.run(&format!("run src/p.cu --arch 80 -- -x c++ {flags} -D__global__=")).prints("7");
    }
    for (name, value) in [("NVCC_PREPEND_FLAGS", "-optf flags"), ("INCLUDES", "-Iinc")] {
        machine.var(name, value).json("kernel src/p.cu --arch 80");
    }
    machine.run("run src/p.cu --arch 80 -- -Iinc --keep").prints("7");
    assert_eq!(entries(machine.path("cwd")).len(), 3, "nvcc left files behind");
}

#[test]
fn a_built_in_probe_takes_nothing_from_the_working_directory() {
    let machine = Machine::new(H100).with_toolkit(&kit::root("13.5"));
    machine.file("cuda_runtime.h", "#error not the toolkit's");
    assert_eq!(machine.json("doctor --compile-only --arch 90")["ok"], true);
}

#[test]
fn a_temporary_directory_with_odd_characters_builds_and_is_cached() {
    let machine = warmed_up();
    machine.file("k.cu", "__global__ void k() {}\nint main() { puts(\"1\"); }");
    let compiles = ["(a) dir; é=&", "plain"].map(|name| {
        fs::create_dir(machine.path(name)).unwrap();
        machine
            .var("TMPDIR", machine.path(name))
            .run("run k.cu --arch 80 -v")
            .prints("1")
            .compiles()
    });
    assert_eq!(compiles, [1, 0]);
}

#[test]
fn flags_and_parameters_reach_a_built_in_probe_too() {
    let machine = Machine::new(H100);
    let run = machine.run("run sm_count --json -- --no-such-flag");
    let error = &run.json()["runs"][0]["error"];
    assert!(run.status == 1 && mentions(&error["message"], "--no-such-flag"), "{run:?}");
    assert_eq!(
        machine.run("run sm_count --json -- -O1").json()["runs"][0]["values"]["sm_count"],
        132
    );
    assert!(mentions(&machine.json("render sm_count --set X=3")["source"], "#define X 3"));
}

#[test]
fn a_malformed_arch_variable_is_refused_and_a_list_is_left_to_builds() {
    let machine = Machine::new(H100);
    machine.file("p.cu", "");
    for command in ["run p.cu", "render p.cu", "run p.cu --device 0", "emit"] {
        let error = machine.var("CUPROBE_ARCH", "9x").fails(command, "bad-arch", 2);
        assert!(mentions(&error["message"], "CUPROBE_ARCH"));
    }
    let rendered = machine.var("CUPROBE_ARCH", "80;86").json("render p.cu");
    assert!(mentions(&rendered["source"], "#define CUPROBE_ARCH 900"));
}

#[test]
fn a_rejected_point_is_remembered_while_all_that_it_read_is_unchanged() {
    let machine = warmed_up();
    machine.file("k.cu", "#include \"v.h\"\n__global__ void k(int *p) { *p = V; }");
    let run = || machine.run("kernel k.cu --gpu l4 --json -v");
    for header in [None, Some("#error not yet"), Some("#define V undeclared")] {
        if let Some(text) = header {
            machine.file("v.h", text);
        }
        let (first, second) = (run(), run());
        assert_eq!(first.json()["error"]["code"], "compile-failed");
        assert_eq!((first.compiles(), second.compiles(), first.json()), (1, 0, second.json()));
    }
    machine.file("v.h", "#define V 1");
    assert_eq!(run().status, 0);
}

#[test]
fn a_missing_library_is_remembered_only_until_it_is_there() {
    let machine = warmed_up();
    machine.file("p.cu", "int v();\nint main() { printf(\"%d\", v()); }");
    let run = || machine.run("run p.cu --arch 80 -v -- -x c++ -L. -lv");
    assert_eq!([run(), run()].map(|run| (run.status, run.compiles())), [(1, 1), (1, 0)]);
    machine.shell("echo 'int v() { return 5; }' | g++ -xc++ -c - -o v.o; ar rc libv.a v.o");
    run().prints("5");
}

#[test]
fn an_error_that_reads_like_a_fault_of_the_toolkit_s_is_still_the_author_s() {
    let machine = Machine::without_gpu();
    machine.file("k.cu", "__global__ void k(float *p) { *p = rsqrt(p); }");
    machine.fails("kernel k.cu --gpu l4", "compile-failed", 1);
    machine.file("p.cu", "__global__ void k() {}\nint main() { k<<<1, 1>>>(); }");
    let unlinked = machine.run("run p.cu --arch 80 --json -- -cudart none").json();
    assert_eq!(unlinked["runs"][0]["error"]["code"], "compile-failed");
}

#[test]
fn a_compiler_that_dies_is_not_remembered() {
    let machine = warmed_up();
    machine.file("p.cu", "int main() { puts(\"1\"); }");
    let dies = r#"case "$*" in *" -c "*DYING*) [ -e healed ] || { echo 'error: half a line' >&2; kill -$HOW $$; };; esac
        exec g++ "$@""#;
    let machine = machine.var("CUDAHOSTCXX", script(machine.path("dying/g++"), dies));
    let args = "run p.cu --arch 80 --json -- -x c++ -DDYING";
    for (signal, code) in [("SEGV", "compile-failed"), ("KILL", "out-of-resources")] {
        assert_eq!(machine.var("HOW", signal).run(args).json()["runs"][0]["error"]["code"], code);
    }
    machine.file("healed", "");
    assert_eq!(machine.run(args).json()["runs"][0]["values"], json!({"value": 1}));
}

#[test]
fn warnings_are_the_same_from_the_cache() {
    let machine = warmed_up();
    machine.file("k.cu", "__global__ void k() { int idle; }\nint main() {}");
    for command in ["kernel", "run"] {
        let [first, second] =
            [(); 2].map(|()| machine.run(&format!("{command} k.cu --arch 80 --json -v")));
        let warnings = &first.json()["warnings"];
        assert!(
            mentions(warnings, "compiler-warning") && mentions(warnings, "k.cu(1)"),
            "{warnings}"
        );
        assert_eq!((second.compiles(), &second.json()["warnings"]), (0, warnings));
    }
}

#[test]
fn a_repeated_kernel_sweep_compiles_nothing_even_with_a_device_link() {
    let machine = warmed_up();
    machine
        .file("k.cu", "__global__ void k(int *p) { __shared__ int s[N]; s[*p] = 1; *p = s[1]; }");
    let [first, second] = [(); 2]
        .map(|()| machine.run("kernel k.cu --gpu l4 --sweep N=8,99999 --json -v -- -rdc=true"));
    assert!(first.compiles() >= 3);
    assert_eq!((second.compiles(), second.json()), (0, first.json()));
}

#[test]
fn a_failed_help_is_an_error_and_is_not_remembered() {
    let machine = Machine::without_gpu();
    let root = machine.path("kit");
    let nvcc = kit::clone_of(&kit::root("13.0"), &root);
    // This makes the real nvcc fail in `--help` alone, with no change to anything in the key.
    machine.file(
        "fail.c",
        "#include <stdlib.h>\n#include <string.h>\n#include <unistd.h>\n\
         __attribute__((constructor)) static void fail(int count, char **args) {\n\
         if (!strcmp(args[count - 1], \"--help\")) _exit(3); }",
    );
    machine.shell("cc -shared -fPIC fail.c -o fail.so").quietly();
    let machine = machine.var("NVCC", nvcc);
    machine.var("LD_PRELOAD", "./fail.so").fails("emit --arch 90", "toolkit-broken", 3);
    machine.fails("emit --arch 70", "arch-unsupported", 3);
}
