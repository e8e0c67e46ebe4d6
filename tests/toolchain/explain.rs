//! `explain`, against the toolkit's headers and messages.

use crate::support::{explain::*, *};
use cuprobe::Cuprobe;
use std::fs;

/// The `NAME = number` lines of a header whose names start so.
fn constants(header: &std::path::Path, prefixes: &[&str]) -> Vec<(String, i32)> {
    let text = fs::read_to_string(header).unwrap();
    let constant = |line: &str| {
        let (name, rest) = line.split_once('=')?;
        let number = rest.trim_start().split([',', ' ']).next()?.parse().ok()?;
        prefixes
            .iter()
            .any(|p| name.trim().starts_with(p))
            .then(|| (name.trim().to_owned(), number))
    };
    text.lines().filter_map(constant).collect()
}

#[test]
fn names_and_numbers_agree_with_the_toolkit_s_headers() {
    let include = kit::include_dir(&kit::ROOT);
    let driver = constants(&include.join("cuda.h"), &["CUDA_ERROR_", "CUDA_SUCCESS"]);
    let runtime = constants(&include.join("driver_types.h"), &["cudaError", "cudaSuccess"]);
    assert!(driver.len() > 80 && runtime.len() > 100);
    for (api, all) in [("driver", driver), ("runtime", runtime)] {
        for (name, number) in all {
            let meaning = Cuprobe::new().explain(&name).unwrap().remove(0);
            assert_eq!(
                (meaning.api.unwrap().to_string().as_str(), meaning.number),
                (api, Some(number)),
                "{name}"
            );
        }
    }
}

#[test]
fn nvml_s_names_and_numbers_agree_with_its_header() {
    let header = constants(&kit::root("nvml").join("include/nvml.h"), &["NVML_ERROR_"]);
    for line in include_str!("../../data/nvml_errors.csv").lines().skip(1) {
        let cells: Vec<_> = line.split(',').collect();
        assert!(header.contains(&(cells[1].into(), cells[0].parse().unwrap())), "{line}");
    }
    for (name, number) in header {
        assert_eq!(Cuprobe::new().explain(&name).unwrap()[0].number, Some(number), "{name}");
    }
}

#[test]
fn attribute_names_agree_with_the_toolkit_s_header() {
    let table = include_str!("../../data/attributes.csv");
    let header = constants(&kit::include_dir(&kit::ROOT).join("cuda.h"), &["CU_DEVICE_ATTRIBUTE_"]);
    assert!(header.len() > 120);
    for (name, id) in header {
        let row = format!("\n{id},{}\n", name.trim_start_matches("CU_DEVICE_ATTRIBUTE_"));
        assert!(table.contains(&row), "{row}");
    }
}

#[test]
fn every_string_of_the_real_runtime_is_recognised() {
    let machine = Machine::new("").with_toolkit(&kit::ROOT);
    machine.file(
        "strings.cu",
        r#"#include <cstdio>
        int main() {
            for (int n = 1; n < 1000; n++) printf("%d %s\n", n, cudaGetErrorString(cudaError_t(n)));
        }"#,
    );
    let libraries = kit::ROOT.join("lib");
    let run = machine.shell(&format!("nvcc -L'{}' strings.cu && ./a.out", libraries.display()));
    let strings = run.stdout.lines().filter_map(|line| line.split_once(' '));
    let strings: Vec<_> = strings.filter(|(_, text)| *text != "unrecognized error code").collect();
    assert!(strings.len() > 100, "{run:#?}");
    for (_, text) in &strings {
        // 200 and 300 have the same words.
        let number = strings.iter().find(|(_, same)| same == text).unwrap().0.parse().ok();
        for log in [text.to_string(), format!("step 1\nRuntimeError: CUDA error: {text}\n")] {
            let numbers: Vec<_> = found_in(&log).iter().map(|one| one.number).collect();
            assert_eq!(numbers, [number], "{log}");
        }
    }
}

#[test]
fn what_the_real_nvcc_prints_is_recognised() {
    let machine = Machine::new("").with_toolkit(&kit::ROOT);
    let kernel = |body| format!("__global__ void k(int *p) {{ {body} }}");
    for (source, flags, name) in [
        (kernel(""), "-arch=sm_30", "nvcc-unknown-arch"),
        (kernel(""), "-fPIC", "nvcc-unknown-option"),
        (kernel(""), "-std=c++99", "nvcc-unknown-standard"),
        (kernel("oops"), "", "nvcc-failed"),
        (kernel("__shared__ int s[20000]; s[*p] = 1; *p = s[3];"), "", "too-much-shared-memory"),
        (kernel(r#"asm("cp.async.wait_all;");"#), "-arch=sm_75", "instruction-unsupported"),
        ("__device__ void f();".to_owned() + &kernel("f();"), "", "needs-separate-compilation"),
        ("void f();".to_owned() + &kernel("f();"), "", "host-function-on-device"),
        ("#include <nccl_absent.h>".to_owned(), "", "nccl-header-missing"),
    ] {
        machine.file("k.cu", source);
        let run = machine.shell(&format!("nvcc -cubin {flags} k.cu 2>&1"));
        assert_eq!(names_in(&run.stdout), [name], "{run:#?}");
    }
}
