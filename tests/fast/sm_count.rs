//! Which GPU `sm-count` answers for.

use crate::support::*;

#[test]
fn a_family_target_selects_any_member_that_runs_it() {
    let machine = Machine::new("B200,cc=100,sms=148;GB300,cc=103,sms=152;GB10,cc=121,sms=48");
    machine.run("sm-count --via driver --arch 120f").prints("48");
    machine.run("sm-count --via driver --arch 103f").prints("152");
    machine.run("sm-count --via driver --arch 100f").prints("148").warns("devices-differ");
    machine.fails("sm-count --via driver --arch 120a", "no-matching-device", 4);
}

#[test]
fn device_0_is_not_silently_taken_for_different_gpus() {
    Machine::new(MIXED).run("sm-count").prints("114").warns("devices-differ");
    Machine::new(&[H100, H100].join(";")).run("sm-count").prints("132").quietly();
}

#[test]
fn ordinals_follow_cuda_s_variables() {
    let machine = Machine::new(MIXED);
    machine.var("CUDA_VISIBLE_DEVICES", "2,0").run("sm-count --device 0").prints("170");
    machine.var("CUDA_DEVICE_ORDER", "PCI_BUS_ID").run("sm-count --device 2").prints("114");
}

#[test]
fn a_machine_with_no_compiler_gets_its_answer() {
    let machine = Machine::new(H100).with_only(&[]);
    machine.run("sm-count --arch 90a").prints("132").quietly();
    assert_eq!(machine.json("sm-count")["source"], "driver");
    let error = machine.fails("sm-count --via nvcc", "nvcc-not-found", 3);
    assert!(mentions(&error["evidence"], "CUDA_HOME") && mentions(&error["evidence"], "opt/cuda"));
}
