//! The catalog, against NVIDIA's headers.

use crate::support::*;

#[test]
fn the_architecture_table_agrees_with_nvidia_s_traits() {
    let machine = Machine::new("");
    let source = "#include <cuda/devices>\n#include <cstdio>\n\
        int main() { for (int cc : {_CCCL_KNOWN_CUDA_ARCH_LIST}) {\n\
        auto t = cuda::arch_traits_for(cuda::compute_capability(cc));\n\
        printf(\"%d.%d,%d,%d,%d,%d,%d,%zu,%zu,%zu\\n\", cc / 10, cc % 10, t.max_threads_per_multiprocessor,\n\
        t.max_warps_per_multiprocessor, t.max_blocks_per_multiprocessor, t.max_registers_per_multiprocessor,\n\
        t.max_registers_per_block, t.max_shared_memory_per_multiprocessor,\n\
        t.max_shared_memory_per_block_optin, t.reserved_shared_memory_per_block); } }";
    write(machine.path("cwd/traits.cpp"), source);
    succeed(machine.command(kit::root("13.5").join("bin/nvcc")).args([
        "-std=c++17",
        "traits.cpp",
        "-o",
        "traits",
    ]));
    let traits = succeed(&mut machine.command(machine.path("cwd/traits")));

    let rows = include_str!("../../data/archs.csv")
        .lines()
        .map(|line| line.split(',').collect::<Vec<_>>());
    let ours: Vec<String> =
        rows.map(|cells| [&cells[..1], &cells[3..11]].concat().join(",")).collect();
    assert!(traits.lines().count() >= 20);
    for theirs in traits.lines() {
        assert!(ours.iter().any(|row| row == theirs), "{theirs}");
    }
}
