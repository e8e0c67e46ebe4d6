//! The fixes that download something. Each is pasted into a shell, and must cure the real failure.

use crate::support::{doctor::*, install::online, *};
use std::{fs, process::Command};

/// Adds the real micromamba, with this process's cache and settings.
fn with_conda(machine: &Machine) -> Machine {
    let micromamba = succeed(Command::new("sh").args(["-c", "command -v micromamba"]));
    let home = std::env::var("HOME").unwrap();
    let body = format!("HOME={home} PATH=/usr/bin:/bin exec {} \"$@\"", micromamba.trim());
    script(machine.path("conda/micromamba"), &body);
    online(machine).prepend("PATH", machine.path("conda"))
}

/// A machine whose only compiler has the headers of `glibc`, and a snapshot of its `driver`.
fn with_glibc(glibc: &str, driver: &str) -> Machine {
    let machine =
        with_kernel(Machine::new(H100).var("SIM_VERSION", driver)).with_only(&["as", "ld"]);
    assert_eq!(machine.run("snapshot -o node.json").status, 0);
    let compiler = compiler_over(&machine, glibc);
    link(&compiler, compiler.with_file_name("gcc"));
    machine.prepend("PATH", compiler.parent().unwrap())
}

const ON_NODE: &str = "--compile-only --snapshot node.json";

#[test]
fn cuda_13_0_on_a_later_glibc_is_offered_13_5() {
    let machine = online(&with_glibc("glibc-next", "13000"));
    let with_13_0 = machine.prepend("PATH", kit::root("13.0").join("bin"));
    let finding =
        with_13_0.fails_until_cured("nvcc -c k.cu", ON_NODE, "fail compile glibc-conflict");
    assert!(mentions(&finding["fix"], "cuprobe toolkits install 13.5 &&"));

    let run = machine.run("toolkits install --json");
    assert!(run.json()["toolkit"]["version"].as_str().unwrap().starts_with("13.5."), "{run:?}");
    assert_eq!(run.json()["warnings"][0]["code"], "ptx-too-new");
}

#[test]
fn cuda_12_9_on_glibc_2_41_with_a_12_9_driver_is_offered_conda_s_compiler() {
    let machine = with_conda(&with_glibc("glibc-2.41", "12090"));
    let path = machine.shell("echo $PATH").stdout;
    let machine = machine
        .with_copy_of("12.9")
        .var("PATH", path.trim())
        .prepend("PATH", machine.path("kit/bin"));
    for program in entries(machine.path("kit/bin")) {
        if program.to_str().unwrap().contains("-conda-") {
            fs::remove_file(program).unwrap();
        }
    }
    let finding = machine.fails_until_cured("nvcc -c k.cu", ON_NODE, "fail compile glibc-conflict");
    assert!(mentions(&finding["fix"], "gxx_linux-64=14"));
}

#[test]
fn conda_s_toolkit_without_cccl_is_given_that_package() {
    let machine = with_conda(&Machine::without_gpu().with_toolkit("/nowhere".as_ref()));
    let made = machine.shell(
        "micromamba create -qy -p $HOME/cuda -c conda-forge cuda-nvcc-impl=12.9.86 cuda-version=12.9
        micromamba remove -qy -p $HOME/cuda --force cuda-cccl_linux-64",
    );
    assert_eq!(made.status, 0, "{made:?}");
    let machine = machine.prepend("PATH", machine.path("home/cuda/bin"));
    machine.file("half.cu", "#include <cuda_fp16.h>");
    let finding = machine.fails_until_cured(
        "nvcc -c half.cu",
        "--compile-only",
        "fail headers package-missing",
    );
    assert!(
        mentions(&finding["fix"], "micromamba install") && mentions(&finding["fix"], "cuda-cccl")
    );
}

#[test]
fn installed_libraries_link_and_load_by_their_plain_names_and_are_kept() {
    let machine = online(&Machine::without_gpu().with_copy_of("13.0"));
    link("lib", machine.path("kit/lib64"));
    machine.file(
        "random.cu",
        "#include <curand.h>\nint main() { int v; return curandGetVersion(&v); }",
    );
    let build = "nvcc random.cu -lcurand; ./a.out";
    machine.fails_until_cured(build, "--compile-only --for curand", "fail curand package-missing");

    let more = "eval \"$(cuprobe toolkits install 13.0 --with nvrtc)\"";
    let run = machine
        .shell(&format!("{more}; cuprobe doctor --json --compile-only --for curand,nvrtc,cargo"));
    assert_all_pass(&run.json());
}
