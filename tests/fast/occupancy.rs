//! Occupancy, grids and clusters.

use crate::support::*;
use serde_json::{Value, json};

const MEASURED: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/snapshot-format-1-measured.json");

fn fields(machine: &Machine, args: &str, names: &str) -> Value {
    let answer = machine.json(&format!("occupancy {args}"));
    let row = |result: &Value| names.split(' ').map(|name| result[name].clone()).collect::<Value>();
    answer["results"].as_array().unwrap().iter().map(row).collect()
}

#[test]
fn several_gpus_keep_their_order_and_an_arch_alone_has_no_grid() {
    let machine = Machine::new(H100).without_toolkit();
    let args = "--registers 64 --block 256 --tiles 1000";
    let names = "sm_count blocks_per_sm occupancy limited_by persistent_grid waves";
    assert_eq!(
        fields(&machine, &format!("{args} --gpu t4,a100 --gpu h100-sxm --sm-margin 8"), names),
        json!([
            [40, 4, 1.0, ["warps", "registers"], 128, 8],
            [108, 4, 0.5, ["registers"], 400, 3],
            [132, 4, 0.5, ["registers"], 496, 3],
        ])
    );
    assert_eq!(
        fields(&machine, &format!("{args} --arch 90a"), names),
        json!([[null, 4, 0.5, ["registers"], null, null]])
    );
    let exact = "--registers 64 --block 256 --tiles 1056";
    assert_eq!(fields(&machine, exact, "source waves last_wave_fill"), json!([["driver", 2, 1.0]]));
    machine.fails(&format!("occupancy {args} --gpu h100"), "ambiguous-gpu", 2);
}

#[test]
fn a_launch_that_cannot_fit_is_a_result_and_large_shared_memory_needs_opting_in() {
    let machine = Machine::new(H100);
    for (args, expected) in [
        ("--registers 32 --block 2048", json!([0, ["warps"], false, 0, null])),
        ("--registers 255 --block 512", json!([0, ["registers"], false, 0, null])),
        (
            "--registers 32 --block 32 --dynamic-smem 228KiB",
            json!([0, ["shared_memory"], false, 0, null]),
        ),
        (
            "--registers 32 --block 32 --dynamic-smem 227KiB",
            json!([1, ["shared_memory"], true, 132, 1]),
        ),
        (
            "--registers 32 --block 32 --static-smem 48KiB",
            json!([4, ["shared_memory"], false, 528, 1]),
        ),
        ("--registers 32 --block 32 --cluster 17", json!([0, ["cluster"], false, 0, null])),
    ] {
        let names = "blocks_per_sm limited_by needs_opt_in persistent_grid waves";
        assert_eq!(
            fields(&machine, &format!("--gpu h100-sxm --tiles 9 {args}"), names)[0],
            expected,
            "{args}"
        );
    }
    let chart = machine.run("occupancy --registers 72 --arch 90").stdout;
    assert!(
        chart
            .lines()
            .any(|line| line.trim().starts_with("224") && line.ends_with("44%  recommended")),
        "{chart}"
    );
}

#[test]
fn impossible_numbers_and_unknown_architectures_are_errors() {
    let machine = Machine::new("New,cc=170");
    for option in
        ["registers", "block", "tiles", "cluster", "sm-margin", "static-smem", "dynamic-smem"]
    {
        let zero = (!option.contains('-')).then_some("0");
        for value in ["-1", "1.5", "99999999999999999999", "9007199254740993", "1e999", "9000TiB"]
            .into_iter()
            .chain(zero)
        {
            let registers = if option == "registers" { "" } else { "--registers 32" };
            machine.fails(
                &format!("occupancy --gpu l4 {registers} --{option} {value}"),
                "bad-param",
                2,
            );
        }
    }
    machine.fails("occupancy --gpu l4 --registers 32 --sm-margin 58", "bad-param", 2);
    for target in ["", "--arch 72", "--arch 35"] {
        machine.fails(&format!("occupancy --registers 32 {target}"), "arch-unsupported", 3);
    }
}

#[test]
fn clusters_are_asked_of_the_device_kept_in_a_snapshot_and_else_an_upper_bound() {
    let machine = Machine::new("A,sms=114;B,sms=132;C,cc=86").without_toolkit();
    let one_per_sm = "--registers 32 --block 128 --dynamic-smem 200KiB --cluster 4";
    let grid = |machine: &Machine, args: &str| {
        fields(machine, &format!("{one_per_sm} {args}"), "persistent_grid upper_bound")[0].clone()
    };
    assert_eq!(grid(&machine, "--device 1"), json!([116, false]));
    assert_eq!(grid(&machine, "--device 1 --sm-margin 22"), json!([108, false]));
    assert_eq!(grid(&machine, "--device 2"), json!([0, false]));
    machine.json("snapshot -o s.json");
    assert_eq!(grid(&machine, "--snapshot s.json --device 1"), json!([116, false]));
    assert_eq!(grid(&machine, "--gpu h100-sxm"), json!([132, true]));
    assert_eq!(grid(&machine, &format!("--snapshot {MEASURED}")), json!([120, false]));
    let small = format!("--registers 32 --block 64 --cluster 2 --snapshot {MEASURED}");
    assert_eq!(
        fields(&machine, &small, "blocks_per_sm limited_by occupancy"),
        json!([[8, ["cluster"], 0.25]])
    );

    for fault in ["cuOccupancyMaxActiveClusters=crash", "cuDevicePrimaryCtxRetain=2"] {
        let faulty = machine.var("SIM_FAULTS", fault);
        let snapshot = faulty.json("snapshot");
        assert!(
            snapshot["devices"][1]["cluster_capacities"].is_null()
                && mentions(&snapshot["warnings"], "cluster")
        );
        assert_eq!(grid(&faulty, "--device 1"), json!([132, true]));
    }
}
