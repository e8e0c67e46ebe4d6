//! CUDA Tile, whose kernels have a compiler and a language of their own.

use super::*;
use serde_json::json;

const SOURCE: &str = "#include <cuda_tile.h>
    namespace ct = cuda::tiles;
    __tile_global__ void add(float *a, float *b) {
        auto i = ct::iota<ct::tile<int, ct::shape<WIDTH>>>();
        ct::store(b + i, ct::load(a + i) + ct::load(b + i));
    }";

#[test]
fn a_cubin_is_for_its_own_target_and_the_driver_compiles_the_ir() {
    let machine = Machine::without_gpu().with_toolkit(&kit::root("13.5-tile"));
    machine.file("add.cu", SOURCE);
    let compile =
        "nvcc -std=c++20 -enable-tile -DWIDTH=64 -c add.cu -gencode=arch=compute_120,code";
    sh(&machine, &format!("{compile}=sm_120 -o alone.o; {compile}=[sm_120,compute_120] -o both.o"));
    assert_eq!(outcomes(&machine, "alone.o --arch 120,121"), "native no-kernel-image");
    assert_eq!(outcomes(&machine, "both.o --arch 120,121,90"), "native jit no-kernel-image");
    assert_eq!(outcomes(&machine, "both.o --arch 120,121 --driver 13.4"), "native ptx-too-new");
    let answer = inspect(&machine, "both.o --arch 120");
    assert!(
        each(&answer["files"][0]["targets"], "kind").contains(&"tile")
            && answer["warnings"] == json!([])
    );

    let of_source = machine
        .run("kernel add.cu --json --gpu rtx-5090 --sweep WIDTH=64,128,4096 -- -std=c++20 -enable-tile").json();
    let of_object = machine.json("kernel both.o --gpu rtx-5090");
    assert_eq!(each(&of_source["results"], "short_name"), ["add"; 3]);
    assert_eq!(of_source["results"][0]["registers"], of_object["results"][0]["registers"]);
}
