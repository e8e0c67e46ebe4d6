//! A launch that follows its point, and `--where`.

use super::*;

fn machine() -> Machine {
    let machine = Machine::without_gpu();
    machine.file(
        "k.cu",
        "#if BX == 3\n#error\n#endif\n\
        __global__ void k(float *p) { extern __shared__ float s[]; *p = s[BX]; }",
    );
    machine
}

#[test]
fn the_launch_follows_the_point_and_the_gpu() {
    let args = "kernel k.cu --gpu a100-sxm4-80gb --sweep BX=16,32 --set BY=8 --block BX,BY \
        --dynamic-smem 'block * 4 + 1KiB' --tiles 'sm_count * blocks_per_sm * 2 + 1'";
    let answer = machine().json(args);
    let rows = table(&answer["results"], "block block_source dynamic_smem_bytes waves");
    assert_eq!(rows, json!([[128, "option", 1536, 3], [256, "option", 2048, 3]]));
}

#[test]
fn plain_numbers_and_dimensions_mean_the_same_to_occupancy() {
    for (args, block, bytes) in [
        ("--block 32x8 --dynamic-smem '48 KiB'", 256, 49152),
        ("--block 064 --dynamic-smem 0.5k", 64, 512),
        ("--block 0x40 --dynamic-smem '1 << 15'", 64, 32768),
        ("--block '8, 2 * 2, min(4, 9)' --dynamic-smem 0", 128, 0),
    ] {
        let machine = machine();
        let row = &machine.json(&format!("kernel k.cu --arch 80 --set BX=1 {args}"))["results"][0];
        assert_eq!(fields(row, "block dynamic_smem_bytes"), json!([block, bytes]), "{args}");
        let alone =
            machine.json(&format!("occupancy --arch 80 --registers {} {args}", row["registers"]));
        assert_eq!(
            fields(&alone["results"][0], "block blocks_per_sm"),
            fields(row, "block blocks_per_sm")
        );
    }
}

#[test]
fn a_point_that_is_ruled_out_is_never_compiled() {
    let args = "kernel k.cu --arch 80 --sweep BX=1,2,3,4 --block 'BX * 512' --json -v \
        --where 'BX != 3 && blocks_per_sm > 0' --where 'BX > 1'";
    let run = machine().run(args);
    assert_eq!((run.status, compiles(&run)), (0, 2), "{run:#?}");
    assert_eq!(table(&run.json()["results"], "params"), json!([[{"BX": 2}]]));
}

#[test]
fn where_lifts_the_limit_on_points() {
    let hundred = (0..100).map(|n| n.to_string()).collect::<Vec<_>>().join(",");
    let sweep = format!(
        "kernel k.cu --arch 80 --sweep BX={hundred} --sweep A={hundred} --sweep B=1,2,3,4,5,6,7,8,9,10,11"
    );
    let machine = machine();
    machine.fails(&sweep, "limit-exceeded", 2);
    machine.fails(&format!("{sweep} --where 1"), "limit-exceeded", 2);
    let answer = machine.json(&format!("{sweep} --where 'BX == 7 && A == 8 && B == 9'"));
    assert_eq!(table(&answer["results"], "params"), json!([[{"BX": 7, "A": 8, "B": 9}]]));
}

#[test]
fn an_unknown_value_satisfies_no_condition() {
    let answer = machine().json("kernel k.cu --arch 80 --set BX=1 --where 'sm_count != 5'");
    assert!(answer["results"] == json!([]) && warns(&answer, "value-unknown"), "{answer}");
}

#[test]
fn a_faulty_expression_is_named_with_its_place() {
    let machine = machine();
    for (args, part) in [
        ("--require 'regsters < 9'", "did you mean registers"),
        ("--where '1 || nope'", "column 6"),
        ("--block occupancy", "--block knows no name"),
        ("--block '64 / (BX - 1)'", "at BX=1: --block"),
        ("--where '1 / (BX - 1)'", "divides by zero"),
        ("--block sm_count", "sm_count, which is unknown"),
        ("--block 'BX - 1'", "--block is 0"),
        ("--block 1,1,128", "in z"),
        ("--block 1.5", "whole number"),
        ("--dynamic-smem block", "give it with --block"),
        ("--tiles=-1", "whole number"),
    ] {
        let error =
            machine.fails(&format!("kernel k.cu --arch 80 --set BX=1 {args}"), "bad-param", 2);
        assert!(mentions(&error, part), "{args}: {error}");
    }
}
