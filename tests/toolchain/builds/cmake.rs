//! The CMake package, with the example, the real CMake and Ninja.

use crate::support::{builds::*, *};
use std::fs;

const EXAMPLE: &str = include_str!("../../../examples/cmake/CMakeLists.txt");
const CONFIGURE: &str = "cmake -G Ninja -S . -B build -Dcuprobe_DIR=$PWD/package";

fn project(lists: &str) -> Machine {
    let machine = build_machine().prepend("PATH", kit::cmake_bin());
    let machine = machine.prepend("PATH", kit::install("meson").join("bin"));
    machine.file("CMakeLists.txt", lists);
    machine.file("count_blocks.cu", include_str!("../../../examples/cmake/count_blocks.cu"));
    ok(machine.shell(
        "mkdir package; cuprobe emit --format cmake-package -o package/cuprobe-config.cmake",
    ));
    machine
}

/// A project that only says what was chosen, which spares CMake's slow test of the compiler.
fn chooser(arguments: &str) -> Machine {
    project(&format!(
        "cmake_minimum_required(VERSION 3.20)\nproject(p LANGUAGES NONE)\n\
        find_package(cuprobe CONFIG REQUIRED)\ncuprobe_configure({arguments})\n\
        file(WRITE said \"${{CMAKE_CUDA_ARCHITECTURES}}|${{CUPROBE_TARGETS}}|${{CUPROBE_SM_COUNT}}\")\n"
    ))
}

#[track_caller]
fn chosen(machine: &Machine, options: &str) -> String {
    ok(machine.shell(&format!("{CONFIGURE} {options}")));
    fs::read_to_string(machine.path("cwd/said")).unwrap()
}

#[test]
fn the_example_builds_and_ninja_s_rerun_keeps_the_choice() {
    let linked = "find_package(CUDAToolkit REQUIRED)\nadd_executable(host host.cpp)\n\
        target_link_libraries(host CUDA::cudart)\n\
        set_target_properties(count_blocks PROPERTIES CUDA_SEPARABLE_COMPILATION ON)\n";
    let machine = project(&format!("{EXAMPLE}{linked}"));
    machine.file("host.cpp", "#include <cuda_runtime.h>\nint main() { return cudaFree(0); }");
    ok(machine.var("CUPROBE_GPU", "h100-pcie").shell(CONFIGURE));
    // Now there is no variable, and no nvcc on PATH.
    let ninja = kit::install("meson").join("bin/ninja");
    let bare = machine.var("PATH", "/usr/bin:/bin");
    let built = ok(bare.shell(&format!("touch CMakeLists.txt; {} -C build", ninja.display())));
    assert!(built.stdout.contains("Re-running CMake"), "{built:#?}");
    assert!(
        machine.shell("build/count_blocks").stdout.starts_with("114 blocks for sm_90a\n0 ran: ")
    );
    assert_eq!(targets_in(&machine, "build/count_blocks"), ["sm_90a sass"]);
}

#[test]
fn the_user_s_compiler_and_architectures_win() {
    let machine = project(EXAMPLE).var("CUPROBE_GPU", "h100-pcie").var("CUPROBE_ARCH", "90");
    let other = kit::clone_of(&kit::ROOT, &machine.path("other"));
    let options =
        format!("-DCMAKE_CUDA_ARCHITECTURES=80 -DCMAKE_CUDA_COMPILER={}", other.display());
    let built =
        ok(machine
            .shell(&format!("{CONFIGURE} {options}; touch CMakeLists.txt; ninja -v -C build")));
    assert!(built.stdout.contains(&format!("] {} ", other.display())), "{built:#?}");
    assert!(
        machine.shell("build/count_blocks").stdout.starts_with("114 blocks for sm_80 compute_80\n")
    );
    assert_eq!(targets_in(&machine, "build/count_blocks"), ["sm_80 ptx", "sm_80 sass"]);
}

#[test]
fn a_choice_stays_until_the_user_makes_another() {
    let machine = chooser("");
    assert!(machine.shell(CONFIGURE).stderr.contains("CUPROBE_GPU=h100-sxm"));
    for (name, bad) in [("CUPROBE_GPU", "nonesuch"), ("CUDAARCHS", "35")] {
        assert_ne!(machine.var(name, bad).shell(CONFIGURE).status, 0);
    }
    assert_eq!(chosen(&machine.var("CUPROBE_GPU", "l4"), ""), "89-real|sm_89|58");
    assert_eq!(
        chosen(&machine.var("CUPROBE_GPU", "t4").var("CUDAARCHS", "75"), ""),
        "89-real|sm_89|58"
    );
    assert_eq!(chosen(&machine, "-DCUPROBE_GPU=h100-sxm"), "90a-real|sm_90a|132");
    assert_eq!(chosen(&machine, "-DCUPROBE_ARCH=90"), "90-real|sm_90|132");
    let same = "-DCUPROBE_ARCH=90a -DCMAKE_CUDA_ARCHITECTURES=90-real";
    assert_eq!(chosen(&machine, same), "90-real|sm_90|132");
    assert_eq!(chosen(&machine, "-DCMAKE_CUDA_ARCHITECTURES=80"), "80|sm_80 compute_80|132");
    assert_eq!(chosen(&machine, "-DCUPROBE_GPU=l4"), "80|sm_80 compute_80|58");
    assert_eq!(chosen(&machine, "-DCMAKE_CUDA_ARCHITECTURES=OFF"), "OFF||");
}

#[test]
fn a_local_gpu_is_remembered_where_there_is_none_and_a_swapped_one_is_noticed() {
    let machine = chooser("");
    let with_gpu = machine.var("LD_LIBRARY_PATH", &*sim::LIBRARIES).var("SIM_GPUS", H100);
    assert_eq!(chosen(&with_gpu, ""), "90a-real|sm_90a|132");
    assert_eq!(chosen(&machine, ""), "90a-real|sm_90a|132");
    assert_eq!(chosen(&with_gpu.var("SIM_GPUS", "L4,cc=89,sms=58"), ""), "89-real|sm_89|58");
    assert_eq!(chosen(&machine, ""), "89-real|sm_89|58");
    assert_eq!(chosen(&with_gpu, "-DCMAKE_CUDA_ARCHITECTURES=native"), "90a-real|sm_90a|132");
}

#[test]
fn a_toolchain_file_and_cmake_s_variables_win() {
    let machine = chooser("SPECIFIC");
    machine.file("tools.cmake", "set(CMAKE_CUDA_ARCHITECTURES 86-real 90-real)\n");
    let options = "-DCMAKE_TOOLCHAIN_FILE=$PWD/tools.cmake";
    assert_eq!(chosen(&machine.var("CUDAARCHS", "75"), options), "86-real;90-real|sm_86 sm_90|");

    let machine = chooser("");
    let other = kit::clone_of(&kit::ROOT, &machine.path("other"));
    let named = machine.var("CUDAARCHS", "75").var("CUPROBE_GPU", "l4").var("CUDACXX", &other);
    assert_eq!(chosen(&named, ""), "75|sm_75 compute_75|58");
    let header = fs::read_to_string(machine.path("cwd/build/cuprobe-generated/cuprobe.h")).unwrap();
    assert!(header.contains(other.to_str().unwrap()), "{header}");
}

#[test]
fn a_subproject_gets_its_parent_s_choice() {
    let machine = chooser("SPECIFIC");
    let inner = fs::read_to_string(machine.path("cwd/CMakeLists.txt")).unwrap();
    machine.file("inner/CMakeLists.txt", inner.replace("SPECIFIC", "").replace("said", "../said"));
    machine.file("CMakeLists.txt", inner + "add_subdirectory(inner)\n");
    assert_eq!(chosen(&machine, "-DCUPROBE_ARCH=90"), "90a-real|sm_90a|");
}

#[test]
fn a_call_after_cuda_was_enabled_is_pointed_out() {
    let machine = project(&EXAMPLE.replace("LANGUAGES CXX", "LANGUAGES CXX CUDA"));
    let libraries = machine.json("emit --arch 80")["toolkit"]["library_dir"].clone();
    let machine = machine.var("LIBRARY_PATH", libraries.as_str().unwrap());
    assert!(ok(machine.shell(CONFIGURE)).stderr.contains("CUDA was enabled before"));
}

#[test]
fn the_fallback_serves_until_there_is_a_gpu_or_a_choice() {
    let machine = chooser(r#"FALLBACK_ARCH "80;90a" "#);
    assert!(ok(machine.shell(CONFIGURE)).stderr.contains("fallback-target"));
    assert_eq!(chosen(&machine, ""), "80-real;90a-real|sm_80 sm_90a|");
    let with_gpu = machine.var("LD_LIBRARY_PATH", &*sim::LIBRARIES);
    assert_eq!(chosen(&with_gpu.var("SIM_GPUS", "L4,cc=89,sms=58"), ""), "89-real|sm_89|58");
    assert_eq!(chosen(&machine, ""), "89-real|sm_89|58");

    let machine = chooser("FALLBACK_GPU t4");
    assert_eq!(chosen(&machine, ""), "75-real|sm_75|40");
    assert_eq!(chosen(&machine, "-DCUPROBE_ARCH=86"), "86-real|sm_86|");
    for arguments in ["FALLBACK_GPU", "FALLBACK_GPU t4 FALLBACK_ARCH 80", "FALLBACK 80"] {
        assert!(
            chooser(arguments).shell(CONFIGURE).stderr.contains("takes SPECIFIC"),
            "{arguments}"
        );
    }
}

const START: &str = "cmake_minimum_required(VERSION 3.20)\nproject(p LANGUAGES CXX)\n\
    find_package(cuprobe CONFIG REQUIRED)\n";

#[test]
fn each_target_s_header_holds_for_its_own_architectures() {
    let machine = project(&format!(
        "{START}cuprobe_configure()\nenable_language(CUDA)\nadd_executable(same k.cu)\n\
        add_executable(flagged k.cu)\ntarget_compile_options(flagged PRIVATE -gencode=arch=compute_86,code=sm_86)\n\
        add_executable(off k.cu)\nset_property(TARGET off PROPERTY CUDA_ARCHITECTURES OFF)\n\
        add_subdirectory(inner)\nset_property(TARGET older PROPERTY CUDA_ARCHITECTURES 75-real)\n"
    ));
    machine.file(
        "inner/CMakeLists.txt",
        "add_executable(older ../k.cu)\nset(CMAKE_CUDA_ARCHITECTURES 80)\nadd_executable(later ../k.cu)\n",
    );
    machine.file(
        "k.cu",
        "#include <cstdio>\n#include \"cuprobe.h\"\n__global__ void k() {}\nint main() {\n\
        #ifdef CUPROBE_TARGETS\nprintf(CUPROBE_TARGETS);\n#endif\n\
        #ifdef CUPROBE_SM_COUNT\nprintf(\" %d\", CUPROBE_SM_COUNT);\n#endif\nputs(\".\"); }",
    );
    let build = format!("{CONFIGURE} -DCUPROBE_GPU=h100-sxm; ninja -C build same off older later");
    ok(machine.shell(&build));
    machine
        .shell("cd build; ./same; ./off; inner/older; inner/later")
        .prints("sm_90a 132.\n.\nsm_75.\nsm_80 compute_80 132.");
    assert_eq!(targets_in(&machine, "build/inner/older"), ["sm_75 sass"]);
    assert!(machine.shell("ninja -C build flagged").stdout.contains("a flag adds a target"));
}

#[test]
fn a_header_tells_a_target_from_others_of_its_number() {
    let machine = project(&format!(
        "{START}cuprobe_configure(FALLBACK_ARCH 90)\nenable_language(CUDA)\n\
        add_library(flagged OBJECT k.cu)\n\
        target_compile_options(flagged PRIVATE -gencode=arch=compute_90a,code=sm_90a)\n\
        add_executable(deferred k.cu)\n\
        cmake_language(DEFER CALL cmake_language DEFER CALL \
        set_property TARGET deferred PROPERTY CUDA_ARCHITECTURES 90a-real)\n"
    ));
    machine.file(
        "k.cu",
        "#include <cstdio>\n#include \"cuprobe.h\"\nint main() { puts(CUPROBE_TARGETS); }",
    );
    ok(machine.shell(&format!("{CONFIGURE}; ninja -C build deferred")));
    machine.shell("build/deferred").prints("sm_90a");
    assert!(machine.shell("ninja -C build flagged").stdout.contains("a flag adds a target"));
}

#[test]
fn a_header_allows_the_plain_ptx_of_its_target_and_no_other_suffix() {
    let machine = chooser("");
    machine.file("k.cu", "#include \"build/cuprobe-generated/cuprobe.h\"");
    let mut cases = vec![("90a", "90a", true), ("90", "90a", false)];
    if kit::RELEASE.as_str() != "12.0" {
        cases.extend([("100", "100f", false), ("100a", "100f", false)]);
        cases.extend([("100f", "100f", true), ("100f", "100a", false)]);
    }
    for (chosen, built, is_allowed) in cases {
        // The second option skips the check that this CMake knows `f` targets.
        let options = format!("-DCUPROBE_ARCH={chosen} -DCMAKE_CUDA_COMPILER_LOADED=ON");
        ok(machine.shell(&format!("{CONFIGURE} {options}")));
        let run = machine.shell(&format!("nvcc -c k.cu -arch=sm_{built}"));
        let is_refused = run.stderr.contains("a flag adds a target");
        assert_eq!((run.status == 0, is_refused), (is_allowed, !is_allowed), "{chosen}: {run:#?}");
    }
}

#[test]
fn a_cmake_that_refuses_a_family_target_says_what_works() {
    if kit::RELEASE.as_str() == "12.0" {
        return;
    }
    let machine = project(&format!(
        "{START}cuprobe_configure()\nenable_language(CUDA)\nadd_library(k STATIC count_blocks.cu)\n\
        set_property(TARGET k PROPERTY CUDA_ARCHITECTURES 100f-real)\n"
    ));
    let machine = machine.prepend("PATH", kit::install("cmake-3.28").join("cmake/data/bin"));
    for option in ["CUPROBE_ARCH", "CMAKE_CUDA_ARCHITECTURES"] {
        let said = machine.shell(&format!("{CONFIGURE} -D{option}=100f; true")).stderr;
        assert!(said.contains("3.31.8"), "{said}");
        fs::remove_dir_all(machine.path("cwd/build")).unwrap();
    }
    ok(machine.shell(&format!("{CONFIGURE} -DCUPROBE_GPU=b200; ninja -C build")));
    assert_eq!(targets_in(&machine, "build/libk.a"), ["sm_100f sass"]);
}

#[test]
fn the_cache_serves_another_checkout_and_follows_its_headers() {
    let checkout = || {
        let machine = project(&format!(
            "{START}cuprobe_configure(FALLBACK_ARCH 80 CACHE)\nenable_language(CUDA)\n\
            add_executable(k k.cu)\ntarget_include_directories(k PRIVATE \"my headers\")\n"
        ));
        machine.file("my headers/n.h", "#define N 1\n");
        machine.file(
            "k.cu",
            "#include <cstdio>\n#include <n.h>\n#include \"cuprobe.h\"\n\
            __global__ void k() { int idle; }\nint main() { printf(\"%s %d\\n\", __FILE__, N); }",
        );
        machine
    };
    // nvcc puts its process id into each object, so the same bytes are the same compile.
    let object =
        |machine: &Machine| fs::read(machine.path("cwd/build/CMakeFiles/k.dir/k.cu.o")).unwrap();
    let first = checkout();
    ok(first.shell(&format!("{CONFIGURE}; ninja -C build")));

    let second =
        checkout().var("CUPROBE_CACHE_DIR", first.path("cache")).prepend("PATH", "/elsewhere");
    let said = ok(second.shell(&format!("{CONFIGURE}; ninja -C build"))).stdout;
    assert!(object(&first) == object(&second));
    assert!(said.contains(&format!("{}(4): warning", second.path("cwd/k.cu").display())), "{said}");
    second.shell("build/k").prints("k.cu 1");
    assert!(ok(second.shell("ninja -C build")).stdout.contains("no work to do"));

    second.file("my headers/n.h", "#define N nonesuch\n");
    let refused = second.shell("ninja -C build");
    assert!(refused.status != 0 && refused.stdout.contains("nonesuch"), "{refused:#?}");
    // What reads the clock goes to nvcc as it is.
    second.file("my headers/n.h", "#define N (int)sizeof(__DATE__)\n");
    second.shell("ninja -C build >/dev/null; build/k").prints("k.cu 12");

    let make = CONFIGURE.replace("Ninja", "'Unix Makefiles'").replace("-B build", "-B made");
    for value in [1, 2] {
        first.file("my headers/n.h", format!("#define N {value}\n"));
        ok(first.shell(&format!("{make}; make -C made")));
        first.shell("made/k").prints(&format!("k.cu {value}"));
    }
}
