//! Feature tests and sweeps, against nvcc run by `xargs` on as many cores.

use crate::race::{Track, race};
use std::{cell::Cell, fs};

const GENCODE: &str = "-gencode=arch=compute_90a,code=sm_90a";

/// The same instructions as inline PTX in a `.cu` file.
fn as_cuda(feature: &str) -> String {
    let frame = include_str!("../../probes/feature_frame.ptx");
    let registers = frame.lines().filter(|line| line.trim().starts_with(".reg"));
    let code =
        registers.chain(feature.lines()).map(|line| line.split("//").next().unwrap_or_default());
    let code: String = code.map(|line| format!("{:?}\n", format!("{line}\n"))).collect();
    format!(
        "__global__ void __launch_bounds__(128, 1) feature() {{ asm volatile(\"{{\"\n{code}\"}}\"); }}\n"
    )
}

pub fn features_and_sweeps() {
    let track = Track::new();
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let mut count = 0;
    for file in
        fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/probes/features")).expect("the features")
    {
        count += 1;
        let text = fs::read_to_string(file.expect("a feature").path()).expect("its text");
        track.write(&format!("feature{count}.cu"), &as_cuda(&text));
    }
    let each = format!(
        "seq {count} | xargs -P {cores} -I@ sh -c \"nvcc {GENCODE} -cubin feature@.cu || true\""
    );
    track.write("features.sh", &format!("rm -f *.cubin; {each}; ls *.cubin | wc -l"));
    let ours = "cuprobe features --arch 90a --compile-only";
    assert_eq!(
        track.run("sh features.sh"),
        track.run(ours).matches("compiles").count().to_string()
    );
    race(
        7,
        ("`features` for one target, empty cache", &|| track.run_cold(ours)),
        ("`nvcc -cubin` of a `.cu` file for each", &|| drop(track.run("sh features.sh"))),
    );

    let program = "#include <stdio.h>\n__global__ void scale(float *x) { x[threadIdx.x] *= N; }\n\
        int main() { printf(\"%d\", N); }\n";
    track.write("point.cu", program);
    let points: Vec<_> = (1..=32).map(|n| n.to_string()).collect();
    let ours = format!("cuprobe run point.cu --arch 90a --sweep N={}", points.join(","));
    let peer =
        format!("sh -c 'seq 32 | xargs -P {cores} -I@ nvcc {GENCODE} -DN=@ point.cu -o point@'");
    race(
        3,
        ("`run` of 32 points, empty cache", &|| track.run_cold(&ours)),
        ("`xargs -P` over nvcc, which runs nothing", &|| drop(track.run(&peer))),
    );
}

pub fn the_cache() {
    let track = Track::new();
    // The smallest kernel is the hardest case: a lookup costs the same, and saves the least.
    track.write("point.cu", "__global__ void scale(float *x) { x[threadIdx.x] *= N; }\n");
    let points: Vec<_> = (1..=32).map(|n| n.to_string()).collect();
    let sweep = format!("cuprobe kernel point.cu --gpu h100-sxm --sweep N={}", points.join(","));
    race(
        3,
        ("`kernel` of 32 points, repeated", &|| drop(track.run(&sweep))),
        ("the same with an empty cache", &|| track.run_cold(&sweep)),
    );

    // Features are the quickest compiles, so a store's own cost shows most in them.
    let entries = track.path("full/entries");
    fs::create_dir_all(&entries).expect("a directory");
    for number in 0..8000 {
        fs::write(entries.join(format!("{number:032x}")), "an entry").expect("an entry");
    }
    let round = Cell::new(0);
    let store_in = |cache: &str| {
        let mut command = track.command("cuprobe features --arch all --compile-only");
        // A variable of nvcc's is in each key, so every round misses.
        round.set(round.get() + 1);
        command
            .env("NVCC_ROUND", round.get().to_string())
            .env("CUPROBE_CACHE_DIR", track.path(cache));
        assert!(
            command
                .output()
                .is_ok_and(|output| output.status.success() && output.stderr.is_empty())
        );
    };
    race(
        5,
        ("`features --arch all`, stored beside 8,000 entries", &|| store_in("full")),
        ("the same in a cache that began empty", &|| store_in("new")),
    );
}
