//! The released aarch64 command under qemu, with NVIDIA's ARM nvcc and the simulated driver.

use super::*;
use crate::support::builds::*;
use serde_json::json;

/// How the kernel knows an aarch64 program, and what runs it.
const BINFMT: &str = r":aarch64:M::\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\xb7\x00:\xff\xff\xff\xff\xff\xff\xff\x00\xff\xff\xff\xff\xff\xff\xff\xff\xfe\xff\xff\xff:/usr/bin/qemu-aarch64:";

fn arm(gpus: &str) -> Machine {
    let machine = Machine::new(gpus);
    for (source, library) in [("driver.c", sim::DRIVER), ("nvml.c", sim::NVML)] {
        let mut compiler = sim::compiler("aarch64-linux-gnu-gcc", source);
        succeed(compiler.args(["-shared", "-o", library]).current_dir(machine.path("home")));
    }
    // In a namespace of its own, so that the machine's table of formats stays as it is.
    let command = unpacked(&machine, "aarch64").join("bin/cuprobe");
    let formats = "/proc/sys/fs/binfmt_misc";
    let inside = format!(
        "/usr/bin/mount -t binfmt_misc none {formats}; printf %s \"$0\" >{formats}/register; exec \"$@\""
    );
    let start =
        format!("exec /usr/bin/unshare -Urm /bin/sh -ec '{inside}' '{BINFMT}' {command:?} \"$@\"");
    machine
        .with_program(&script(machine.path("start"), &start))
        .with_toolkit(&kit::root("13.0-aarch64"))
        .var("QEMU_LD_PREFIX", "/usr/aarch64-linux-gnu")
        .var("LD_LIBRARY_PATH", machine.path("home"))
        .var("NVCC_CCBIN", "aarch64-linux-gnu-g++")
}

#[test]
fn the_gpus_are_counted_and_listed_with_and_without_nvcc() {
    let machine = arm("NVIDIA GH200 480GB,cc=90,sms=132,bus_bits=6144;NVIDIA GB10,cc=121,sms=48");
    let count = machine.json("sm-count --device 0 --arch 90a");
    assert_eq!((&count["sm_count"], &count["source"]), (&json!(132), &json!("nvcc")));
    assert_eq!(count["warnings"], json!([]));

    let devices = &machine.with_only(&[]).json("devices")["devices"];
    assert_eq!((&devices[0]["source"], &devices[1]["arch"]), (&json!("driver"), &json!("sm_121")));
    assert_eq!(devices[0]["sources"]["free_memory_bytes"], "nvml");
    assert_eq!(devices[0]["total_memory_bytes"], 85_017_493_504u64);
}

#[test]
fn a_kernel_has_the_figures_that_it_has_on_x86_64() {
    let figures = |machine: Machine| {
        machine.file("fill.cu", include_str!("../samples/fill.cu"));
        machine.json("kernel fill.cu --gpu a100-sxm-80gb")["results"].clone()
    };
    let on_arm = figures(arm(""));
    assert!(on_arm[0]["registers"].as_u64() > Some(0), "{on_arm}");
    assert_eq!(on_arm, figures(Machine::new("").with_toolkit(&kit::root("13.0"))));
}

#[test]
fn nvidia_s_arm_library_is_inspected() {
    let library = kit::root("13.0-aarch64").join("lib/libcudadevrt.a");
    let args = format!("inspect {library:?} --gpu gh200,gb10");
    let answer = arm("").json(&args);
    assert_eq!(answer["verdicts"][0]["runs"], "native");
    assert_eq!(answer, Machine::new("").json(&args));
}

#[test]
fn the_doctor_builds_and_runs_arm_programs() {
    let machine =
        arm("").var("NVCC_PREPEND_FLAGS", format!("-L{}/lib", kit::root("13.0-aarch64").display()));
    let report = machine.json("doctor --compile-only --arch 90a");
    doctor::assert_all_pass(&report);
    assert!(mentions(&report["checks"], "aarch64-linux-gnu-g++"));
}

#[test]
fn a_child_can_join_a_process_group_whose_leader_is_slow_to_start() {
    // Loaded into qemu itself, which passes the guest's call on to the C library.
    let slow_leader = "#include <sys/syscall.h>\n#include <unistd.h>\n\
        int setpgid(pid_t pid, pid_t group) {\n\
            if (pid == 0 && group == 0) usleep(300000);\n\
            return syscall(SYS_setpgid, pid, group);\n\
        }";
    let machine = arm(H100).with_only(&[]);
    let (source, library) = (machine.file("slow.c", slow_leader), machine.path("slow.so"));
    succeed(Command::new("cc").args(["-shared", "-fPIC", "-o"]).args([&library, &source]));
    let machine = machine.var("LD_PRELOAD", library).var("QEMU_UNSET_ENV", "LD_PRELOAD");
    machine.run("sm-count --via driver").prints("132");
}

#[test]
fn a_cross_build_links_the_target_s_runtime_or_says_how_to_get_it() {
    let script = r#"cuda.sources().file("src/a.cu").library("a")?;
        cuda.set_up(&mut cc::Build::new())?.file("src/b.cu").compile("b");"#;
    let machine = package("cross", script, CALLS_ANSWER)
        .var("RUSTC", kit::install("rust-cross").join("bin/rustc"))
        .var("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER", "aarch64-linux-gnu-gcc");
    set_base(&machine, 100);
    machine.file("src/a.cu", ANSWER);
    machine.file("src/b.cu", "__global__ void b() {}");
    let build = "cargo build --target aarch64-unknown-linux-gnu";
    let refusal = machine.shell(build).stderr;
    assert!(
        refusal.contains("no CUDA runtime for aarch64") && refusal.contains("pip install"),
        "{refusal}"
    );

    let runtime = kit::root("13.0-aarch64").join("lib");
    let copy = "cp \"$CARGO_TARGET_DIR\"/aarch64-unknown-linux-gnu/debug/cross .; readelf -h cross";
    let built =
        ok(machine.var("CUPROBE_CROSS_LIBRARY_DIR", runtime).shell(&format!("{build}; {copy}")));
    assert!(built.stdout.contains("AArch64"), "{built:#?}");
    assert_eq!(targets_in(&machine, "cross"), ["sm_80 sass"]);
}
