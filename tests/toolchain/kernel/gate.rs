//! `--require` and `--baseline`.

use super::*;

/// It spills if two blocks must fit.
const CROWDED: &str = r#"
namespace {
__global__ void __launch_bounds__(1024, MINB) k(float *p) {
    float a[48];
#pragma unroll
    for (int i = 0; i < 48; i++) a[i] = ((volatile float *)p)[i * 1024 + threadIdx.x];
    __syncthreads();
#pragma unroll
    for (int i = 0; i < 48; i++) p[i * 1024 + threadIdx.x] = a[i] * ((volatile float *)p)[i];
}
}
void go(float *p) { k<<<1, 1024>>>(p); }"#;

fn with_shared(name: &str, kib: &str) -> String {
    format!("__global__ void {name} {{ __shared__ char s[{kib} * 1024]; s[*p] = 1; *p = s[9]; }}\n")
}

fn save(machine: &Machine, args: &str) {
    machine.file("base.json", machine.json(args).to_string());
}

#[test]
fn a_spill_fails_a_requirement_and_a_baseline() {
    let machine = Machine::without_gpu().with_toolkit(&kit::root("13.0"));
    machine.file("k.cu", CROWDED);
    save(&machine, "kernel k.cu --gpu a100 --set MINB=1 --no-cache");
    let gate = "kernel k.cu --gpu a100 --require 'spill_bytes == 0' --baseline base.json";
    let same = machine.json(&format!("{gate} --set MINB=1"));
    assert_eq!(fields(&same, "violations changes warnings"), json!([[], [], []]));

    let worse = failing(&machine, &format!("{gate} --set MINB=2"));
    let first = &worse["violations"][0];
    assert_eq!(
        fields(first, "kernel arch params"),
        json!(["(anonymous namespace)::k(float*)", "sm_80", {"MINB": 2}])
    );
    for part in
        ["fails `spill_bytes == 0`: spill_bytes is", "spills grew from 0", "stack grew from 0"]
    {
        assert!(mentions(&worse["violations"], part), "{worse:#}");
    }
    let shown = machine.run(&format!("{gate} --set MINB=2"));
    assert!(
        shown.stdout.contains("blocks_per_sm 1 -> 2") && shown.stderr.contains("spills grew"),
        "{shown:#?}"
    );
}

#[test]
fn what_is_unknown_or_only_bounded_meets_no_requirement() {
    let machine = Machine::without_gpu();
    machine.file("k.cu", "__global__ void k(int *p) { extern __shared__ int s[]; *p = s[*p]; }");
    sh(&machine, "nvcc -cubin -arch=sm_80 k.cu");
    let unknown = failing(&machine, "kernel k.cubin --require 'spill_bytes == 0'");
    assert!(mentions(&unknown["violations"], "spill_bytes is unknown"));
    let gate = "kernel k.cu --arch 80 --require 'occupancy >= 0.5'";
    assert!(mentions(&failing(&machine, gate)["violations"], "upper bound"));
    assert_eq!(machine.json(&format!("{gate} --dynamic-smem 1KiB"))["violations"], json!([]));
}

#[test]
fn kernels_are_matched_by_name_and_point_wherever_they_move() {
    let machine = Machine::without_gpu();
    let before = [
        ("stays(int *p)", "N"),
        ("grows(int *p)", "20"),
        ("shrinks(int *p)", "40"),
        ("gone(int *p)", "1"),
    ];
    machine.file("old.cu", before.map(|(name, kib)| with_shared(name, kib)).concat());
    save(&machine, "kernel old.cu --arch 80 --block 64 --sweep N=10,40");
    let after = [
        ("added(int *p)", "1"),
        ("shrinks(int *p)", "20"),
        ("grows(long *p)", "40"),
        ("stays(int *p)", "N"),
    ];
    machine.file("new.cu", after.map(|(name, kib)| with_shared(name, kib)).concat());
    let answer =
        failing(&machine, "kernel new.cu --gpu a100 --block 64 --set N=40 --baseline base.json");
    assert_eq!(
        table(&answer["violations"], "short_name message"),
        json!([["grows", "blocks per SM fell from 7 to 4"]])
    );
    let changes = table(&answer["changes"], "short_name field before after").to_string();
    for change in [
        r#"["added","present",false,true]"#,
        r#"["gone","present",true,false]"#,
        r#"["shrinks","blocks_per_sm",4,7]"#,
    ] {
        assert!(changes.contains(change), "{changes}");
    }
    assert!(!changes.contains(r#"["stays","blocks_per_sm""#), "{changes}");
}

#[test]
fn a_recommended_block_that_moves_is_no_loss() {
    let machine = Machine::without_gpu();
    machine.file("k.cu", with_shared("k(int *p)", "N"));
    save(&machine, "kernel k.cu --arch 80 --set N=40");
    let better = machine.json("kernel k.cu --arch 80 --set N=1 --baseline base.json");
    assert!(
        better["violations"] == json!([]) && mentions(&better["changes"], "\"block\""),
        "{better:#}"
    );
}

#[test]
fn a_baseline_of_another_origin_is_pointed_out_and_a_useless_one_refused() {
    let machine = Machine::without_gpu();
    machine.file("k.cu", "__global__ void k() {}");
    let gate = "kernel k.cu --arch 80 --baseline base.json";
    let mut old = machine.json("kernel k.cu --arch 80");
    old["toolkit"]["version"] = json!("11.8.89");
    // As PowerShell's `>` writes it.
    let utf16 =
        format!("\u{feff}{old:#}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    machine.file("base.json", utf16);
    let answer = machine.json(gate);
    assert!(warns(&answer, "baseline-differs") && mentions(&answer["warnings"], "11.8.89"));

    // As the first release wrote it.
    old.as_object_mut().unwrap().retain(|name, _| name == "results");
    let added = ["file", "short_name", "release", "block_source", "dynamic_smem_bytes"];
    old["results"][0].as_object_mut().unwrap().retain(|name, _| !added.contains(&name.as_str()));
    machine.file("base.json", old.to_string());
    let answer = machine.json(gate);
    assert!(warns(&answer, "baseline-differs") && answer["changes"] == json!([]), "{answer}");

    machine.fails("kernel k.cu --arch 75 --baseline base.json", "bad-param", 2);
    for text in ["", "{}", r#"{"results": [{"block": 1}]}"#] {
        machine.file("base.json", text);
        machine.fails(gate, "bad-param", 2);
    }
}

#[test]
fn a_gate_that_can_no_longer_tell_does_not_pass() {
    let machine = Machine::without_gpu();
    machine.file("k.cu", "__global__ void k(int *p) { extern __shared__ int s[]; *p = s[*p]; }");
    save(&machine, "kernel k.cu --arch 80 --block 256 --dynamic-smem 64KiB");
    let answer = failing(&machine, "kernel k.cu --arch 80 --block 256 --baseline base.json");
    assert!(mentions(&answer["violations"], "only an upper bound"));
    machine.fails("kernel k.cu --arch 80 --where 'sm_count > 1' --require 0", "bad-param", 2);
}

#[test]
fn namesakes_that_change_places_are_no_change() {
    let machine = Machine::without_gpu();
    machine.file("k.cu", with_shared("k(int *p)", "N"));
    sh(
        &machine,
        "mkdir -p old/a old/b new/c new/d; nvcc -cubin -arch=sm_80 k.cu -DN=1 -o old/a/k.cubin
        nvcc -cubin -arch=sm_80 k.cu -DN=40 -o old/b/k.cubin; cp old/b/* new/c; cp old/a/* new/d",
    );
    save(&machine, "kernel old --block 64");
    assert_eq!(machine.json("kernel new --block 64 --baseline base.json")["changes"], json!([]));
}
