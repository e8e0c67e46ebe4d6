use crate::support::*;
use serde_json::json;
use std::{fs, time::SystemTime};

fn sm_count(machine: &Machine, args: &str) -> serde_json::Value {
    machine.json(&format!("emit {args}"))["device"]["sm_count"].clone()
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
        header.contains("CUPROBE_TARGETS \"sm_80 sm_90a\"")
            && header.contains("CUPROBE_REGISTERS_PER_SM 65536")
    );
    assert!(!header.contains("SM_COUNT") && !header.contains("GPU_NAME"));
    assert_eq!(machine.json("emit")["targets"], json!(["sm_80", "sm_90a"]));
    assert_eq!(sm_count(&machine, "--device 0"), 108);
}

#[test]
fn a_build_gets_a_gpu_s_facts_only_if_all_of_it_is_for_that_gpu_or_the_gpu_is_named() {
    let machine = Machine::new(H100);
    for list in ["90", "90a", "90;90a", "native"] {
        assert_eq!(sm_count(&machine, &format!("--arch '{list}'")), 132, "{list}");
    }
    for list in ["75;80;90", "9.0+PTX", "compute_90", "90a;100a", "native;75", "80", "all"] {
        assert!(sm_count(&machine, &format!("--arch '{list}'")).is_null(), "{list}");
    }
    // To CMake, a bare number builds PTX too.
    for (variable, list) in [("TORCH_CUDA_ARCH_LIST", "7.5 9.0"), ("CUDAARCHS", "90")] {
        assert!(sm_count(&machine.var(variable, list), "").is_null(), "{variable}");
    }
    assert_eq!(sm_count(&machine, "--arch '75;80;90' --device 0"), 132);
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
    machine.shell(script).prints("old\n9.0a\n9.0a");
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
        machine.var("CUDAARCHS", off).run("emit --format torch").prints("9.0a").quietly();
    }
}

#[test]
fn a_gpu_gets_its_a_target_and_a_target_that_is_spelt_out_stays() {
    let machine = Machine::new(H100);
    machine.json("snapshot -o node.json");
    let targets =
        |machine: &Machine, args| machine.json(&format!("emit {args}"))["targets"].clone();
    for args in ["", "--device 0", "--gpu h200", "--snapshot node.json", "--arch native"] {
        assert_eq!(targets(&machine, args), json!(["sm_90a"]), "{args}");
    }
    for (variable, value, target) in [
        ("CUDA_COMPUTE_CAP", "90", "sm_90a"),
        ("CUDA_COMPUTE_CAP", "12.0", "sm_120a"),
        ("CUDA_COMPUTE_CAP", "89", "sm_89"),
        ("CUPROBE_GPU", "b200", "sm_100a"),
        ("CUPROBE_ARCH", "90", "sm_90"),
        ("TORCH_CUDA_ARCH_LIST", "9.0", "sm_90"),
        ("CUDAARCHS", "90-real", "sm_90"),
    ] {
        assert_eq!(targets(&machine.var(variable, value), ""), json!([target]), "{variable}");
    }
    assert_eq!(targets(&machine, "--gpu h200 --arch 90"), json!(["sm_90"]));
}

#[test]
fn the_output_never_replaces_an_input_under_any_name() {
    let machine = Machine::new(H100);
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/sweep-format-1");
    machine.json("snapshot -o node.json");
    machine
        .shell(&format!("cp '{fixture}'/* .; ln -s node.json soft; ln node.json hard; echo"))
        .prints("");
    let emit = "emit --format c --snapshot node.json --tuned tuned.json -o";
    for output in ["node.json", "./node.json", "soft", "hard", "tuned.json", "fill.cu", "tile.h"] {
        let before = sweep::read(&machine, output);
        machine.fails(&format!("{emit} {output}"), "bad-param", 2);
        assert_eq!(sweep::read(&machine, output), before);
    }
    machine.var("CUPROBE_SNAPSHOT", "node.json").fails("emit -o node.json", "bad-param", 2);
    machine.json(&format!("{emit} out.h"));
}

#[test]
fn a_fallback_serves_only_where_there_is_no_gpu_and_no_choice() {
    let machine = Machine::without_gpu();
    let emit = "emit --format torch --fallback-arch '80;90a'";
    machine.run(emit).prints("8.0;9.0a").warns("fallback-target");
    machine.var("CUPROBE_GPU", "l4").run(emit).prints("8.9").quietly();
    Machine::new(H100).run(emit).prints("9.0a").quietly();
    assert_eq!(sm_count(&machine, "--fallback-gpu t4"), 40);
    machine.fails(&format!("{emit} --fallback-gpu t4"), "bad-param", 2);
}

/// A virtual environment on `PATH`, with a PyTorch whose builder of extensions has this text.
fn with_pytorch(builder: &str) -> Machine {
    let machine = Machine::without_gpu();
    link("/usr/bin/true", machine.path("cwd/venv/bin/python3"));
    machine.file("venv/pyvenv.cfg", "");
    let package = "venv/lib/python3.11/site-packages/torch";
    machine.file(format!("{package}/version.py"), "__all__ = ['cuda']\n__version__ = '2.8.0'\n");
    machine.file(format!("{package}/utils/cpp_extension.py"), builder);
    machine.prepend("PATH", machine.path("cwd/venv/bin"))
}

#[test]
fn the_torch_format_follows_the_installed_pytorch() {
    let torch =
        |machine: &Machine, list| machine.run(&format!("emit --format torch --arch {list}"));
    torch(&Machine::without_gpu(), "101,107").prints("10.7;11.0").quietly();

    let older = with_pytorch(
        "named_arches = OrderedDict([\n('Blackwell', \"10.0;12.0+PTX\"),  # it's new\n])\n\
        supported_arches = ['10.0', '10.1',\n '10.1a', '12.0']\n",
    );
    torch(&older, "110a").prints("10.1a").quietly();
    torch(&older, "100,107").prints("10.0").warns("arch-unsupported");
    let refusal = older.fails("emit --format torch --arch 107", "arch-unsupported", 3);
    assert_eq!(refusal["message"], "PyTorch 2.8.0 does not take 10.7");
    older
        .var("TORCH_CUDA_ARCH_LIST", "Blackwell")
        .run("emit --format torch")
        .prints("10.0;12.0+PTX");

    torch(&with_pytorch("supported_arches = find()"), "107").prints("10.7").warns("value-unknown");
}
