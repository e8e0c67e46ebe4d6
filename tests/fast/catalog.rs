use crate::support::*;
use serde_json::json;

/// No nvcc, no compiler, no driver, and no leave to look for one.
fn bare() -> Machine {
    Machine::new("").with_only(&[]).without(sim::DRIVER).var("CUPROBE_DISABLE_GPU", "1")
}

#[test]
fn a_named_gpu_answers_on_a_bare_machine() {
    let machine = bare();
    machine.run("sm-count --gpu h100-sxm").prints("132").quietly();
    machine.run("get shared_memory_per_sm_bytes --gpu 'NVIDIA GeForce RTX 4090'").prints("102400");
    machine.var("CUPROBE_GPU", "rtx-3080-laptop").run("get fp32_cores --device 0").prints("6144");
    let device = machine.json("devices --gpu l4")["devices"][0].clone();
    assert_eq!(
        [&device["source"], &device["evidence"], &device["clock_mhz"]],
        [&json!("catalog"), &json!("reported"), &json!(null)]
    );
    machine.fails("get clock_mhz --gpu l4", "value-unknown", 4);
    assert!(entries(machine.path("cache")).is_empty());
}

#[test]
fn several_models_answer_only_where_they_agree() {
    let machine = bare();
    machine.run("sm-count --gpu a100").prints("108").quietly();
    assert!(machine.json("sm-count --gpu a100")["name"].is_null());
    machine.run("get arch --gpu h100").prints("sm_90");
    machine.fails("get total_memory_bytes --gpu a100", "ambiguous-gpu", 2);
    machine.fails("sm-count --gpu Orin", "ambiguous-gpu", 2);
    machine.fails("sm-count --gpu 'NVIDIA H100'", "ambiguous-gpu", 2);
    let error = machine.fails("sm-count --gpu h100", "ambiguous-gpu", 2);
    assert!(mentions(&error["evidence"], "h100-pcie (NVIDIA H100 PCIe, sm_90): 114"));
    machine.run("sm-count --gpu h100 --pick min").prints("114").warns("catalog-answer");
}

#[test]
fn an_unknown_name_gets_suggestions() {
    let error = bare().fails("sm-count --gpu 'GeForce RTX 4090 Ti'", "unknown-gpu", 2);
    assert!(mentions(&error["fix"], "did you mean rtx-3090-ti"), "{error}");
}

#[test]
fn doubtful_and_approximate_figures_say_so() {
    bare().run("sm-count --gpu rtx-4070-super").prints("56").warns("secondary-source");
    bare().run("devices --gpu rtx-4070-super").warns("secondary-source");
    let several = bare().run("sm-count --gpu a800").prints("108");
    assert!(several.stderr.contains("for the GPUs that the name fits"), "{several:?}");
    // A card has shown this model's SMs, and only a spec site its L2.
    bare().run("sm-count --gpu rtx-4080").prints("76").quietly();
    bare().run("get l2_cache_bytes --gpu rtx-4080").prints("67108864").warns("secondary-source");
    bare().run("emit --gpu rtx-4080").warns("secondary-source");
    bare().run("get l2_cache_bytes --gpu v100").prints("6291456").quietly();
    bare().run("get total_memory_bytes --gpu h100-sxm").warns("approximate-value");
}

#[test]
fn an_arch_with_no_device_lists_the_candidates_or_picks_one() {
    for machine in
        [Machine::new("A4000,cc=86,sms=48"), Machine::new("").without(sim::DRIVER).with_only(&[])]
    {
        let error = machine.fails("sm-count --arch 90a", "no-matching-device", 4);
        assert!(
            mentions(&error["evidence"], "114 SMs: h100-pcie")
                && !mentions(&error["evidence"], "mig")
        );
        machine.run("sm-count --arch 90a --pick min").prints("78").warns("catalog-answer");
        machine.run("sm-count --arch 90a --pick max").prints("132").warns("catalog-answer");
        machine.run("sm-count --arch 70 --pick max").prints("80");
        machine.fails("sm-count --arch 88 --pick max", "no-matching-device", 4);
    }
    Machine::new(MIXED).run("sm-count --arch 90a --pick max").prints("114").quietly();
    assert_eq!(bare().json("sm-count --arch 100f --pick min")["source"], "catalog");
}

#[test]
fn the_smallest_laptop_and_jetson_models_are_known() {
    bare().run("sm-count --arch 89 --pick min").prints("14");
    bare().run("sm-count --arch 87 --pick min").prints("4");
}

#[test]
fn only_the_catalog_gives_the_bandwidth_of_an_integrated_gpu() {
    let ask = "get memory_bandwidth_gb_per_s";
    for (reported, name, bandwidth) in [
        ("NVIDIA GB10,cc=121,sms=48,bus_bits=256", "gb10", "273.0"),
        ("Orin,cc=87,sms=16,bus_bits=128", "agx-orin", "204.8"),
    ] {
        let machine = Machine::new(reported).with_only(&[]);
        machine.fails(ask, "value-unknown", 4);
        machine.fails(&format!("{ask} --via nvml"), "value-unknown", 4);
        machine.run(&format!("{ask} --gpu {name}")).prints(bandwidth);
    }
}

#[test]
fn machine_code_of_another_gpu_is_doubted_on_orin() {
    let orin = Machine::new("Orin,cc=87,sms=16").with_only(&[]);
    orin.run("sm-count --device 0 --arch 80").prints("16").warns("no-kernel-image");
    orin.run("emit --device 0 --arch 80").warns("no-kernel-image");
    orin.run("emit --device 0 --arch '80;87'").quietly();
    orin.run("emit --device 0 --arch 8.0+PTX").quietly();
}

#[test]
fn a_warning_of_several_rows_names_them() {
    let run = bare().run("emit --gpu a800");
    assert!(run.stderr.contains("a800-sxm-80gb"), "{}", run.stderr);
}

#[test]
fn options_select_within_a_record_and_beat_variables() {
    let machine = Machine::new(H100).var("CUPROBE_GPU", "t4");
    machine.run("sm-count").prints("40");
    machine.run("sm-count --gpu l4").prints("58");
    machine.run("sm-count --via driver").prints("132");
    machine.run("sm-count --device 0 --arch 90a").prints("40").warns("no-kernel-image");
    machine.fails("sm-count --arch 90a", "no-matching-device", 4);
    machine.fails("sm-count --device 1", "no-matching-device", 4);
    for args in
        ["--gpu l4 --via nvml", "--gpu l4 --snapshot x", "--gpu ''", "--via driver --pick max"]
    {
        machine.fails(&format!("sm-count {args}"), "bad-param", 2);
    }
}

#[test]
fn the_list_can_be_filtered() {
    let count = |args: &str| bare().json(&format!("gpus {args}"))["gpus"].as_array().unwrap().len();
    assert_eq!(count(""), include_str!("../../data/gpus.csv").lines().count() - 1);
    assert_eq!([count("H200"), count("h200 --arch 80"), count("--arch 12.1")], [20, 0, 1]);
    assert_eq!(count("hopper"), count("--arch 90"));
    assert!(bare().run("gpus l40s").stdout.contains("l40s  sm_89  142"));
}

#[test]
fn the_list_takes_any_name_that_gpu_takes() {
    let listed = |name: &str| bare().json(&format!("gpus '{name}'"))["gpus"].clone();
    assert_eq!(listed("B200-SXM-180GB")[0]["slug"], "b200");
    assert_eq!(listed("H100 SXM5 80GB").as_array().unwrap().len(), 1);
    assert!(listed("A10-4Q")[0]["total_memory_bytes"].is_null());
}

#[test]
fn the_rtx_5880_has_the_bandwidth_of_the_rtx_6000_ada() {
    // A spec site gives 864 GB/s.
    bare().run("get memory_bandwidth_gb_per_s --gpu rtx-5880-ada").prints("960.0");
}

#[test]
fn a_vgpu_does_not_get_the_memory_of_its_card() {
    bare().run("sm-count --gpu A10-4Q").prints("72");
    bare().run("sm-count --gpu A100-1-5C").prints("14");
    bare().fails("get total_memory_bytes --gpu A10-4Q", "value-unknown", 4);
}

#[test]
fn names_from_public_listings_give_their_sm_count_or_a_list() {
    let machine = bare();
    let lines = include_str!("../fixtures/gpu-names.tsv").lines();
    for line in lines.filter(|line| !line.starts_with('#')) {
        let cells: Vec<_> = line.split('\t').collect();
        let ask = format!("sm-count --gpu '{}'", cells[1]);
        match cells[2] {
            "unknown" => {
                machine.fails(&ask, "unknown-gpu", 2);
            }
            counts if counts.contains(' ') => {
                let error = machine.fails(&ask, "ambiguous-gpu", 2);
                let is_listed = |count| mentions(&error["evidence"], &format!("): {count}"));
                assert!(counts.split(' ').all(is_listed), "{line}: {error}");
            }
            count => {
                machine.run(&ask).prints(count);
            }
        }
    }
}
