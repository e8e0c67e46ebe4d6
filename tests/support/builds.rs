//! Projects that the real Cargo, CMake and Meson build.

use super::*;
use std::path::Path;

pub fn with_cargo(machine: &Machine) -> Machine {
    let home =
        std::env::var("CARGO_HOME").unwrap_or_else(|_| std::env::var("HOME").unwrap() + "/.cargo");
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("example");
    let tools = Path::new(env!("CARGO")).parent().unwrap();
    machine
        .prepend("PATH", tools)
        .var("CARGO_HOME", home)
        .var("RUSTUP_HOME", std::env::var("RUSTUP_HOME").unwrap_or_default())
        .var("CARGO_TARGET_DIR", target)
        .var("CARGO_NET_OFFLINE", "true")
        .var("CARGO_INCREMENTAL", "0")
}

/// With the command on `PATH`, and no GPU.
pub fn build_machine() -> Machine {
    Machine::without_gpu().prepend("PATH", Path::new(machine::BINARY).parent().unwrap())
}

#[track_caller]
pub fn ok(run: Run) -> Run {
    assert_eq!(run.status, 0, "{}\n{}", run.stdout, run.stderr);
    run
}

/// The targets of the GPU code in a built file, such as `sm_80 sass`.
pub fn targets_in(machine: &Machine, path: &str) -> Vec<String> {
    let answer = machine.run(&format!("inspect {path} --gpu h100-sxm --json")).json();
    let files = answer["files"].as_array().unwrap_or_else(|| panic!("{answer:#}"));
    let targets = files.iter().flat_map(|file| file["targets"].as_array().unwrap());
    let name =
        |one: &serde_json::Value| format!("{} {}", one["arch"], one["kind"]).replace('"', "");
    let names: std::collections::BTreeSet<_> = targets.map(name).collect();
    names.into_iter().collect()
}

/// The manual's first block of this language.
pub fn recipe(language: &str) -> &'static str {
    let page = include_str!("../../docs/build-systems.md");
    page.split_once(&format!("```{language}\n")).unwrap().1.split_once("```").unwrap().0
}

/// A crate with this body for its build script. It logs the commands that cuprobe runs.
pub fn package(name: &str, script: &str, main: &str) -> Machine {
    let machine = with_cargo(&Machine::without_gpu()).var("CUPROBE_ARCH", "80");
    let manifest = format!(
        "[package]\nname = '{name}'\nedition = '2024'\n[workspace]\n[build-dependencies]\ncc = '1'\n\
        cuprobe = {{ path = {:?}, default-features = false }}\n",
        env!("CARGO_MANIFEST_DIR")
    );
    machine.file("Cargo.toml", manifest);
    machine.file("Cargo.lock", include_str!("../../examples/cargo/Cargo.lock"));
    machine.file("src/main.rs", main);
    let head = r#"use std::io::Write;
        fn main() -> Result<(), cuprobe::Error> {
            let probe = cuprobe::Cuprobe::new().on_event(|event| {
                if let cuprobe::Event::Command(line) = event {
                    let path = std::env::var("COMMANDS").unwrap();
                    let mut log = std::fs::File::options().create(true).append(true).open(path).unwrap();
                    log.write_all(format!("{line}\n").as_bytes()).unwrap();
                }
            });
            let cuda = cuprobe::build::Builder::new().probe(probe).configure()?;"#;
    machine.file("build.rs", format!("{head}\n{script}\nOk(())\n}}"));
    machine.var("COMMANDS", machine.path("commands"))
}

pub const CALLS_ANSWER: &str =
    r#"unsafe extern "C" { safe fn answer() -> i32; } fn main() { println!("{}", answer()); }"#;

/// It needs the C++ library, and gives the runtime's error 35 where there is no driver.
pub const ANSWER: &str = "#include \"../common/table.inc\"\n#include <vector>\n\
    __global__ void k(int *p) { *p = table[*p]; }\n\
    extern \"C\" int answer() { int n; return std::vector<int>(1, BASE)[0] + cudaGetDeviceCount(&n); }\n";

pub fn set_base(machine: &Machine, base: u32) {
    machine.file(
        "common/table.inc",
        format!("#define BASE {base}\n__constant__ int table[2] = {{1, 2}};\n"),
    );
}

pub fn with_commands(machine: &Machine, entries: &[(&str, &str)]) {
    let entry = |(file, command): &(&str, &str)| json!({ "directory": machine.path("cwd/build"), "file": file, "command": command });
    let entries: Value = entries.iter().map(entry).collect();
    machine
        .file("build/compile_commands.json", format!("\u{feff}{entries:#}").replace('\n', "\r\n"));
}
