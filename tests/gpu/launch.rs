//! Launch parameters, against the driver's own answers.

use crate::ask;
use cuprobe::{Cuprobe, KernelOptions, Launch, Occupancy, Probe, Usage};
use std::collections::BTreeMap;

#[test]
#[ignore = "needs a real GPU"]
fn attributes_blocks_and_clusters_are_the_driver_s() {
    let (cuprobe, probe) = (Cuprobe::new(), Probe::text(include_str!("driver_occupancy.cu")));
    let device = cuprobe.take_snapshot().unwrap().devices.remove(0);
    let kernels = cuprobe
        .clone()
        .targets("native".parse().unwrap())
        .kernel(&probe, &KernelOptions::default());
    let kernels = kernels.unwrap().results;
    let by_driver: BTreeMap<String, Vec<i64>> = cuprobe.run_as(&probe).unwrap();
    assert_eq!(kernels.len(), by_driver.len());
    assert!(kernels.iter().any(|kernel| kernel.spill_bytes > Some(0)));

    let (mut counts, mut mismatches) = ([0, 0], Vec::new());
    for kernel in &kernels {
        let (attributes, cases) = by_driver[&kernel.symbol].split_at(4);
        let ours = [kernel.registers, kernel.static_smem_bytes, kernel.stack_bytes.unwrap()]
            .map(i64::from);
        assert_eq!(ours, attributes[..3], "{}", kernel.kernel);
        assert!(kernel.max_block.is_none_or(|most| i64::from(most) == attributes[3]));

        for &[block, dynamic, carveout, cluster, expected] in cases.as_chunks().0 {
            let (mut usage, mut launch) = (Usage::new(kernel.registers), Launch::default());
            (usage.static_smem_bytes, usage.barriers) = (kernel.static_smem_bytes, kernel.barriers);
            (usage.dynamic_smem_bytes, usage.carveout_percent) =
                (dynamic as u32, carveout.try_into().ok());
            (launch.block, launch.cluster) =
                (Some(block as u32), (cluster > 0).then_some(cluster as u32));
            let result =
                Occupancy::of(device.arch.unwrap(), Some(&device), &usage, &launch).unwrap();
            let found = match cluster {
                0 => result.blocks_per_sm.into(),
                _ => result.persistent_grid.unwrap() as i64 / cluster,
            };
            counts[usize::from(cluster > 0)] += 1;
            if found != expected || result.upper_bound {
                mismatches.push(format!(
                    "{usage:?} {launch:?} {}/SM: {found}, not {expected}",
                    result.blocks_per_sm
                ));
            }
        }
    }
    println!("{counts:?} cases without and with clusters");
    assert!(mismatches.is_empty(), "{} mismatches:\n{}", mismatches.len(), mismatches.join("\n"));
    assert!(counts[0] >= 5000 && counts[1] >= 1000);
}

#[test]
#[ignore = "needs a real GPU"]
fn the_command_asks_the_device_for_its_clusters() {
    let result = &ask("occupancy --registers 32 --block 128 --dynamic-smem 200KiB --cluster 4")["results"]
        [0];
    assert_eq!(result["upper_bound"], false);
    assert!(
        (4..=result["sm_count"].as_u64().unwrap())
            .contains(&result["persistent_grid"].as_u64().unwrap())
    );
}
