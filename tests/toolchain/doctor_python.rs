//! `doctor --for python`, on a real environment and pip, with small stand-ins for the packages.

use crate::support::{Machine, doctor::assert_all_pass, kit, mentions, succeed};
use std::process::Command;

const H100: &str = "--for python --gpu h100-sxm --driver 13.0";

/// Loads its libraries as PyTorch does, and has what the proof calls.
const TORCH: &str = "import ctypes, os, types
ctypes.CDLL(os.path.dirname(__file__) + '/lib/libtorch_cuda.so')
backends = types.SimpleNamespace(cudnn=types.SimpleNamespace(version=int))";

/// Packs the folder `pack` as `NAME VERSION REQUIREMENT...`.
const PACK: &str = r#"import base64, hashlib, pathlib, shutil, sys
name, version, *requires = sys.argv[1:]
stem = name.replace("-", "_") + "-" + version
info = pathlib.Path("pack", stem + ".dist-info")
info.mkdir()
lines = ["Metadata-Version: 2.1", "Name: " + name, "Version: " + version]
(info / "METADATA").write_text("\n".join(lines + ["Requires-Dist: " + it for it in requires]) + "\n")
(info / "WHEEL").write_text("Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
digest = lambda data: base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
files = [path for path in pathlib.Path("pack").rglob("*") if path.is_file()]
rows = [f"{it.relative_to('pack')},sha256={digest(it.read_bytes())},{it.stat().st_size}\n" for it in files]
(info / "RECORD").write_text("".join(rows))
shutil.move(shutil.make_archive("wheel", "zip", "pack"), f"wheels/{stem}-py3-none-any.whl")
shutil.rmtree("pack")"#;

/// With an active environment, whose pip knows only the wheels that a test makes.
fn with_environment() -> Machine {
    let machine = Machine::without_gpu().with_toolkit(&kit::root("13.0"));
    succeed(Command::new("python3").args(["-m", "venv"]).arg(machine.path("env")));
    machine.file("pack.py", PACK);
    machine.file("k.cu", "__global__ void k(float *x) { *x = 1; }");
    let wheels = machine.file("wheels/none", "").with_file_name("");
    machine
        .prepend("PATH", machine.path("env/bin"))
        .var("PIP_FIND_LINKS", wheels)
        .var("PIP_NO_INDEX", "1")
}

fn sh(machine: &Machine, script: &str) {
    let run = machine.shell(&format!("set -e; {script}"));
    assert_eq!(run.status, 0, "{script}: {run:?}");
}

/// A wheel of NCCL whose library defines `functions`.
fn nccl(machine: &Machine, package: &str, functions: &str) {
    sh(
        machine,
        &format!(
            "mkdir -p pack/nvidia/nccl/lib; echo '{functions}' |
        gcc -shared -xc - -Wl,-soname=libnccl.so.2 -o libnccl.so.2
        cp libnccl.so.2 pack/nvidia/nccl/lib; python pack.py {package}"
        ),
    );
}

/// A wheel of PyTorch with code for `arch`, which has the function `c10::NAME`.
fn torch(machine: &Machine, version: &str, arch: &str, name: &str) {
    nccl(machine, "nvidia-nccl-cu13 2.2", "void ncclNew() {} char room[9000] = {1};");
    machine.file("pack/torch/__init__.py", TORCH);
    machine.file(
        "c10.cpp",
        format!("extern \"C\" void ncclNew(); namespace c10 {{ void {name}() {{ ncclNew(); }} }}"),
    );
    sh(machine, &format!("mkdir pack/torch/lib; nvcc -c -Xcompiler=-fPIC -gencode=arch=compute_{arch},code=sm_{arch} k.cu
        g++ -shared -fPIC c10.cpp k.o libnccl.so.2 {}/lib/libcudart_static.a -o libtorch_cuda.so \
        -Wl,-soname=libtorch_cuda.so,--enable-new-dtags,-rpath='$ORIGIN/../../nvidia/nccl/lib'
        cp libtorch_cuda.so pack/torch/lib; python pack.py torch {version} nvidia-nccl-cu13==2.2", kit::root("13.0").display()));
}

/// A wheel that calls `c10::NAME` of the last PyTorch that was made.
fn extension(machine: &Machine, package: &str, name: &str) {
    sh(machine, &format!("mkdir -p pack/ops; touch pack/ops/__init__.py
        echo 'namespace c10 {{ void {name}(); }} void op() {{ c10::{name}(); }}' |
        g++ -shared -fPIC -xc++ - -xnone libtorch_cuda.so -o pack/ops/_C.so; python pack.py {package}"));
}

#[test]
fn the_files_and_libraries_of_a_package_are_mended() {
    let machine = with_environment();
    torch(&machine, "2.16.0", "90", "now");
    nccl(&machine, "nvidia-nccl-cu12 2.1", "void ncclOld() {}");
    nccl(&machine, "nvidia-nccl-cu13 2.1", "void ncclOld() {}");
    sh(&machine, "pip install torch");
    assert_all_pass(&machine.with_only(&[]).json(&format!("doctor {H100} --python ../env")));

    sh(&machine, "pip install nvidia-nccl-cu12");
    let finding = machine.is_cured(H100, "fail python-files package-mismatch");
    assert!(mentions(&finding["message"], "nvidia-nccl-cu12 2.1 has overwritten libnccl.so.2"));

    sh(&machine, "truncate -s 5000 ../env/lib/*/site-packages/nvidia/nccl/lib/libnccl.so.2");
    assert!(mentions(
        &machine.is_cured(H100, "fail python-files package-missing")["message"],
        "cut off"
    ));

    sh(&machine, "pip install --no-deps nvidia-nccl-cu13==2.1");
    let finding = machine.is_cured(H100, "fail torch package-mismatch");
    assert!(mentions(&finding["message"], "needs nvidia-nccl-cu13==2.2, and 2.1 is installed"));

    let shadowed = machine.clone().prepend("LD_LIBRARY_PATH", machine.path("cwd"));
    assert!(shadowed.is_cured(H100, "fail torch wrong-file")["tried"].is_string());

    sh(
        &machine,
        "mkdir -p pack/triton; touch pack/triton/__init__.py; python pack.py triton 3.0; pip install triton",
    );
    let finding = machine.var("CC", "/gone/gcc").is_cured(H100, "warn triton package-missing");
    assert_eq!(finding["fix"], "unset CC");
}

#[test]
fn the_wheel_that_was_overwritten_is_told_by_any_file_of_another_size() {
    let machine = with_environment();
    torch(&machine, "2.16.0", "90", "now");
    // Two builds share a first library of one size.
    for (package, functions) in
        [("cu13 2.2", "void ncclNew() {} char room[9000] = {1};"), ("cu12 2.1", "")]
    {
        machine.file("pack/nvidia/nccl/lib/liba.so", package);
        nccl(&machine, &format!("nvidia-nccl-{package}"), functions);
    }
    sh(&machine, "pip install torch; pip install nvidia-nccl-cu12");
    let finding = machine.finding(H100, "fail python-files package-mismatch");
    assert!(mentions(&finding["message"], "nvidia-nccl-cu12 2.1 has overwritten"), "{finding}");
}

#[test]
fn a_build_is_chosen_by_the_gpu_and_the_driver_and_its_extensions_follow() {
    let machine = with_environment();
    torch(&machine, "2.11.0", "80", "before");
    extension(&machine, "ops 1.0 torch==2.11.0", "before");
    sh(&machine, "pip install ops");
    torch(&machine, "2.14.1", "90", "now");
    torch(&machine, "2.16.0", "90", "now");
    extension(&machine, "ops 2.0 torch==2.14.1", "now");
    extension(&machine, "ops 3.0 torch==2.16.0", "now");

    for (machine_in_question, code, build) in [
        ("--gpu rtx-5090 --driver 12.8", "driver-too-old", "torch==2.10.0 ops"),
        ("--gpu gtx-1080 --driver 13.0", "no-kernel-image", "torch==2."),
        ("--arch 80 --driver 11.8", "driver-too-old", "/cu118"),
    ] {
        let args = format!("--for python {machine_in_question}");
        let fix = &machine.finding(&args, &format!("fail python-builds {code}"))["fix"];
        assert!(mentions(fix, build) && mentions(fix, "-y torch ops nvidia-nccl-cu13"), "{fix}");
        assert!(!mentions(fix, "2.16"), "{fix}");
    }
    machine.is_cured(H100, "fail python-builds no-kernel-image");

    sh(&machine, "pip install --no-deps ops==1.0");
    let finding = machine.is_cured(H100, "fail torch-extensions package-mismatch");
    assert!(mentions(&finding["evidence"], "undefined symbol: _ZN3c106beforeEv"), "{finding}");
}

#[test]
fn no_python_no_package_and_no_cuda_are_each_named() {
    let machine = with_environment();
    machine.finding(&format!("{H100} --python gone/python"), "fail python consumer-failed");
    machine.finding(H100, "fail python package-missing");
    sh(
        &machine,
        "mkdir -p pack/torch; gcc -shared -xc /dev/null -o pack/torch/libtorch_cpu.so
        python pack.py torch 2.9.0+cpu; pip install torch",
    );
    sh(&machine, "echo uv > $(echo ../env/lib/*/site-packages/torch-*)/INSTALLER");
    let finding = machine.finding(H100, "fail python-builds package-mismatch");
    assert!(mentions(&finding["fix"], "uv pip install --python"), "{finding}");

    sh(&machine, "echo conda > $(echo ../env/lib/*/site-packages/torch-*)/INSTALLER");
    let finding = machine
        .finding("--for python --gpu b200 --driver 12.8", "fail python-builds package-mismatch");
    assert!(mentions(&finding["fix"], "'pytorch >=2.8.0 *cuda*' cuda-version=12.9"), "{finding}");

    let plain = machine.without_toolkit().run("doctor --compile-only --json").json();
    assert_eq!(plain["notes"][0]["fix"], "cuprobe doctor --for python");
}

#[test]
fn of_two_builds_of_one_package_the_one_whose_runtime_is_installed_stays() {
    let machine = with_environment();
    sh(&machine, "nvcc -c -Xcompiler=-fPIC -arch=sm_90 k.cu
        mkdir -p pack/nvidia/cu13/lib; gcc -shared -xc /dev/null -o pack/nvidia/cu13/lib/libcudart.so.13
        python pack.py nvidia-cuda-runtime 13.0; pip install nvidia-cuda-runtime
        for major in 13 12; do
            mkdir -p pack/ops; echo \"char room[${major}000] = {1};\" | gcc -shared -xc - -xnone k.o -o pack/ops/k.so
            python pack.py ops-cuda${major}x 1.0; pip install ops-cuda${major}x
        done");
    let finding = machine.is_cured(H100, "fail python-files package-mismatch");
    assert!(mentions(&finding["fix"], "uninstall -y ops-cuda12x"), "{finding}");
}

#[test]
fn odd_metadata_hides_no_package_and_invents_none() {
    let machine = with_environment();
    torch(&machine, "2.16.0", "90", "now");
    sh(
        &machine,
        r"pip install torch; cd ../env/lib/*/site-packages
        sed -i '1s/^/\xef\xbb\xbf/; s/$/\r/' torch-*/METADATA; printf 'Author: J\366rg' >>$(echo pip-*)/METADATA
        cp -r torch-* '~orch-1.0.dist-info'; echo torch/gone.so,,1 >>~orch-1.0.dist-info/RECORD
        : >$(echo torch-*)/RECORD",
    );
    assert_all_pass(&machine.json(&format!("doctor {H100}")));
    machine.finding("--for python --gpu b200 --driver 13.0", "fail python-builds no-kernel-image");

    machine.file("torch.py", "import torch.nn");
    machine.is_cured(H100, "fail torch wrong-file");
    sh(&machine, "rm -r ../env/lib/*/site-packages/torch");
    machine.finding(H100, "fail python-builds package-missing");
}

#[test]
fn a_fix_keeps_to_where_a_package_came_from_and_where_it_lies() {
    let machine = with_environment();
    torch(&machine, "2.11.0", "80", "before");
    sh(&machine, "pip install --target vendor torch
        mkdir -p pack/ops; cp libtorch_cuda.so pack/ops/k.so; python pack.py ops 0.1; pip install wheels/ops-*");
    let fix = &machine.finding(H100, "fail python-builds no-kernel-image")["fix"];
    assert!(mentions(fix, "wheels/ops-0.1") && !mentions(fix, "--upgrade"), "{fix}");

    sh(&machine, "pip uninstall -y ops");
    torch(&machine, "2.16.0", "90", "now");
    machine.var("PYTHONPATH", "vendor").is_cured(H100, "fail python-builds no-kernel-image");
}
