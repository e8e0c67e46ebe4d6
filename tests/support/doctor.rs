//! Machines for the doctor, and reading its reports.

use super::{Machine, entries, kit, link, script, succeed};
use serde_json::Value;
use std::{
    path::{Path, PathBuf},
    process::Command,
};

/// The checks that warn or fail.
fn findings(report: &Value) -> Vec<Value> {
    let checks = report["checks"].as_array().unwrap_or_else(|| panic!("{report:#}")).iter();
    checks.filter(|check| check["status"] == "warn" || check["status"] == "fail").cloned().collect()
}

#[track_caller]
pub fn assert_all_pass(report: &Value) {
    assert!(
        report["checks"].as_array().unwrap().iter().all(|check| check["status"] == "pass"),
        "{report:#}"
    );
    assert_eq!(report["ok"], true);
}

/// Writes `k.cu`, a program that any toolkit builds.
pub fn with_kernel(machine: Machine) -> Machine {
    machine.file("k.cu", "__global__ void k() {}\nint main() { k<<<1, 1>>>(); }\n");
    machine
}

/// Makes a g++ that has the C library's headers of the toolchain `glibc`.
pub fn compiler_over(machine: &Machine, glibc: &str) -> PathBuf {
    let include = kit::root(glibc).join("usr/include");
    let arch = entries(&include)
        .into_iter()
        .find(|dir| dir.to_str().unwrap().ends_with("-linux-gnu"))
        .unwrap();
    let cxx = succeed(Command::new("g++").arg("-dumpversion"));
    let triple = arch.file_name().unwrap().display();
    // The system's g++, over those C headers.
    let body = format!(
        "exec /usr/bin/g++ -nostdinc -isystem /usr/include/c++/{0} -isystem /usr/include/{triple}/c++/{0} \
        -isystem /usr/lib/gcc/{triple}/{0}/include -isystem {1} -isystem {2} -idirafter /usr/include \
        -idirafter /usr/include/{triple} \"$@\"",
        cxx.trim(),
        arch.display(),
        include.display()
    );
    script(machine.path(glibc).join("g++"), &body)
}

impl Machine {
    /// Uses a toolkit of its own, in `kit`, in which a test or a fix may add and remove files.
    pub fn with_copy_of(&self, release: &str) -> Self {
        let root = self.path("kit");
        succeed(Command::new("cp").arg("-as").args([&kit::root(release), &root]));
        kit::replace(&root.join("bin/nvcc"));
        self.with_toolkit(&root)
    }

    /// The same, with the links that let plain nvcc, CMake and the cc crate use NVIDIA's wheels.
    pub fn with_linked_copy_of(&self, release: &str) -> Self {
        let machine = self.with_copy_of(release);
        link("lib", self.path("kit/lib64"));
        link("..", self.path(format!("kit/targets/{}-linux", std::env::consts::ARCH)));
        link("libcudart.so.13", self.path("kit/lib/libcudart.so"));
        machine
    }

    /// The doctor's one note with `code`, on a machine that passes `--strict`.
    #[track_caller]
    pub fn note(&self, args: &str, code: &str) -> Value {
        let report = self.json(&format!("doctor --strict {args}"));
        let notes = report["notes"].as_array().unwrap().iter();
        let mut notes =
            notes.filter(|note| note["code"] == code && !note.to_string().contains("libcuda.so"));
        notes.next().unwrap_or_else(|| panic!("{report:#}")).clone()
    }

    /// Sees `build` fail and the doctor find `expected`. After the fix, both must succeed.
    #[track_caller]
    pub fn fails_until_cured(&self, build: &str, args: &str, expected: &str) -> Value {
        assert_ne!(self.shell(build).status, 0, "{build} works from the start");
        let finding = self.finding(args, expected);
        let fix = finding["fix"].as_str().unwrap();
        let run = self.shell(&format!("{{ {fix}\n{build}\n}} >&2\ncuprobe doctor --json {args}"));
        assert_all_pass(&run.json());
        finding
    }

    /// The doctor's one finding, which must be as `expected` says: `fail compile toolkit-mixed`.
    #[track_caller]
    pub fn finding(&self, args: &str, expected: &str) -> Value {
        let run = self.run(&format!("doctor --json {args}"));
        let summary = |check: &Value| {
            ["status", "id", "code"].map(|name| check[name].as_str().unwrap()).join(" ")
        };
        let mut found = findings(&run.json());
        assert_eq!(found.iter().map(summary).collect::<Vec<_>>(), [expected], "{found:#?}");
        assert_eq!(run.status, i32::from(expected.starts_with("fail")));
        assert!(found[0]["fix"].is_string());
        found.remove(0)
    }

    /// The checks that warn or fail, and the trials that were made, each as `cargo: trying ...`.
    pub fn findings_and_trials(&self, args: &str) -> (Vec<Value>, Vec<String>) {
        let run = self.run(&format!("doctor --json {args}"));
        let trials = run.stderr.lines().filter(|line| line.contains(": trying "));
        (findings(&run.json()), trials.map(String::from).collect())
    }

    /// Like `finding`; then pastes the fix into a shell, after which every check must pass.
    #[track_caller]
    pub fn is_cured(&self, args: &str, expected: &str) -> Value {
        let finding = self.finding(args, expected);
        let fix = finding["fix"].as_str().unwrap();
        assert_all_pass(
            &self.shell(&format!("{{ {fix}\n}} >&2\ncuprobe doctor --json {args}")).json(),
        );
        finding
    }
}

pub const CONFIGURE: &str = "cmake -S . -B build-$$ >&2";

pub fn with_project(machine: Machine, cmake: &Path) -> Machine {
    machine.file(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.18)\nproject(p CXX CUDA)\n\
        find_package(CUDAToolkit REQUIRED)\nadd_executable(k k.cu)",
    );
    with_kernel(machine).prepend("PATH", cmake)
}

/// Puts `nvcc` behind a wrapper that scrambles each plain word of its messages. As in a real
/// translation, paths and quoted identifiers stay.
pub fn in_another_language(machine: &Machine, nvcc: &Path) -> Machine {
    let scramble = r"/^#\$/ or s/(?<!\S)[A-Za-z]+(?=[:!.,]?\s)/$& =~ y|a-zA-Z|n-za-mN-ZA-M|r/ge";
    let body = format!(
        "exec 3>&1; said=$({} \"$@\" 2>&1 >&3); status=$?\n\
        printf '%s\\n' \"$said\" | /usr/bin/perl -pe '{scramble}' >&2; exit $status",
        nvcc.display()
    );
    machine.var("NVCC", script(machine.path("foreign/nvcc"), &body))
}

pub fn simulated(gpus: &str) -> Machine {
    Machine::new(gpus).with_simulated_runtime()
}
