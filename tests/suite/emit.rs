use crate::support::*;
use serde_json::json;
use std::{fs, time::SystemTime};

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
fn what_is_emitted_is_never_read_back_as_a_setting() {
    let machine = Machine::new(H100);
    let after =
        machine.shell("eval \"$(cuprobe emit --format env --gpu t4)\"; cuprobe emit --format c");
    assert_eq!(after.stdout, machine.run("emit --format c").stdout);
    let script = "eval \"$(cuprobe emit --format env)\"; eval $(cuprobe emit --format env --arch 80); echo ${CUPROBE_SM_COUNT-unset}";
    machine.shell(script).prints("unset");
}

#[test]
fn several_gpus_give_all_their_targets_and_only_the_facts_that_they_share() {
    let machine = Machine::new("A100,cc=80,sms=108;H100,cc=90;H100,cc=90");
    let header = machine.run("emit --format c").warns("devices-differ").stdout;
    assert!(
        header.contains("CUPROBE_TARGETS \"sm_80 sm_90\"")
            && header.contains("CUPROBE_REGISTERS_PER_SM 65536")
    );
    assert!(!header.contains("SM_COUNT") && !header.contains("GPU_NAME"));
    assert_eq!(machine.json("emit --specific")["targets"], json!(["sm_80", "sm_90a"]));
    assert_eq!(sm_count(&machine, "--device 0"), 108);
}

#[test]
fn a_device_that_matches_a_named_target_still_gives_its_facts() {
    let machine = Machine::new("A4000,cc=86,sms=48");
    assert_eq!(sm_count(&machine.var("TORCH_CUDA_ARCH_LIST", "7.5 8.6 9.0+PTX"), ""), 48);
    assert!(sm_count(&machine, "--arch 80").is_null());
    assert_eq!(sm_count(&machine, "--gpu l4 --arch 80"), 58);
    machine.fails("emit --gpu l4 --arch 90a", "no-matching-device", 4);
}

#[test]
fn with_no_gpu_a_target_must_be_named() {
    let machine = Machine::new("").without(sim::DRIVER).with_only(&[]);
    for args in ["emit", "emit --arch native"] {
        let fix = machine.fails(args, "no-driver", 4)["fix"].clone();
        assert!(
            ["CUPROBE_GPU", "CUPROBE_ARCH", "CUPROBE_SNAPSHOT"]
                .iter()
                .all(|name| mentions(&fix, name))
        );
    }
    machine.run("emit --gpu a100").prints("-gencode=arch=compute_80,code=sm_80").quietly();
    machine.run("emit --arch hopper --format torch").prints("9.0").quietly();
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
#[ignore = "installs with micromamba; .ci/run includes it"]
fn an_older_toolkit_gets_the_old_name_of_sm_110() {
    let machine = Machine::new("").with_toolkit(&kit::root("12.9"));
    machine
        .run("emit --gpu jetson-agx-thor")
        .prints("-gencode=arch=compute_101,code=sm_101")
        .quietly();
}

#[test]
fn a_file_is_rewritten_only_when_it_changes() {
    let (machine, epoch) = (Machine::new(H100), SystemTime::UNIX_EPOCH);
    let is_untouched_by = |args: &str| {
        fs::File::open(machine.path("cwd/out.h"))
            .and_then(|file| file.set_modified(epoch))
            .unwrap();
        machine.run(&format!("emit --format c -o out.h {args}"));
        machine.path("cwd/out.h").metadata().unwrap().modified().unwrap() == epoch
    };
    machine.json("emit --format c -o out.h --gpu l4");
    assert_eq!(
        ["--gpu l4", "--gpu nonesuch", "--gpu t4"].map(is_untouched_by),
        [true, true, false]
    );
}

#[test]
fn every_gpu_that_runs_the_build_has_a_say_and_one_that_cannot_is_pointed_out() {
    let machine = Machine::new("H100,cc=90;A4000,cc=86,sms=48");
    assert!(sm_count(&machine, "--arch '80;90'").is_null());
    assert_eq!(sm_count(&machine, "--arch 90"), 132);
    machine.var("TORCH_CUDA_ARCH_LIST", "7.5").run("emit").warns("no-kernel-image");
    let specific = machine.var("TORCH_CUDA_ARCH_LIST", "8.0 9.0+PTX").json("emit --specific");
    assert_eq!(specific["targets"], json!(["sm_80", "compute_90", "sm_90a"]));
}

#[test]
fn writing_to_stdout_or_through_a_link_destroys_nothing() {
    let machine = Machine::new(H100);
    let script = "echo old >log; cuprobe emit --format torch -o /dev/stdout >>log; \
        ln -s later link; cuprobe emit --format torch -o link; cat log later";
    machine.shell(script).prints("old\n9.0\n9.0");
}

#[test]
fn other_tools_variables_mean_what_they_mean_to_those_tools() {
    let machine = Machine::new(H100).without_toolkit();
    for (name, list) in [
        ("Hopper", "9.0+PTX"),
        ("Ampere", "8.0;8.6+PTX"),
        ("Blackwell", "10.0;10.3;12.0;12.1+PTX"),
        ("Ampere+Tegra Turing", "7.5+PTX;8.7"),
    ] {
        machine.var("TORCH_CUDA_ARCH_LIST", name).run("emit --format torch").prints(list);
    }
    for off in ["OFF", "false"] {
        machine.var("CUDAARCHS", off).run("emit --format torch").prints("9.0").quietly();
    }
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
