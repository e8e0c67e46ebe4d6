//! `compile_commands.json`.

use super::*;
use crate::support::builds::with_commands;

const LISTS: &str = r#"
cmake_minimum_required(VERSION 3.20)
project(example LANGUAGES CXX CUDA)
add_library(first STATIC sized.cu host.cpp empty.cu)
target_include_directories(first PRIVATE "my include")
target_compile_definitions(first PRIVATE BYTES=100 "TEXT=\"a b\"")
set_target_properties(first PROPERTIES CUDA_ARCHITECTURES "75-real;80")
add_library(second STATIC sized.cu)
target_include_directories(second PRIVATE "my include")
target_compile_definitions(second PRIVATE BYTES=200 "TEXT=\"a b\"")
set_target_properties(second PROPERTIES CUDA_ARCHITECTURES "86-real" CUDA_SEPARABLE_COMPILATION ON)
"#;

const SIZED: &str = "#include <size.h>\n\
    __global__ void k(int *p) { __shared__ char s[SIZE]; s[*p] = 1; *p = s[9]; }";

#[test]
fn each_file_gets_cmake_s_flags_targets_and_toolkit() {
    let machine = Machine::without_gpu();
    machine.file("CMakeLists.txt", LISTS);
    machine.file("sized.cu", SIZED);
    machine.file("my include/size.h", "#define SIZE (BYTES + sizeof(TEXT))");
    machine.file("host.cpp", "int x;");
    machine.file("empty.cu", "int y;");
    let configure = format!(
        "CUDAFLAGS=-L'{}/lib' cmake -B build -DCMAKE_EXPORT_COMPILE_COMMANDS=ON",
        kit::ROOT.display()
    );
    sh(&machine.prepend("PATH", kit::cmake_bin()), &configure);

    let elsewhere =
        machine.with_toolkit(&kit::root(if *kit::RELEASE == "13.5" { "13.0" } else { "13.5" }));
    elsewhere.fails("kernel build/compile_commands.json --require 1", "toolkit-conflict", 3);
    // Now the search finds the build's toolkit too, though not first.
    link(&*kit::ROOT, machine.path("root/opt/cuda"));
    let answer = elsewhere.json("kernel build/compile_commands.json");
    let rows = table(&answer["results"], "arch static_smem_bytes");
    assert_eq!(rows, json!([["sm_75", 104], ["sm_80", 104], ["sm_86", 204]]), "{answer:#}");
    assert_eq!(
        (&answer["results"][0]["release"], &answer["warnings"]),
        (&json!(*kit::RELEASE), &json!([]))
    );

    let on_one = machine.json("kernel build/compile_commands.json --gpu rtx-3090");
    assert_eq!(table(&on_one["results"], "arch sm_count"), json!([["sm_80", 82], ["sm_86", 82]]));
    let newer = failing(&machine, "kernel build/compile_commands.json --gpu h100-sxm");
    assert!(newer["results"] == json!([]) && mentions(&newer["failures"], "only PTX"), "{newer:#}");
    let tried = machine.json("kernel build/compile_commands.json --gpu h100-sxm --arch 90");
    assert_eq!(table(&tried["results"], "arch sm_count"), json!([["sm_90", 132], ["sm_90", 132]]));
}

#[test]
fn relative_paths_response_files_and_older_virtual_archs_mean_what_they_do_to_nvcc() {
    let machine = Machine::without_gpu();
    machine.file("sized.cu", SIZED);
    machine.file("build/generated/size.h", "#define SIZE __CUDA_ARCH__");
    machine.file("build/a.rsp", "-Xcompiler -Igenerated\r\n--options-file b.rsp\r\n");
    machine.file("build/b.rsp", "-gencode arch=compute_75,code=sm_86 -o x.o");
    with_commands(
        &machine,
        &[("../sized.cu", "ccache nvcc -optf=a.rsp -MD -MT x.o -MF x.d -c ../sized.cu")],
    );
    let size = || {
        fields(
            &machine.json("kernel build/compile_commands.json")["results"][0],
            "arch static_smem_bytes",
        )
    };
    assert_eq!(size(), json!(["sm_86", 750]));
    assert_eq!(machine.run("kernel build/compile_commands.json -v").compiles(), 0);
    machine.file("build/generated/size.h", "#define SIZE 50");
    assert_eq!(size(), json!(["sm_86", 50]));
    assert_eq!(entries(machine.path("cwd/build")).len(), 4, "nothing is written into the build");
}

#[test]
fn a_build_s_plain_target_is_kept_and_what_is_left_out_is_said() {
    let machine = Machine::without_gpu();
    machine.file(
        "k.cu",
        "__global__ void k(int *p) {\n#ifdef __CUDA_ARCH_FEAT_SM90_ALL\n*p = 1;\n#endif\n}",
    );
    with_commands(
        &machine,
        &[
            ("../k.cu", "nvcc -arch sm_90 -c ../k.cu"),
            ("generated.cu", "nvcc -arch=sm_90 -c generated.cu"),
            ("../k.cu", "nvcc -gencode=arch=compute_90,code=[compute_90,lto_90] -dc ../k.cu"),
            ("other.cu", "clang++ -c other.cu"),
        ],
    );
    let answer = failing(&machine, "kernel build/compile_commands.json --gpu h100-sxm");
    assert_eq!(table(&answer["results"], "arch"), json!([["sm_90"]]));
    assert!(warns(&answer, "arch-specific-code") && mentions(&answer["warnings"], "other.cu"));
    assert!(mentions(&answer["failures"], "generated.cu"));
    assert!(mentions(&answer["failures"], "link-time optimization"));
    let specific =
        failing(&machine, "kernel build/compile_commands.json --gpu h100-sxm --specific");
    assert_eq!(table(&specific["results"], "arch"), json!([["sm_90a"]]));

    with_commands(&machine, &[("../k.cu", "nvcc -arch=native -c ../k.cu")]);
    let gate = failing(&machine, "kernel build/compile_commands.json --gpu h100-sxm --require 1");
    assert_eq!(gate["failures"][0]["error"]["code"], "arch-specific-code");
}

#[test]
fn no_program_that_a_project_names_is_run_and_nothing_is_written_into_it() {
    let machine = Machine::without_gpu();
    machine.file("k.cu", "__global__ void k() {}");
    let ran = machine.path("ran");
    let tools = machine.path("cwd/tools");
    for name in ["nvcc", "g++", "gcc", "ccache", "cc1plus"] {
        script(tools.join(name), &format!("touch '{}'; exit 1", ran.display()));
    }
    let tools = tools.display();
    for start in [
        format!("{tools}/nvcc"),
        "../tools/nvcc".into(),
        format!("{tools}/ccache nvcc"),
        format!("nvcc -ccbin {tools}/g++"),
        format!("nvcc --compiler-bindir={tools}"),
        format!("nvcc -Xcompiler -B{tools}/ -Xcompiler=-wrapper,{tools}/gcc"),
        "nvcc --keep -keep-dir . -time times.csv -Xcompiler=-save-temps=cwd,-MD -odir .".into(),
    ] {
        with_commands(&machine, &[("../k.cu", &format!("{start} -arch=sm_80 -c ../k.cu -o k.o"))]);
        let answer = machine.json("kernel build/compile_commands.json");
        assert_eq!(table(&answer["results"], "kernel"), json!([["k()"]]), "{start}");
        assert!(!ran.exists() && entries(machine.path("cwd/build")).len() == 1, "{start}");
    }
    with_commands(&machine, &[("../k.cu", &format!("nvcc '-DA=$({tools}/gcc)' -c ../k.cu"))]);
    machine.fails("kernel build/compile_commands.json", "bad-param", 2);
    assert!(!ran.exists());
}

#[test]
fn the_targets_are_those_that_nvcc_builds() {
    let machine = Machine::without_gpu();
    machine.file("build/k.cu", "__global__ void k() {}");
    for flags in [
        "",
        "--generate-code=code=[sm_86,sm_89],arch=compute_80",
        "-code sm_86 --gpu-code=sm_80 --gpu-architecture compute_80",
        "-arch=sm_75 -arch=sm_86 -DMY_lto_=1",
    ] {
        let command = format!("nvcc {flags} -c k.cu");
        sh(&machine, &format!("cd build; set -f; {command}"));
        with_commands(&machine, &[("k.cu", &command)]);
        let archs = |file| table(&machine.json(&format!("kernel build/{file}"))["results"], "arch");
        assert_eq!(archs("compile_commands.json"), archs("k.o"), "{flags}");
    }
}
