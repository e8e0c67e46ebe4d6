//! The verdicts on what two major releases build.

use crate::support::{inspect::*, *};

#[test]
fn the_driver_must_be_new_enough_for_the_release_the_compression_and_the_gpu() {
    let machine = workshop();
    let [cuda_12, cuda_13] = ["12.9", "13.5"].map(|release| kit::root(release).join("bin/nvcc"));
    let (cuda_12, cuda_13) = (cuda_12.display(), cuda_13.display());
    let sass = "-fatbin fill.cu -gencode=arch=compute_80,code=sm_80";
    let packed = "-Xfatbin=-compress-all";
    sh(
        &machine,
        &format!(
            "{cuda_12} {sass} -o 12; {cuda_12} {sass} {packed} -compress-mode=size -o zstd
            {cuda_13} {sass} -o 13
            {cuda_13} {sass} -gencode=arch=compute_86,code=sm_86 {packed} --concat -o concat
            {cuda_13} {sass} -gencode=arch=compute_86,code=sm_86 {packed} --concat -arch=compute_75 -o concat-ptx
            {cuda_12} -c fill.cu -arch=compute_80 -o ptx.o
            {cuda_12} fill.cu main.cu -arch=compute_80 -rdc=true -o rdc"
        ),
    );
    machine.file("k.ptx", ptx("7.0", "sm_80"));
    for (args, expected) in [
        ("12 --arch 80 --driver 12.0", "native"),
        ("12 --arch 80 --driver 11.8", "driver-too-old"),
        ("zstd --arch 80 --driver 12.3", "driver-too-old"),
        ("zstd --arch 80 --driver 12.4", "native"),
        ("13 --arch 80 --driver 12.9", "driver-too-old"),
        ("13 --arch 80 --driver 13.0", "native"),
        ("concat --arch 80 --driver 13.0", "driver-too-old"),
        ("concat --arch 80 --driver 13.4", "native"),
        ("concat-ptx --arch 80 --driver 13.0", "ptx-too-new"),
        ("ptx.o --arch 80 --driver 11.8", "driver-too-old"),
        ("ptx.o --arch 80 --driver 12.8", "ptx-too-new"),
        ("ptx.o --arch 80 --driver 12.9", "jit"),
        ("rdc --arch 90 --driver 12.8", "ptx-too-new"),
        ("k.ptx --arch 90,120 --driver 12.4", "jit driver-too-old"),
    ] {
        assert_eq!(outcomes(&machine, args), expected, "{args}");
    }
    let verdict = &inspect(&machine, "ptx.o --arch 80 --driver 12.8")["verdicts"][0];
    assert!(mentions(&verdict["fix"], "CUDA 12.9") && mentions(&verdict["fix"], "sm_80"));
    let verdict = &inspect(&machine, "13 --arch 80")["verdicts"][0];
    assert!(mentions(&verdict["message"], "a driver for CUDA 13.0 or later"));
    machine.fails("inspect 12 --arch 80 --driver 550.54", "bad-param", 2);
}
