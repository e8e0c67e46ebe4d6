//! `inspect` on PyTorch's wheel, against cuobjdump and unzip.

use crate::race::{self, Track, race};

pub const LIBRARY: &str = "torch/lib/libtorch_cuda.so";

/// Leaves `torch.whl`, and [`LIBRARY`] unpacked.
pub fn download_pytorch(track: &Track) {
    track.run("python3 -m pip download --quiet --no-deps torch==2.11.0");
    track.run("sh -c 'mv torch-*.whl torch.whl'");
    track.run(&format!("unzip -q torch.whl {LIBRARY}"));
}

/// It needs cuobjdump and unzip, and downloads 500 MB with pip.
pub fn against_peers() {
    let track = Track::new();
    let run = |line: &str| drop(track.run(line));
    download_pytorch(&track);
    track.write("footprint.c", include_str!("peers/footprint.c"));
    run("cc -O2 footprint.c -o footprint");

    // The verdict for a GPU is part of the work.
    let inspect = |path: &str| format!("inspect {path} --gpu a100");
    let ours = |path: &str| run(&format!("cuprobe {}", inspect(path)));
    race(
        7,
        ("`inspect` of `libtorch_cuda.so`", &|| ours(LIBRARY)),
        ("`cuobjdump --list-elf`", &|| run(&format!("cuobjdump --list-elf {LIBRARY}"))),
    );
    race(
        3,
        ("`inspect` of PyTorch's wheel", &|| ours("torch.whl")),
        ("`unzip` of it", &|| run("unzip -qo torch.whl -d unzipped")),
    );
    run("mkdir ten");
    for number in 0..10 {
        run(&format!("cp {LIBRARY} ten/{number}.so"));
    }
    race(11, ("`inspect` of ten such libraries", &|| ours("ten")), ("of one", &|| ours(LIBRARY)));

    for path in [LIBRARY, "torch.whl"] {
        let line = format!("./footprint '{}' {}", race::cuprobe().display(), inspect(path));
        println!("\n`inspect {path}`: {}", track.run(&line));
    }
}
