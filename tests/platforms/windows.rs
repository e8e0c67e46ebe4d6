//! The command on Windows, with the real `nvcc.exe`, `cicc.exe` and `ptxas.exe`.

use super::{wine::*, *};
use serde_json::{Value, json};
use std::{fs, process::Stdio};

const KERNEL: &str = "extern \"C\" __global__ void twice(float *x) { x[0] *= 2; }\n";

fn linux(gpus: &str) -> Machine {
    Machine::new(gpus).with_toolkit(&kit::root("13.5"))
}

#[test]
fn the_toolkit_is_found_with_plain_paths_and_its_libraries() {
    let machine = windows("");
    for (machine, found_via) in [
        (machine.clone(), "system"),
        (machine.var("CUDA_PATH", TOOLKIT), "CUDA_PATH"),
        (machine.var("WINEPATH", format!(r"{TOOLKIT}\bin")), "PATH"),
    ] {
        let answer = machine.json("toolkits");
        let toolkit = &answer["toolkits"][0];
        assert_eq!(
            (&toolkit["version"], &toolkit["found_via"]),
            (&json!("13.5.37"), &json!(found_via))
        );
        assert!(toolkit["library_dir"].as_str().unwrap().ends_with(r"\lib\x64"), "{toolkit}");
        assert!(!mentions(&answer, r"\\?\\"), "{answer}");
    }
}

#[test]
fn the_prebuilt_probe_answers() {
    let machine = windows(MIXED);
    machine.run("sm-count --via driver --device 1").prints("48").quietly();
    let facts = |machine: &Machine| {
        let mut device = machine.json("devices --via driver")["devices"][2].clone();
        // The simulated mask of CPUs is made of 64-bit words.
        device["cpu_affinity"].take();
        device
    };
    assert_eq!(facts(&machine), facts(&linux(MIXED)));
}

#[test]
fn features_are_those_of_linux() {
    let targets = |machine: Machine| machine.json("features --arch 80,90a")["targets"].clone();
    let on_windows = targets(windows(H100));
    assert_eq!(on_windows[1]["features"]["wgmma"]["runs"], true);
    assert_eq!(on_windows, targets(linux(H100)));
}

#[test]
fn a_kernel_is_read_from_ptx_with_crlf_and_an_error_is_the_compiler_s() {
    let results = |machine: &Machine| {
        machine.file("k.cu", KERNEL);
        machine.json("kernel k.cu --gpu a100-sxm-80gb")["results"].clone()
    };
    let machine = windows("");
    assert_eq!(results(&machine)[0]["kernel"], "twice");
    assert_eq!(results(&machine), results(&linux("")));

    machine.file("bad.cu", KERNEL.replace("x[0]", "nonesuch"));
    let run = machine.run("kernel bad.cu --gpu a100-sxm-80gb --json");
    assert!(mentions(&run.json(), "compile-failed") && run.status == 1, "{run:#?}");
    assert!(mentions(&run.json(), r#"identifier \"nonesuch\" is undefined"#), "{run:#?}");
}

#[test]
fn nvidia_s_windows_library_is_inspected() {
    let library = kit::root("13.5-windows").join("lib/x64/cudadevrt.lib");
    let answer = |machine: Machine| {
        fs::copy(&library, machine.path("cwd/x.lib")).unwrap();
        machine.json("inspect x.lib --gpu rtx-4090,t4")
    };
    let on_windows = answer(windows(""));
    assert_eq!(on_windows["verdicts"][0]["runs"], "native");
    assert_eq!(on_windows, answer(linux("")));
}

#[test]
fn emit_writes_what_it_writes_on_linux() {
    let (windows, linux) = (windows(""), linux(""));
    for format in ["c", "cmake", "env", "nvcc"] {
        let args = format!("emit --format {format} --gpu rtx-4090 -o out");
        let [ours, theirs] = [&windows, &linux].map(|machine| {
            assert_eq!(machine.run(&args).status, 0);
            let text = fs::read_to_string(machine.path("cwd/out")).unwrap();
            text.lines().filter(|line| !line.contains("TOOLKIT")).collect::<Vec<_>>().join("\n")
        });
        assert!(ours.contains("89") && ours == theirs, "{ours}");
    }
    windows.run("emit --format cmake --gpu t4 -o facts.cmake");
    windows.file("show.cmake", "include(facts.cmake)\nmessage(STATUS \"${CUPROBE_TOOLKIT_ROOT}\")");
    windows
        .with_program(&kit::cmake_bin().join("cmake"))
        .run("-P show.cmake")
        .prints(&format!("-- {TOOLKIT}"));
}

fn check(machine: &Machine, id: &str) -> Value {
    let report = machine.run("doctor --compile-only --arch 80 --json").json();
    report["checks"].as_array().unwrap().iter().find(|check| check["id"] == id).unwrap().clone()
}

#[test]
fn the_compiler_gets_its_variables_outside_a_developer_prompt() {
    let machine = windows("");
    let found = check(&machine, "host-compiler");
    assert_eq!(found["status"], "fail", "{found}");
    let fix = format!("$env:PATH = '{}' + ';' + $env:PATH", compiler_dir());
    assert!(found["fix"].as_str().unwrap().eq_ignore_ascii_case(&fix), "{found}");

    let on_path = check(&machine.var("WINEPATH", compiler_dir()), "host-compiler");
    assert_eq!(on_path["status"], "pass", "{on_path}");
}

#[test]
fn fixes_are_for_windows() {
    let machine = windows(H100);
    let hidden = machine.var("CUDA_VISIBLE_DEVICES", "7");
    let error = hidden.fails("sm-count --via driver", "devices-hidden", 4);
    assert_eq!(error["fix"], "Remove-Item Env:CUDA_VISIBLE_DEVICES");

    let no_compiler = machine.var("VCToolsVersion", "0.0");
    let error = no_compiler.fails("features --arch 80", "host-compiler-missing", 3);
    assert!(mentions(&error["fix"], "Visual Studio"), "{error}");

    let notes = machine.run("doctor --compile-only --arch 80 --json").json()["notes"].clone();
    let expected =
        format!(r"$env:CUDA_HOME = '{TOOLKIT}'; $env:PATH = '{TOOLKIT}\bin' + ';' + $env:PATH");
    assert_eq!(notes[0]["fix"], expected);
}

/// How many copies of `cl.exe` this machine has running.
fn compilers(machine: &Machine) -> usize {
    let holds = |file: PathBuf, part: &str| {
        String::from_utf8_lossy(&fs::read(file).unwrap_or_default()).contains(part)
    };
    let is_ours = |process: &PathBuf| {
        holds(process.join("comm"), "cl.exe")
            && holds(process.join("environ"), machine.path("calls").to_str().unwrap())
    };
    entries("/proc").into_iter().filter(is_ours).count()
}

#[test]
fn a_deadline_or_a_kill_ends_the_whole_tree_of_children() {
    for is_killed in [false, true] {
        let machine = windows("").var("SIM_FAULTS", "cl=hang");
        let args =
            format!("features --arch 80 --json --timeout {}", if is_killed { 60 } else { 8 });
        let mut command = machine.cuprobe(&args).stdout(Stdio::piped()).spawn().unwrap();
        eventually("nvcc starts cl.exe, and that another", || compilers(&machine) >= 2);
        if is_killed {
            command.kill().unwrap();
        }
        let run = Run::from(command.wait_with_output().unwrap());
        assert!(is_killed || run.json()["error"]["code"] == "timeout", "{run:#?}");
        eventually("the compilers end", || compilers(&machine) == 0);
    }
}
