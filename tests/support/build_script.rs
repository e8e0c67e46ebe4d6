//! A build script prints to stdout and `cc` reads the process's environment, so a test runs its own
//! program again as the script.

use super::*;
use cuprobe::build::Builder;
use std::fs;

pub const NATIVE: &str = "x86_64-unknown-linux-gnu";

pub fn act_as_build_script(options: &str) -> Result<(), cuprobe::Error> {
    let builder = match options {
        "fallback-gpu" => Builder::new().fallback_gpu("t4"),
        "fallback-targets" => Builder::new().fallback_targets("8.0+PTX".parse()?),
        _ => Builder::new().link_search(options == "link-search"),
    };
    let cuda = builder.configure()?;
    if options == "ask" {
        let half = "#include <cuda_fp16.h>\n__global__ void k(__half *) {}";
        println!(
            "{:?}",
            [
                cuda.has_feature("cp_async")?,
                cuda.has_feature("wgmma")?,
                cuda.compiles_as("half", half)?,
                cuda.compiles_as("junk", "junk")?
            ]
        );
    }
    if let Some(flags) = options.strip_prefix("launch") {
        let mut build = cc::Build::new();
        if !cuda.config.targets.is_empty() {
            cuda.set_up(&mut build)?.file("k.cu");
        }
        for word in flags.split_whitespace() {
            if word.ends_with(".cu") {
                build.file(word)
            } else {
                build.flag(word)
            };
        }
        for kernel in cuda.write_launch(&build, "k.cu", &Default::default())? {
            println!("{}: {} registers", kernel.kernel, kernel.registers);
        }
        println!(
            "{}",
            fs::read_to_string("k_launch.rs").unwrap() + &fs::read_to_string("k_launch.h").unwrap()
        );
    }
    if options == "sweep" {
        let probe = cuprobe::Probe::text("int main() { return !N; }").sweep("N", [1, 2, 3]);
        println!("{} runs", cuprobe::Cuprobe::new().jobs(3).run(&probe)?.runs.len());
    }
    if options == "tuned" {
        println!("{:?}", cuda.write_tuned("tuned.json")?.gpu);
        println!(
            "{}",
            fs::read_to_string("tuned.rs").unwrap() + &fs::read_to_string("tuned.h").unwrap()
        );
    }
    if options == "cc" {
        println!("{:?}", cuda.set_up(&mut cc::Build::new())?.get_compiler().to_command());
    }
    Ok(())
}

/// Gives what the script printed, then the Rust file that it wrote.
pub fn script_says(machine: &Machine, options: &str) -> String {
    let mut command = machine.command(std::env::current_exe().unwrap());
    command
        .args(["build_script::outside_cargo", "--nocapture"])
        .env("ACT_AS_BUILD_SCRIPT", options);
    let _ = fs::remove_file(machine.path("cwd/cuprobe.rs"));
    succeed(&mut command) + &fs::read_to_string(machine.path("cwd/cuprobe.rs")).unwrap_or_default()
}

pub fn under_cargo(gpus: &str) -> Machine {
    let machine = Machine::new(gpus).var("HOST", NATIVE).var("TARGET", NATIVE);
    machine.var("OUT_DIR", machine.path("cwd")).var("OPT_LEVEL", "0").var("DEBUG", "true")
}

#[track_caller]
pub fn assert_has(said: &str, wanted: &[&str], unwanted: &[&str]) {
    wanted.iter().for_each(|part| assert!(said.contains(part), "no {part} in {said}"));
    unwanted.iter().for_each(|part| assert!(!said.contains(part), "{part} in {said}"));
}

#[test]
fn outside_cargo_it_says_so() {
    if let Ok(options) = std::env::var("ACT_AS_BUILD_SCRIPT") {
        println!();
        return act_as_build_script(&options).unwrap_or_else(|error| println!("{error:?}"));
    }
    let error = Builder::new().probe(Machine::new(H100).library()).configure().unwrap_err();
    assert_eq!(error.message(), "OUT_DIR is not set");
}
