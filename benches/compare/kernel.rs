//! `kernel` on CuTe templates against one nvcc for each, and on PyTorch against cuobjdump.

use crate::{
    inspect::{LIBRARY, download_pytorch},
    race::{Track, race, report_rounds},
};
use serde_json::Value;
use std::time::Instant;

const FLAGS: &str = "-std=c++17 --expt-relaxed-constexpr -Icutlass_library/source/include";
const SIZES: [u32; 4] = [16, 32, 48, 64];

/// It downloads CUTLASS with pip.
pub fn instances() {
    let track = Track::new();
    track.run("python3 -m pip install --quiet --no-deps --target . nvidia-cutlass==4.2.0.0");
    track.write("tiles.cu", include_str!("peers/tiles.cu"));
    let mut names = Vec::new();
    for (m, n, k) in (0..64).map(|at| (SIZES[at / 16], SIZES[at / 4 % 4], SIZES[at % 4])) {
        let instance = format!(
            "template __global__ void product<{m}, {n}, {k}>(const float *, const float *, float *);"
        );
        names.push(format!("{m}-{n}-{k}.cu"));
        track.write(&format!("{m}-{n}-{k}.cu"), &format!("#include \"tiles.cu\"\n{instance}\n"));
    }
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let peer = format!(
        "sh -c 'echo {} | xargs -n 1 -P {cores} nvcc -cubin -gencode=arch=compute_90a,code=sm_90a {FLAGS}'",
        names.join(" ")
    );
    let sizes = SIZES.map(|size| size.to_string()).join(",");
    let ours = |options: &str| {
        format!(
            "cuprobe kernel tiles.cu --gpu h100-sxm {options} --instantiate product<BM,BN,BK> \
            --json --sweep BM={sizes} --sweep BN={sizes} --sweep BK={sizes} -- {FLAGS}"
        )
    };
    // Each takes minutes, so there is one round and no warm-up. Both of ours start with an
    // empty cache.
    let time = |run: &dyn Fn()| {
        let started = Instant::now();
        run();
        started.elapsed().as_secs_f64() * 1e3
    };
    let one_target = time(&|| drop(track.run(&ours(""))));
    let both_targets = time(&|| track.run_cold(&ours("--arch 90")));
    let peer = time(&|| drop(track.run(&peer)));
    let peer_name = "`xargs -P` over one nvcc for each, for sm_90a";
    report_rounds(&[[one_target, peer]], "`kernel` of 64 CuTe instances", peer_name);
    report_rounds(
        &[[both_targets, peer]],
        "the same with `--arch 90`, which compares it with sm_90a",
        peer_name,
    );

    // Sharing a compile must not change what an instance needs.
    let figures = |line: &str| {
        let answer: Value = serde_json::from_str(&track.run(line)).expect("JSON");
        let rows = answer["results"].as_array().expect("rows").iter();
        let names = ["kernel", "registers", "static_smem_bytes", "stack_bytes"];
        rows.map(|row| names.map(|name| row[name].clone())).collect::<Vec<_>>()
    };
    let cubins = names.join(" ").replace(".cu", ".cubin");
    let alone = figures(&format!("cuprobe kernel {cubins} --arch 90a --json"));
    assert_eq!((figures(&ours("")), 64), (alone.clone(), alone.len()));
}

/// It needs cuobjdump and unzip, and downloads 500 MB with pip.
pub fn library() {
    let track = Track::new();
    download_pytorch(&track);
    race(
        7,
        ("`kernel` of `libtorch_cuda.so` for sm_90", &|| {
            drop(track.run(&format!("cuprobe kernel {LIBRARY} --arch 90")))
        }),
        ("`cuobjdump -res-usage`", &|| {
            drop(track.run(&format!("cuobjdump -res-usage -arch sm_90 {LIBRARY}")))
        }),
    );
}
