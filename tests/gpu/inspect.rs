//! `inspect`, against what the driver does and what cuobjdump lists.

#[path = "../oracle/cuobjdump.rs"]
mod cuobjdump;

use crate::{ask, binary, stdout};
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    process::Command,
};

/// The files that `scripts/build-samples` made, in the bundle or else under `target/`.
fn samples(kind: &str) -> Vec<String> {
    let packed = binary().with_file_name("samples");
    let dir = if packed.is_dir() { packed } else { PathBuf::from("target/samples") };
    let entries = std::fs::read_dir(dir.join(kind)).expect("scripts/build-samples target/samples");
    let mut paths: Vec<_> =
        entries.map(|entry| entry.unwrap().path().display().to_string()).collect();
    paths.sort();
    paths
}

/// The statuses that a program prints, with or without the driver's compiler.
fn statuses(program: &str, args: &[String], allows_jit: bool) -> Vec<u32> {
    let mut command = Command::new(program);
    command.args(args).env("CUDA_CACHE_DISABLE", "1");
    if !allows_jit {
        command.env("CUDA_DISABLE_JIT", "1");
    }
    let output = command.output().unwrap();
    assert!(output.status.success(), "{program}: {output:?}");
    String::from_utf8(output.stdout).unwrap().lines().map(|line| line.parse().unwrap()).collect()
}

/// Whether the verdict on `path` is what the driver did. It prints both.
fn agrees(path: &str, status: u32, status_without_jit: u32) -> bool {
    let fitting: &[&str] = match (status, status_without_jit) {
        (0, 0) => &["native"],
        (0, _) => &["jit"],
        // A driver finds no image, either, where it is too old to unpack or link one.
        (209, _) => &["no-kernel-image", "driver-too-old"],
        (222, _) => &["ptx-too-new"],
        // The runtime says "symbol not found" if the driver had nothing to link.
        (500, _) => &["no-kernel-image"],
        _ => &[],
    };
    let verdict = &ask(&format!("inspect {path} --device 0"))["verdicts"][0];
    let said = verdict[if verdict["runs"] == "no" { "code" } else { "runs" }].as_str().unwrap();
    let (name, is_right) = (Path::new(path).file_name().unwrap(), fitting.contains(&said));
    println!("{name:?}: {status}, {status_without_jit} without JIT; {said} is {is_right}");
    is_right
}

#[test]
#[ignore = "needs a real GPU"]
fn the_verdict_on_a_module_is_what_the_driver_does() {
    let dir = tempfile::tempdir().unwrap();
    let [source, loader] =
        ["load.c", "load"].map(|name| dir.path().join(name).display().to_string());
    std::fs::write(&source, include_str!("load.c")).unwrap();
    stdout("nvcc", &[&source, "-o", &loader, "-lcuda", "-cudart=none"]);

    let paths = samples("modules");
    let [with_jit, without] = [true, false].map(|jit| statuses(&loader, &paths, jit));
    let wrong = (0..paths.len()).filter(|&at| !agrees(&paths[at], with_jit[at], without[at]));
    assert_eq!(wrong.count(), 0);
    assert!(paths.len() >= 40 && BTreeSet::from_iter(with_jit).is_superset(&[0, 209].into()));
}

#[test]
#[ignore = "needs a real GPU"]
fn the_verdict_on_a_program_is_what_its_launch_gives() {
    let paths = samples("programs");
    let wrong = paths.iter().filter(|path| {
        let [with_jit, without] = [true, false].map(|jit| statuses(path, &[], jit)[0]);
        !agrees(path, with_jit, without)
    });
    assert_eq!((wrong.count(), paths.is_empty()), (0, false));
}

#[test]
#[ignore = "needs a real GPU"]
fn pytorch_s_images_are_those_that_cuobjdump_lists() {
    let find =
        "import importlib.util as u; print(u.find_spec('torch').submodule_search_locations[0])";
    let libraries = Path::new(&stdout("python3", &["-c", find])).join("lib");
    let answer = ask(&format!("inspect {} --device 0", libraries.display()));
    assert_ne!(answer["verdicts"][0]["runs"], "no", "{:#}", answer["verdicts"]);
    for library in std::fs::read_dir(&libraries).unwrap().map(|entry| entry.unwrap().path()) {
        if library.is_file() && !library.is_symlink() && library.to_string_lossy().contains(".so") {
            let files = answer["files"].as_array().unwrap().iter();
            let ours = files.filter(|file| file["path"].as_str() == library.to_str());
            let theirs = cuobjdump::counts(Path::new("cuobjdump"), &[], &library);
            println!("{}: {} images", library.display(), theirs.values().sum::<u64>());
            assert_eq!(cuobjdump::inspected(ours, &["targets"]), theirs, "{}", library.display());
        }
    }
}
