//! `kernel` on CuTe templates against one nvcc for each, and on PyTorch against cuobjdump.

use crate::{
    inspect::{LIBRARY, download_pytorch},
    race::{Track, race},
};
use serde_json::Value;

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
        "sh -c 'echo {} | xargs -n 1 -P {cores} nvcc -cubin -gencode=arch=compute_90,code=sm_90 {FLAGS}'",
        names.join(" ")
    );
    let sizes = SIZES.map(|size| size.to_string()).join(",");
    let ours = format!(
        "cuprobe kernel tiles.cu --gpu h100-sxm --instantiate product<BM,BN,BK> --json \
        --sweep BM={sizes} --sweep BN={sizes} --sweep BK={sizes} -- {FLAGS}"
    );
    race(
        1,
        ("`kernel` of 64 instances with CuTe, empty cache", &|| track.run_cold(&ours)),
        ("`xargs -P` over one nvcc for each", &|| drop(track.run(&peer))),
    );

    // Sharing a compile must not change what an instance needs.
    let figures = |line: &str| {
        let answer: Value = serde_json::from_str(&track.run(line)).expect("JSON");
        let rows = answer["results"].as_array().expect("rows").iter();
        let names = ["kernel", "registers", "static_smem_bytes", "stack_bytes"];
        rows.map(|row| names.map(|name| row[name].clone())).collect::<Vec<_>>()
    };
    let cubins = names.join(" ").replace(".cu", ".cubin");
    assert_eq!(figures(&ours), figures(&format!("cuprobe kernel {cubins} --arch 90 --json")));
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
