//! The kernels of built files.

use super::*;

const FIGURES: &str =
    "arch registers static_smem_bytes stack_bytes barriers max_block block blocks_per_sm";

const SHARED: &str = "__global__ void __launch_bounds__(128) k(float *p) {\n\
    __shared__ float s[8064]; s[threadIdx.x * 63] = *p; __syncthreads(); *p = s[(int)p[1]]; }";

/// The figures of each kernel of `file`, by target and name.
fn figures(answer: &Value, file: &str) -> Vec<String> {
    let rows = answer["results"].as_array().unwrap().iter().filter(|row| row["file"] == file);
    let mut rows: Vec<_> =
        rows.map(|row| format!("{} {}", row["kernel"], fields(row, FIGURES))).collect();
    rows.sort();
    rows
}

#[test]
fn an_object_gives_its_source_s_figures_with_no_toolkit() {
    let machine = Machine::without_gpu();
    machine.file("k.cu", format!("{KERNELS}\n{SHARED}"));
    let archs = if *kit::RELEASE == "12.0" { vec![75, 90] } else { vec![75, 90, 120] };
    let gencodes: String =
        archs.iter().map(|n| format!(" -gencode arch=compute_{n},code=sm_{n}")).collect();
    sh(&machine, &format!("nvcc -c k.cu {gencodes} -Xfatbin=-compress-all"));
    let list: String = archs.iter().map(|n| format!("{n},")).collect();
    let from_source = machine.json(&format!("kernel k.cu --arch {list}"));
    let built = machine.without_toolkit().json("kernel k.o");
    assert_eq!(figures(&built, "k.o"), figures(&from_source, "k.cu"));
    assert_eq!(figures(&built, "k.o").len(), 4 * archs.len());
    assert_eq!(
        fields(named(&built, "crowded"), "spill_bytes spill_load_bytes"),
        json!([null, null])
    );
    assert_eq!(built["toolkit"], json!(null));
}

#[test]
fn the_shared_memory_that_the_driver_reserves_counts_once() {
    let machine = Machine::without_gpu();
    machine.file("k.cu", SHARED);
    sh(&machine, "nvcc -cubin -arch=sm_90 k.cu; nvcc -ptx -arch=sm_80 k.cu");
    let answer = machine.json("kernel k.cu k.cubin k.ptx --gpu h100-sxm");
    let row = |arch| json!([arch, 32256, 7, 924, false]);
    let names = "arch static_smem_bytes blocks_per_sm persistent_grid upper_bound";
    assert_eq!(table(&answer["results"], names), json!(["sm_90a", "sm_90", "sm_90a"].map(row)));
    assert!(mentions(&answer["warnings"], "a driver's compiler"));
}

#[test]
fn clusters_and_dynamic_shared_memory_are_seen_in_a_cubin() {
    let machine = Machine::new(H100);
    machine.file("k.cu", "__global__ void __cluster_dims__(2, 2, 1) k(int *p) { extern __shared__ int s[]; *p = s[*p]; }");
    sh(&machine, "nvcc -cubin -arch=sm_90 k.cu");
    let names = "cluster dynamic_smem_bytes upper_bound";
    assert_eq!(
        fields(&machine.json("kernel k.cubin")["results"][0], names),
        json!([4, null, true])
    );
    let given = machine.json("kernel k.cubin --dynamic-smem 200KiB");
    assert_eq!(fields(&given["results"][0], "persistent_grid upper_bound"), json!([116, false]));
}

#[test]
fn a_gpu_gets_the_image_that_its_driver_would_take() {
    let machine = Machine::without_gpu();
    machine.file("k.cu", SHARED);
    sh(&machine, "nvcc -c -arch=sm_80 k.cu; mkdir -p out/lib; ar rc out/lib/k.a k.o");
    let row = &machine.json("kernel out --gpu rtx-3090")["results"][0];
    assert_eq!(fields(row, "file arch blocks_per_sm"), json!(["out/lib/k.a!k.o", "sm_80", 3]));
    // A list of what to build is not a choice among what is built.
    assert_eq!(machine.var("CUDAARCHS", "90").json("kernel k.o")["results"][0]["arch"], "sm_80");
    for (args, code) in [
        ("--gpu h100-sxm", "value-unknown"),
        ("--gpu t4", "no-kernel-image"),
        ("--arch 86", "no-kernel-image"),
    ] {
        let answer = failing(&machine, &format!("kernel k.o {args}"));
        assert_eq!(
            (&answer["results"], &answer["failures"][0]["error"]["code"]),
            (&json!([]), &json!(code))
        );
    }
}

#[test]
fn a_gpu_takes_the_a_image_and_an_arch_shows_both() {
    let machine = Machine::without_gpu();
    machine.file("k.cu", SHARED);
    sh(
        &machine,
        "nvcc -fatbin k.cu -gencode arch=compute_90,code=sm_90 -gencode arch=compute_90a,code=sm_90a",
    );
    for (args, archs) in [
        ("--gpu h100-sxm", json!([["sm_90a"]])),
        ("--arch 90a", json!([["sm_90a"]])),
        ("--arch 90", json!([["sm_90"], ["sm_90a"]])),
        ("", json!([["sm_90"], ["sm_90a"]])),
    ] {
        assert_eq!(
            table(&machine.json(&format!("kernel k.fatbin {args}"))["results"], "arch"),
            archs,
            "{args}"
        );
    }
}

#[test]
fn relocatable_code_is_reported_only_where_the_link_cannot_change_it() {
    let machine = Machine::without_gpu();
    machine.file(
        "k.cu",
        "__device__ int far(int *);\n__global__ void calls(int *p) { *p = far(p); }\n\
        __global__ void leaf(int *p) { __shared__ int s[500]; s[*p] = 1; *p = s[9]; }",
    );
    machine.file(
        "far.cu",
        "__device__ int far(int *p) { __shared__ int s[8000]; s[*p] = 1; return s[2]; }",
    );
    sh(
        &machine,
        &format!(
            "nvcc -dc -arch=sm_90 k.cu far.cu; nvcc -dlink -arch=sm_90 k.o far.o -o linked.o -L'{}/lib'",
            kit::ROOT.display()
        ),
    );
    let unlinked = failing(&machine, "kernel k.o");
    assert_eq!(
        table(&unlinked["results"], "short_name static_smem_bytes"),
        json!([["leaf", 2000]])
    );
    assert!(mentions(&unlinked["failures"], "needs of calls"));
    let linked = machine.json("kernel linked.o");
    assert_eq!(named(&linked, "calls(int*)")["static_smem_bytes"], 32000);
    assert_eq!(
        fields(named(&linked, "leaf(int*)"), FIGURES),
        fields(&unlinked["results"][0], FIGURES)
    );
}

#[test]
fn what_cannot_be_read_or_would_be_ignored_is_refused() {
    let machine = Machine::without_gpu();
    machine.file("k.cu", SHARED);
    machine.file("host.c", "int x;");
    sh(
        &machine,
        "mkdir out; nvcc -cubin -arch=sm_80 k.cu -o out/k.cubin; head -c 900 out/k.cubin >out/cut.cubin; cc -c host.c",
    );
    machine.fails("kernel out/cut.cubin", "bad-binary", 2);
    machine.fails("kernel out", "bad-binary", 2);
    machine.fails("kernel host.o", "bad-param", 2);
    machine.fails("kernel out/k.cubin --set N=1", "bad-param", 2);
}

#[test]
#[ignore = "is slow; .ci/release runs it"]
fn no_damage_to_a_cubin_makes_it_panic() {
    let machine = Machine::without_gpu();
    machine.file("k.cu", KERNELS);
    sh(&machine, "nvcc -cubin -arch=sm_90 k.cu");
    let whole = std::fs::read(machine.path("cwd/k.cubin")).unwrap();
    let cuprobe = machine.library().targets("90".parse().unwrap());
    let (mut rng, mut refused) = (fastrand::Rng::with_seed(16), 0);
    for _ in 0..1500 {
        let mut bytes = whole.clone();
        for _ in 0..8 {
            // The tables are at the two ends.
            let at = (rng.usize(..5000) + whole.len() - 2000) % whole.len();
            bytes[at] = if rng.bool() { 0xff } else { rng.u8(..) };
        }
        let probe = cuprobe::Probe::file(machine.file("damaged.cubin", bytes));
        refused += usize::from(cuprobe.kernel(&probe, &Default::default()).is_err());
    }
    assert!((100..1400).contains(&refused), "{refused}");
}

#[test]
fn a_cache_of_cubins_with_their_ptx_and_other_gpus_needs_no_toolkit() {
    let machine = Machine::without_gpu();
    machine.file("k.cu", SHARED);
    sh(
        &machine,
        "for n in 80 90; do mkdir -p cache/$n; for kind in cubin ptx; do nvcc -$kind -arch=sm_$n k.cu -o cache/$n/k.$kind; done; done",
    );
    let answer = machine.without_toolkit().json("kernel cache --gpu h100-sxm");
    assert_eq!(table(&answer["results"], "file"), json!([["cache/90/k.cubin"]]));
    assert!(warns(&answer, "no-kernel-image"));
    assert_eq!(failing(&machine, "kernel cache --gpu t4")["results"], json!([]));
}
