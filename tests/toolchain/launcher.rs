use crate::support::launcher::*;

#[test]
fn every_question_is_one_job_and_none_is_remembered() {
    let machine = cluster("").with_simulated_runtime();
    machine.run("sm-count --device 1").prints("48");
    machine.run("sm-count --device 1").prints("48");
    machine.run("get free_memory_bytes --device 1").prints("15999999968");
    assert_eq!(machine.json("devices")["devices"].as_array().unwrap().len(), 3);
    assert_eq!(machine.calls("job"), 4);
    assert_eq!(machine.json("doctor --device 1")["ok"], true);
    assert!(only_entries_are_cached(&machine));
}
