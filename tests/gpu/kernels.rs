//! `kernel` on libraries that others built, against what the driver says of each kernel.

use crate::{ask, stdout};
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    process::Command,
};

/// Threads per block, and bytes of dynamic shared memory.
const LAUNCHES: [(u32, u32); 4] = [(32, 0), (128, 0), (256, 10_000), (96, 60_000)];

fn python(code: &str) -> PathBuf {
    stdout("python3", &["-c", code]).into()
}

/// A line for each kernel, as `attributes.c` prints it.
fn by_driver(library: &Path, arch: &str) -> BTreeSet<String> {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("attributes.c"), include_str!("attributes.c")).unwrap();
    let launches = LAUNCHES.map(|(block, bytes)| format!("{block},{bytes}")).join(" ");
    let script = format!(
        "nvcc attributes.c -o attributes -lcuda -cudart=none && \
        {{ cuobjdump -xelf .{arch}. \"$0\"; cuobjdump -xelf .{arch}a. \"$0\"; }} >&2; \
        ./attributes {launches} -- *.cubin"
    );
    let mut shell = Command::new("sh");
    let output = shell.args(["-c", &script]).arg(library).current_dir(dir.path()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().lines().map(Into::into).collect()
}

fn by_cuprobe(library: &Path, arch: &str) -> BTreeSet<String> {
    let mut lines = Vec::new();
    for (block, bytes) in LAUNCHES {
        let answer = ask(&format!(
            "kernel {} --arch {arch} --block {block} --dynamic-smem {bytes}",
            library.display()
        ));
        assert_eq!(answer["failures"].as_array().unwrap().len(), 0, "{}", answer["failures"]);
        for (at, row) in answer["results"].as_array().unwrap().iter().enumerate() {
            if at == lines.len() {
                let [registers, smem, stack] =
                    ["registers", "static_smem_bytes", "stack_bytes"].map(|name| &row[name]);
                lines.push(format!(
                    "{} {registers} {smem} {stack}",
                    row["symbol"].as_str().unwrap()
                ));
            }
            lines[at] += &format!(" {}", row["blocks_per_sm"]);
        }
    }
    lines.into_iter().collect()
}

#[test]
#[ignore = "needs a real GPU"]
fn the_kernels_of_pytorch_and_curand_need_what_the_driver_says() {
    let arch = ask("get arch")["value"].as_str().unwrap().to_owned();
    let torch = python("import torch; print(torch.__path__[0])").join("lib/libtorch_cuda.so");
    let curand = python(
        "import torch; print(next(line.split()[-1] for line in open('/proc/self/maps') if 'libcurand' in line))",
    );
    let mut differences = 0;
    for library in [curand, torch] {
        let (ours, theirs) = (by_cuprobe(&library, &arch), by_driver(&library, &arch));
        println!("{}: {} kernels agree", library.display(), (&ours & &theirs).len());
        for (label, lines) in
            [("only ours", &ours - &theirs), ("only the driver's", &theirs - &ours)]
        {
            differences += lines.len();
            for line in lines.iter().take(8) {
                println!(
                    "{label}, of {}: {}",
                    lines.len(),
                    &line[line.len().saturating_sub(100)..]
                );
            }
        }
        assert!(theirs.len() > 100);
    }
    assert_eq!(differences, 0);
}
