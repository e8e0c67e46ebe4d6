//! What older toolkits can build.

use crate::support::*;

#[test]
fn an_older_toolkit_gets_the_old_name_of_sm_110() {
    let machine = Machine::new("").with_toolkit(&kit::root("12.9"));
    machine
        .run("emit --gpu jetson-agx-thor")
        .prints("-gencode=arch=compute_101a,code=sm_101a")
        .quietly();
}

#[test]
fn every_measuring_probe_compiles_for_every_gpu_without_spills() {
    for release in ["12.0", "13.5"] {
        let machine = Machine::new("").with_toolkit(&kit::root(release));
        let targets =
            machine.json("toolkits")["toolkits"][0]["targets"].as_array().unwrap().clone();
        let archs =
            targets.iter().map(|name| name.as_str().unwrap().parse::<cuprobe::Arch>().unwrap());
        let archs: Vec<_> = archs
            .filter(|arch| arch.capability() >= "7.5".parse().unwrap())
            .map(|arch| arch.to_string())
            // `measure` builds for a GPU's plain target, or for sm_90a.
            .filter(|name| name == "sm_90a" || !name.ends_with(['a', 'f']))
            .collect();
        assert!(archs.len() >= 7);
        for probe in ["memory", "fma", "tensor", "latency", "host"] {
            let answer =
                machine.json(&format!("kernel measure_{probe} --arch {}", archs.join(",")));
            let results = answer["results"].as_array().unwrap();
            assert!(
                results.len() >= 2 * archs.len()
                    && results.iter().all(|one| one["spill_bytes"] == 0),
                "{answer}"
            );
        }
    }
}
