//! candle-kernels, built with cuprobe and with cudaforge.

use crate::race::{Track, race, report_rounds};
use std::{cell::Cell, fs, io::Write, time::Instant};

const CRATES: [&str; 2] = ["cuprobe", "cudaforge"];

/// It downloads the crates, and takes a quarter of an hour on two cores.
pub fn against_cudaforge() {
    let mut track = Track::new();
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    // Left alone, cudaforge would use only half of them.
    track.vars.extend([
        ("CUDA_COMPUTE_CAP", "90".into()),
        ("CUDAFORGE_THREADS", cores.to_string()),
        ("CARGO_INCREMENTAL", "0".into()),
    ]);
    let script = format!("'{}/scripts/build-candle' .", env!("CARGO_MANIFEST_DIR"));
    track.run(&format!("{script} --fetch"));
    let cargo = |name: &str, command: &str| {
        let started = Instant::now();
        track.run(&format!(
            "env -u CARGO_TARGET_DIR cargo {command} --manifest-path {name}/Cargo.toml"
        ));
        started.elapsed().as_secs_f64() * 1e3
    };
    for name in CRATES {
        cargo(name, "fetch");
    }
    let clean = CRATES.map(|name| cargo(name, "build"));
    report_rounds(&[clean], "clean build", "cudaforge");

    let edits = Cell::new(0);
    for (file, rounds) in [("affine.cu", 11), ("moe/moe_wmma.cu", 5)] {
        let edit = |name: &str| {
            let path = track.path(&format!("{name}/src/{file}"));
            let mut source = fs::File::options().append(true).open(path).expect("the source");
            // Both crates get the same edits.
            let number = edits.replace(edits.get() + 1) / 2;
            writeln!(source, "\n__global__ void edit_{number}() {{}}").expect("room");
            cargo(name, "build");
        };
        let label = format!("build after an edit of `{file}`");
        race(rounds, (&label, &|| edit(CRATES[0])), ("cudaforge", &|| edit(CRATES[1])));
    }

    let again = CRATES.map(|name| {
        cargo(name, "clean -p candle-kernels");
        cargo(name, "build")
    });
    report_rounds(&[again], "build after `cargo clean -p`", "cudaforge");
    println!("\n{}\n", track.run(&script));
}
