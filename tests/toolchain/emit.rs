//! What `emit` writes, read by the real tools.

use crate::support::*;

const NAME: &str =
    " a \"b\" 'c' $(touch hit) `touch hit` ${HOME} $$ \\n\\\n#x\\#;@y@ ??/ é\t\r\n*/ endef\\";

fn sm_count(machine: &Machine, args: &str) -> serde_json::Value {
    machine.json(&format!("emit {args}"))["device"]["sm_count"].clone()
}

#[test]
fn each_format_is_read_back_by_its_real_consumer() {
    let machine = Machine::new(H100).var("SIM_NAME", NAME).prepend("PATH", kit::cmake_bin());
    let rustc = succeed(std::process::Command::new("rustc").args(["--print", "sysroot"]));
    let rustc = format!("{}/bin/rustc -Dwarnings use.rs && ./use", rustc.trim());
    for (format, file, source, command) in [
        (
            "env",
            "use.sh",
            r#". ./out; printf '%s|%s' "$CUPROBE_SM_COUNT" "$CUPROBE_GPU_NAME""#,
            "sh use.sh",
        ),
        (
            "make",
            "Makefile",
            "include out\nexport TEXT = $(CUPROBE_SM_COUNT)|$(CUPROBE_GPU_NAME)\nall: ; @printf %s \"$$TEXT\"",
            "make",
        ),
        (
            "cmake",
            "use.cmake",
            "set(y Y)\ninclude(./out)\nfile(WRITE said \"${CUPROBE_SM_COUNT}|${CUPROBE_GPU_NAME}\")",
            "cmake -P use.cmake && cat said",
        ),
        (
            "c",
            "use.c",
            "#include \"out\"\n#include <stdio.h>\nint main(void) { printf(\"%d|%s\", CUPROBE_SM_COUNT, CUPROBE_GPU_NAME); }",
            "gcc -std=c99 -Wall -Werror use.c && ./a.out",
        ),
        (
            "rust",
            "use.rs",
            r#"include!("out"); fn main() { print!("{}|{}", SM_COUNT.unwrap(), GPU_NAME.unwrap()) }"#,
            &rustc,
        ),
    ] {
        write(machine.path("cwd").join(file), source);
        let run = machine.shell(&format!("cuprobe emit --format {format} -o out; {command}"));
        assert_eq!(run.stdout, format!("132|{NAME}"), "{format}: {run:?}");
    }
    assert!(!machine.path("cwd/hit").exists());
}

#[test]
fn nvcc_builds_exactly_the_targets_that_its_flags_name() {
    let machine = Machine::new(H100);
    machine.run("emit --specific").prints("-gencode=arch=compute_90a,code=sm_90a");
    write(machine.path("cwd/k.cu"), "__global__ void k() {}");
    let run = machine
        .shell("nvcc $(cuprobe emit --arch '8.6+PTX 90a') -fatbin --keep k.cu; ls *.cubin *.ptx");
    run.prints(
        "k.compute_86.ptx\nk.compute_86.sm_86.cubin\nk.compute_90a.cubin\nk.compute_90a.ptx",
    );
    machine.run("emit --format torch --arch '86+PTX;90a;80'").prints("8.0;8.6+PTX;9.0a");
}

#[test]
fn targets_are_held_against_the_toolkit() {
    let on = |gpus: &str| Machine::new(gpus).with_toolkit(&kit::root("13.0"));
    on("V100,cc=70").fails("emit", "arch-unsupported", 3);
    on(H100).fails("emit --arch '90;107'", "arch-unsupported", 3);
    on("Future,cc=170")
        .run("emit")
        .prints("-gencode=arch=compute_121,code=compute_121")
        .warns("arch-unsupported");
    assert_eq!(sm_count(&on("Future,cc=170,sms=400"), ""), 400);
    on("Thor,cc=101")
        .run("emit --specific")
        .prints("-gencode=arch=compute_110a,code=sm_110a")
        .quietly();
}

#[test]
fn no_list_is_given_that_its_consumer_would_refuse() {
    let machine = Machine::without_gpu().with_toolkit(&kit::root("13.0"));
    let all = machine.run("emit --format torch --arch all").warns("arch-unsupported");
    all.prints("7.5;8.0;8.6;8.7;8.9;9.0;10.0;10.3;11.0;12.0+PTX;12.1");
    for list in ["100f", "88"] {
        machine.fails(&format!("emit --format torch --arch {list}"), "arch-unsupported", 3);
    }

    machine.file("k.cu", "__global__ void k() {}");
    let pair = "nvcc -fatbin k.cu $(cuprobe emit --arch 100) $(cuprobe emit --arch 100f)";
    assert!(machine.shell(pair).stderr.contains("The same GPU code"));
    assert!(mentions(
        &machine.fails("emit --arch '100;100f'", "bad-arch", 2),
        "sm_100 and sm_100f"
    ));
    let doctor = machine.run("doctor --compile-only --arch '100;100f'");
    assert!(doctor.stdout.contains("sm_100 and sm_100f"), "{doctor:#?}");
    let allowed = "nvcc -fatbin k.cu $(cuprobe emit --arch 'compute_100;100f;100a;103')";
    assert_eq!(machine.shell(allowed).stderr, "");
}
