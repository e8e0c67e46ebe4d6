//! Whatever a compile reads, a change to it is never answered from the cache.

use crate::support::*;
use fastrand::Rng;
use std::fs;

/// Plain C++ compiles in a fraction of the time, and finds its headers and libraries alike.
const RUN: &str = "cuprobe run p.cu --arch 90 -v -- -x c++";

/// A machine with a probe that prints `V`, which `prelude` has to define.
fn printing_v(prelude: &str) -> Machine {
    let machine = Machine::without_gpu();
    machine.file("p.cu", format!("{prelude}\nint main() {{ printf(\"%d\\n\", V); }}\n"));
    // The probe for the GPUs is compiled here, so that it is not counted later.
    machine.fails("devices", "no-driver", 4);
    machine
}

fn header(machine: &Machine, path: &str, value: u32) {
    machine.file(path, format!("#define V {value}\n"));
}

fn library(machine: &Machine, path: &str, value: u32) {
    machine.file("v.cpp", format!("int v() {{ return {value}; }}"));
    let dir = path.rsplit_once('/').map_or(".", |(dir, _)| dir);
    machine
        .shell(&format!("g++ -c v.cpp; mkdir -p {dir}; rm -f {path}; ar rc {path} v.o"))
        .quietly();
}

/// The probe prints 1, from the cache the second time, and 2 once `change` has been made.
#[track_caller]
fn follows(machine: &Machine, flags: &str, change: impl FnOnce()) {
    let run = || machine.shell(&format!("{RUN} {flags}"));
    run().prints("1");
    assert_eq!(run().prints("1").compiles(), 0);
    change();
    run().prints("2");
}

/// Like [`follows`], for what the cache cannot vouch for and so must not keep.
#[track_caller]
fn is_never_cached(machine: &Machine, flags: &str, change: impl FnOnce()) {
    let run = || machine.shell(&format!("{RUN} {flags}"));
    run().prints("1");
    assert_eq!(run().prints("1").compiles(), 1);
    change();
    run().prints("2");
}

#[test]
fn a_moved_link_is_followed() {
    let machine = printing_v("#include <v.h>");
    header(&machine, "1/v.h", 1);
    header(&machine, "2/v.h", 2);
    let machine = machine.var("CPLUS_INCLUDE_PATH", link("1", machine.path("cwd/current")));
    follows(&machine, "", || drop(machine.shell("ln -sfn 2 current")));
}

#[test]
fn a_new_header_that_comes_first_is_taken() {
    let machine = printing_v("#include <v.h>").var("CPATH", "a:b");
    header(&machine, "b/v.h", 1);
    follows(&machine, "", || header(&machine, "a/v.h", 2));
}

#[test]
fn a_header_named_by_a_macro_is_looked_for_again() {
    let machine = printing_v("#define NAME \"v.h\"\n#include NAME");
    header(&machine, "b/v.h", 1);
    follows(&machine, "-Ib", || header(&machine, "v.h", 2));
}

#[test]
fn a_header_that_is_only_tested_for_counts() {
    let machine =
        printing_v("#if __has_include(<new.h>)\nenum { V = 2 };\n#else\nenum { V = 1 };\n#endif");
    follows(&machine, "-Xcompiler -Ilater", || drop(machine.file("later/new.h", "")));
}

#[test]
fn a_library_counts_however_it_is_named() {
    for flags in
        ["-Llib -l:libv.a", "-Xlinker lib/libv.a", "-Xlinker -Llib,-lv", "-Lfirst -Llib -lv"]
    {
        let machine = printing_v("int v();\n#define V v()");
        library(&machine, "lib/libv.a", 1);
        let path = if flags.contains("first") { "first/libv.a" } else { "lib/libv.a" };
        follows(&machine, flags, || library(&machine, path, 2));
    }
}

#[test]
fn an_options_file_counts_wherever_it_is_named() {
    for (variable, flags) in [("-optf flags", ""), ("", "--options-file flags")] {
        let machine = printing_v("").var("NVCC_APPEND_FLAGS", variable);
        machine.file("flags", "-DV=1");
        follows(&machine, flags, || drop(machine.file("flags", "-DV=2")));
    }
}

#[test]
fn the_headers_of_a_second_source_count() {
    let machine = printing_v("int v();\n#define V v()");
    machine.file("more/v.cpp", "#include \"v.h\"\nint v() { return V; }");
    header(&machine, "more/v.h", 1);
    follows(&machine, "more/v.cpp", || header(&machine, "more/v.h", 2));
}

#[test]
fn a_header_that_only_the_host_pass_includes_counts() {
    let machine = printing_v("#ifdef __CUDA_ARCH__\n#define V 0\n#else\n#include \"v.h\"\n#endif");
    for value in [1, 2] {
        header(&machine, "v.h", value);
        machine.run("run p.cu --arch 90").prints(&value.to_string());
    }
}

#[test]
fn what_no_tool_can_list_is_not_cached() {
    let machine = printing_v("");
    machine.file("flags", "-DV=1");
    is_never_cached(&machine, "-Xcompiler @flags", || drop(machine.file("flags", "-DV=2")));

    let machine = printing_v(r#"asm(".data\nV: .incbin \"v.bin\"\n.text"); extern "C" char V;"#);
    machine.file("v.bin", [1]);
    is_never_cached(&machine, "", || drop(machine.file("v.bin", [2])));

    let machine = printing_v("int v();\n#define V v()");
    library(&machine, "libv.a", 1);
    machine.shell("ar rcT libthin.a v.o").quietly();
    is_never_cached(&machine, "-L. -lthin", || library(&machine, "libv.a", 2));

    let machine = printing_v("const char *built = __TIME__;\n#include \"v.h\"");
    header(&machine, "v.h", 1);
    is_never_cached(&machine, "", || header(&machine, "v.h", 2));
}

#[test]
fn a_precompiled_header_is_not_cached() {
    let machine = printing_v("");
    let precompile = |value| {
        header(&machine, "v.h", value);
        machine.shell("g++ -x c++-header v.h").quietly();
    };
    precompile(1);
    header(&machine, "v.h", 2);
    is_never_cached(&machine, "-include v.h", || precompile(2));
}

#[test]
fn what_a_shared_library_needs_counts() {
    let machine = printing_v("int a();\n#define V a()");
    let shared = |name: &str, code: &str, flags: &str| {
        let compile = format!("g++ -xc++ -shared -fPIC - -o lib{name}.so {flags}");
        machine.shell(&format!("echo '{code}' | {compile}")).quietly();
    };
    shared("b", "int other() { return 1; }", "");
    shared("a", "int b(); int a() { return b(); }", "-Wl,--no-as-needed -L. -lb -Wl,-rpath,$PWD");
    let run = || machine.shell(&format!("{RUN} -L. -la -Xlinker -rpath,$PWD"));
    assert!(run().stderr.contains("undefined reference"));
    shared("b", "int b() { return 2; }", "");
    run().prints("2");
}

#[test]
fn flags_that_a_wrapper_of_the_host_compiler_adds_count() {
    let machine = printing_v("struct S { char c; int i; };\n#define V (int)sizeof(S)");
    let wrapper = script(machine.path("wrap/g++"), "exec g++ $EXTRA \"$@\"");
    let machine = machine.var("CUDAHOSTCXX", wrapper);
    for (extra, size) in [("", "8"), ("-fpack-struct", "5")] {
        machine.var("EXTRA", extra).shell(RUN).prints(size);
    }
}

#[test]
fn the_compiler_that_a_wrapper_finds_on_path_counts() {
    let machine = printing_v("struct S { char c; int i; };\n#define V (int)sizeof(S)");
    let machine = machine.var("CUDAHOSTCXX", script(machine.path("wrap/g++"), "exec g++ \"$@\""));
    script(machine.path("packing/g++"), "exec /usr/bin/g++ -fpack-struct \"$@\"");
    machine.shell(RUN).prints("8");
    assert_eq!(machine.prepend("PATH", "/elsewhere").shell(RUN).prints("8").compiles(), 0);
    machine.prepend("PATH", machine.path("packing")).shell(RUN).prints("5");
}

#[test]
fn a_library_that_the_compiler_loads_counts() {
    let machine = printing_v("#define V 1").prepend("LD_LIBRARY_PATH", "libs");
    let compiles = || machine.shell(RUN).prints("1").compiles();
    assert_eq!(compiles(), 1);
    machine.file("libs/libunrelated.so", "");
    assert_eq!(compiles(), 0);
    machine.shell("cp \"$(gcc -print-file-name=libmpfr.so.6)\" libs").quietly();
    assert_ne!(compiles(), 0);
}

#[test]
fn a_header_that_a_pragma_operator_brings_in_counts() {
    let machine = printing_v(
        "#define FAST\n_Pragma(\"push_macro(\\\"FAST\\\")\")\n#undef FAST\n\
        _Pragma(\"pop_macro(\\\"FAST\\\")\")\n#ifdef FAST\n#include <v.h>\n#endif",
    );
    header(&machine, "own/v.h", 1);
    follows(&machine, "-Iown", || header(&machine, "own/v.h", 2));
}

#[test]
fn an_assembler_that_is_not_on_path_counts() {
    let machine = printing_v("extern \"C\" int v;\n#define V v");
    let assembler = |value: u32| {
        machine.file("v.s", format!(".data\n.weak v\nv: .long {value}\n.text\n"));
        let script = "printf '#!/bin/sh\\nexec /usr/bin/as %s \"$@\"\\n' $PWD/v.s";
        machine.shell(&format!("mkdir -p B; rm -f B/as; {script} >B/as; chmod +x B/as")).quietly();
    };
    assembler(1);
    follows(&machine, "-Xcompiler -B$PWD/B", || assembler(2));
}

#[test]
fn a_line_that_the_quick_preprocessor_drops_counts() {
    let machine = Machine::without_gpu();
    for value in ["2", "5"] {
        machine.file("p.cpp", format!("#include <stdio.h>\nint main() {{ int n = 0;\n\
            #pragma omp parallel num_threads({value}) reduction(+:n)\nn++;\nprintf(\"%d\\n\", n); }}"));
        let compile = "cuprobe cache compile -- nvcc -Xcompiler -fopenmp -c p.cpp -o p.o";
        machine.shell(&format!("{compile}; g++ -fopenmp p.o -o p; ./p")).prints(value);
    }
}

#[test]
fn a_flag_for_another_output_leaves_the_compile_to_nvcc_wherever_it_stands() {
    let machine = Machine::without_gpu();
    machine.file("p.cpp", "int main() {}");
    machine.file("flags", "-Xcompiler --coverage");
    for (variable, flag) in [("NVCC_APPEND_FLAGS=\"$(cat flags)\"", ""), ("", "-optf flags")] {
        let compile =
            format!("{variable} cuprobe cache compile -- nvcc -arch=sm_80 {flag} -c p.cpp -o p.o");
        machine.shell(&format!("{compile}; rm p.gcno")).quietly();
    }
}

#[test]
fn a_link_that_moves_during_the_compile_keeps_its_product_out() {
    let machine = printing_v("#include <v.h>");
    header(&machine, "1/v.h", 1);
    header(&machine, "2/v.h", 2);
    link("1", machine.path("cwd/current"));
    let moves_it_once = r#"case "$*" in *" -c "*current*) [ -e moved ] || ln -sfn 2 current; touch moved;; esac
        exec g++ "$@""#;
    let machine = machine.var("CUDAHOSTCXX", script(machine.path("moving/g++"), moves_it_once));
    machine.shell(&format!("{RUN} -Icurrent")).prints("2");
    machine.shell(&format!("ln -sfn 1 current; {RUN} -Icurrent")).prints("1");
}

#[test]
fn flags_that_a_stage_takes_from_a_variable_count() {
    let machine = Machine::without_gpu();
    machine.file(
        "k.cu",
        "__global__ void k(float *p) { float a[48];\n\
         for (int i = 0; i < 48; i++) a[i] = p[i * 1000 + threadIdx.x];\n__syncthreads();\n\
         for (int i = 0; i < 48; i++) p[i * 999 + threadIdx.x] = a[47 - i] * a[i * 7 % 48]; }",
    );
    let registers = |flags: &str| {
        let answer = machine.var("PTXAS_FLAGS", flags).json("kernel k.cu --gpu h100-sxm");
        answer["results"][0]["registers"].as_u64().unwrap()
    };
    assert_eq!(registers("-maxrregcount=32"), 32);
    assert!(registers("") > 32);
}

/// Makes one random change to the files or the variables, and says what it was.
fn change_something(machine: &mut Machine, rng: &mut Rng) -> String {
    let value = rng.u32(1..100);
    let mut pick = |choices: &[&'static str]| choices[rng.usize(..choices.len())];
    let header_path = format!("{}/v.h", pick(&["first", "one", "two", "by_variable", "by_file"]));
    let library_path = format!("{}/libv.a", pick(&["first", "one", "two"]));
    let remove = |path: &str| drop(fs::remove_file(machine.path("cwd").join(path)));
    match pick(&[
        "header",
        "header",
        "no header",
        "library",
        "no library",
        "link",
        "options",
        "variable",
        "marker",
    ]) {
        "header" => {
            header(machine, &header_path, value);
            format!("{header_path} = {value}")
        }
        "no header" => {
            remove(&header_path);
            format!("rm {header_path}")
        }
        "library" => {
            library(machine, &library_path, value);
            format!("{library_path} = {value}")
        }
        "no library" => {
            remove(&library_path);
            format!("rm {library_path}")
        }
        "link" => {
            let command = format!("ln -sfn {} current", pick(&["one", "two", "nowhere"]));
            machine.shell(&command).quietly();
            command
        }
        "options" => {
            let (file, more) = (pick(&["named", "injected"]), pick(&["", "-Iby_file", "-Ltwo"]));
            machine.file(file, format!("-D{file}={value} {more}"));
            format!("{file}: {value} {more}")
        }
        "variable" => {
            let (name, set_to) =
                (pick(&["CPATH", "LIBRARY_PATH"]), pick(&["", "by_variable", "two"]));
            *machine = machine.var(name, set_to);
            format!("{name}={set_to}")
        }
        _ => {
            let command = pick(&["touch first/marker.h", "rm -f first/marker.h"]);
            machine.shell(command).quietly();
            command.into()
        }
    }
}

#[test]
#[ignore = "compiles 80 times; .ci/release runs it"]
fn after_any_changes_the_cached_answer_is_that_of_no_cache() {
    let mut machine = Machine::without_gpu().var("NVCC_APPEND_FLAGS", "-optf injected");
    machine.file(
        "p.cu",
        "#include <v.h>\nint v();\nint main() { printf(\"%d %d %d %d\", V, v(), named, injected);\n\
         #if __has_include(<marker.h>)\nputs(\" marked\");\n#endif\n}\n",
    );
    machine.file("first/empty", "");
    machine.file("named", "-Dnamed=0");
    machine.file("injected", "-Dinjected=0");
    header(&machine, "one/v.h", 0);
    library(&machine, "one/libv.a", 0);
    link("one", machine.path("cwd/current"));
    let ask = |machine: &Machine, option: &str| {
        let flags = "-x c++ -cudart none -optf named -Ifirst -Icurrent -Lfirst -Lcurrent -lv -Xcompiler -idirafter,one";
        let run =
            machine.shell(&format!("cuprobe run p.cu --gpu l4 --json -v {option} -- {flags}"));
        let answer = &run.json()["runs"][0];
        ([answer["stdout"].clone(), answer["error"]["message"].clone()], run)
    };

    let (mut rng, mut history) = (Rng::with_seed(14), Vec::new());
    let (mut answers, mut hits) = (Vec::new(), 0);
    for _ in 0..40 {
        history.push(change_something(&mut machine, &mut rng));
        let (cached, run) = ask(&machine, "");
        assert_eq!(cached, ask(&machine, "--no-cache").0, "after {history:#?}");
        hits +=
            usize::from(!run.stderr.lines().any(|line| is_compile(line) && line.contains("-lv")));
        answers.push(cached);
    }
    // The changes must have both mattered and left the cache something to do.
    answers.dedup();
    assert!(answers.len() >= 10 && hits >= 3, "{hits} hits, and {answers:#?}");
}
