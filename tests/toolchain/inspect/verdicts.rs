//! The verdicts. `tests/gpu/inspect.rs` holds their rules against a real driver.

use super::*;
use cuprobe::{Runs, Version};
use serde_json::json;

#[test]
fn each_gpu_gets_a_verdict_in_the_order_given() {
    let machine = workshop();
    sh(&machine, &format!("{} -fatbin fill.cu", nvcc("sm_80 compute_86 sm_90a")));
    let answer = inspect(&machine, "fill.fatbin --gpu h100-sxm,a100 --gpu t4 --arch '120;8.9'");
    let verdicts = &answer["verdicts"];
    assert_eq!(each(verdicts, "arch"), ["sm_90", "sm_80", "sm_75", "sm_120", "sm_89"]);
    assert_eq!(each(verdicts, "runs"), ["native", "native", "no", "jit", "native"]);
    assert_eq!(each(verdicts, "name")[1..4], ["a100", "Tesla T4", "null"]);
    assert_eq!(
        (&verdicts[2]["code"], &verdicts[2]["missing"]),
        (&json!("no-kernel-image"), &json!(1))
    );
    assert!(mentions(&verdicts[2]["fix"], "-gencode=arch=compute_75,code=sm_75"));
    assert_eq!(verdicts[3]["needs_driver"], (*kit::RELEASE).clone().max("12.8".into()));
    assert_eq!((&answer["ok"], &answer["families"]), (&json!(false), &json!([])));
}

#[test]
fn with_no_usual_target_each_module_must_load_and_its_kernels_are_named() {
    let machine = workshop();
    machine.file("other.cu", "__global__ void other() {}");
    let (old, new) = (nvcc("sm_80"), nvcc("sm_90"));
    sh(
        &machine,
        &format!("{old} -c fill.cu -Xfatbin=-compress-all; {new} -c other.cu; ar rc x.a *.o"),
    );
    let answer = inspect(&machine, "x.a --arch 90");
    let verdict = &answer["verdicts"][0];
    assert_eq!((&verdict["runs"], &answer["ok"]), (&json!("partly"), &json!(false)));
    assert_eq!(["native", "jit", "missing"].map(|count| &verdict[count]), [1, 0, 1]);
    assert_eq!(verdict["failing_files"], json!(["x.a!fill.o"]));
    let mut kernels: Vec<String> =
        serde_json::from_value(verdict["failing_kernels"].clone()).unwrap();
    kernels.sort();
    assert_eq!(kernels, ["fill", "scale"]);

    let run = machine.run("inspect x.a --arch 90");
    assert_eq!(run.status, 1);
    assert!(run.stdout.contains("sm_90: fails [no-kernel-image]") && run.stdout.contains("scale"));
}

#[test]
fn the_empty_module_of_the_link_step_has_no_say() {
    let machine = workshop();
    machine.file("host.cu", "int main() {}");
    let link = nvcc(if *kit::RELEASE == "12.0" { "sm_80 sm_89" } else { "sm_80 sm_100 sm_120" });
    sh(&machine, &format!("{} -c fill.cu main.cu; {link} fill.o main.o -o app", nvcc("sm_90")));
    let verdicts = &inspect(&machine, "app --arch 90,80")["verdicts"];
    assert_eq!(each(verdicts, "runs"), ["native", "no"]);
    assert_eq!((&verdicts[0]["missing"], &verdicts[0]["empty"]), (&json!(0), &json!(1)));

    sh(&machine, &format!("{link} -G host.cu -o host"));
    let answer = inspect(&machine, "host --arch 80");
    assert_eq!(each(&answer["warnings"], "code"), ["no-gpu-code"]);
    assert_eq!(answer["verdicts"][0]["runs"], "no");
}

#[test]
fn the_driver_links_relocatable_code_again_if_no_linked_image_fits() {
    let machine = workshop();
    for (targets, expected) in [
        ("sm_80 compute_80", "native jit"),
        ("compute_80", "jit jit"),
        ("sm_80", "native no-kernel-image"),
    ] {
        sh(&machine, &format!("{} -rdc=true fill.cu main.cu -o app", nvcc(targets)));
        assert_eq!(outcomes(&machine, "app --arch 80,90"), expected, "{targets}");
    }
    let (both, one) = (nvcc("sm_80 sm_90"), nvcc("sm_80"));
    sh(&machine, &format!("{both} -dc fill.cu main.cu; {one} fill.o main.o -o app"));
    let verdict = &inspect(&machine, "app --arch 90")["verdicts"][0];
    assert_eq!(
        (&verdict["runs"], &verdict["needs_driver"]),
        (&json!("native"), &json!(*kit::RELEASE))
    );
}

#[test]
fn relocatable_code_that_is_not_yet_linked_is_judged_beside_the_rest() {
    let machine = workshop();
    machine.file("other.cu", "__global__ void other() {}");
    let (old, new) = (nvcc("sm_80"), nvcc("sm_90"));
    sh(&machine, &format!("{old} -dc fill.cu; {new} -c other.cu; ld -r fill.o other.o -o both.o"));
    assert_eq!(inspect(&machine, "both.o --arch 90")["verdicts"][0]["runs"], "partly");
}

#[test]
fn orin_runs_the_machine_code_of_earlier_gpus_from_cuda_13_2_on() {
    let machine = workshop();
    let [alone, with_ptx] = ["sm_80", "sm_80 compute_80"].map(nvcc);
    sh(&machine, &format!("{alone} -fatbin fill.cu; {with_ptx} -fatbin fill.cu -o ptx.fatbin"));
    assert_eq!(outcomes(&machine, "fill.fatbin --gpu agx-orin --driver 13.2"), "native");
    assert_eq!(
        outcomes(&machine, "fill.fatbin --arch 86,87 --driver 13.1"),
        "native driver-too-old"
    );
    assert_ne!(outcomes(&machine, "ptx.fatbin --arch 87 --driver 13.1"), "native");
    assert_eq!(inspect(&machine, "ptx.fatbin --arch 87")["verdicts"][0]["needs_driver"], "13.2");
}

#[test]
fn ptx_needs_the_driver_that_the_toolkit_s_own_header_gives() {
    let machine = Machine::without_gpu();
    let header = kit::include_dir(&kit::root("13.5")).join("cccl/cuda/std/__cccl/ptx_isa.h");
    let mut versions = 0;
    for line in fs::read_to_string(header).unwrap().lines() {
        let Some(rest) = line.strip_prefix("// PTX ISA ") else { continue };
        let (isa, release) = rest.split_once(" is available from CUDA ").unwrap();
        let release: Version = release.split(',').next().unwrap().parse().unwrap();
        let file = machine.file("k.ptx", ptx(isa, "sm_75"));
        let cuprobe = machine.library().arch("75".parse().unwrap());
        let verdict = |driver| cuprobe.clone().driver(driver).inspect(&[&file]).unwrap().verdicts;
        assert_eq!(
            (verdict(release)[0].runs, verdict(release)[0].needs_driver),
            (Runs::Jit, Some(release))
        );
        assert_eq!(verdict(Version::new(10, 2))[0].runs, Runs::No);
        versions += 1;
    }
    assert!(versions > 20);
}
