//! What the compiler reports of a source.

use super::*;

#[test]
fn names_registers_shared_memory_stack_and_spills_are_read_whole_or_relocatable() {
    let machine = Machine::new("").without(sim::DRIVER);
    machine.file("k.cu", KERNELS);
    for flags in ["", "-rdc=true"] {
        let answer =
            machine.shell(&format!("cuprobe kernel k.cu --gpu h100-sxm --json -- {flags}")).json();
        assert_eq!(answer["results"].as_array().unwrap().len(), 3, "{answer}");
        let tiled = named(&answer, "ns::tiled<1000>(float*)");
        assert_eq!(
            fields(
                tiled,
                "arch static_smem_bytes spill_bytes barriers block blocks_per_sm limited_by persistent_grid"
            ),
            json!(["sm_90a", 4000, 0, 8, 128, 8, ["barriers"], 1056])
        );
        let indexed = named(&answer, "indexed(float*, int)");
        assert_eq!(
            fields(indexed, "stack_bytes spill_bytes static_smem_bytes max_block"),
            json!([200, 0, 0, null])
        );
        let crowded = named(&answer, "crowded");
        assert!(
            crowded["registers"] == 32 && crowded["spill_bytes"].as_u64() > Some(100),
            "{crowded}"
        );
    }
    let beyond =
        machine.json("kernel k.cu --gpu h100-sxm --block 256 --filter tiled")["results"].clone();
    assert_eq!(fields(&beyond[0], "blocks_per_sm limited_by"), json!([0, ["launch_bounds"]]));
    assert!(mentions(
        &machine.fails("kernel k.cu --gpu h100-sxm --filter nope", "bad-param", 2),
        "crowded"
    ));
}

#[test]
fn a_sweep_keeps_its_order_and_records_what_does_not_fit() {
    let machine = Machine::new("A10,cc=86,sms=72");
    machine.file(
        "k.cu",
        "__global__ void k(int *p) { __shared__ char s[KIB * 1024]; s[*p] = 1; *p = s[9]; }",
    );
    let run = machine.run("kernel k.cu --arch 80,86 --sweep KIB=40,999,1 --block 32 --json");
    let results = run.json()["results"].as_array().unwrap().clone();
    let rows: Value =
        results.iter().map(|one| fields(one, "arch params blocks_per_sm sm_count")).collect();
    let expected = json!([
        ["sm_80", {"KIB": 40}, 4, null], ["sm_80", {"KIB": 1}, 32, null],
        ["sm_86", {"KIB": 40}, 2, 72], ["sm_86", {"KIB": 1}, 16, 72],
    ]);
    assert_eq!((run.status, rows), (1, expected));
    assert_eq!(fields(&run.json()["failures"][1], "arch params"), json!(["sm_86", {"KIB": 999}]));
    machine.fails("kernel k.cu --set KIB=999", "compile-failed", 1);
}

#[test]
fn a_kernel_s_own_cluster_size_counts() {
    let machine = Machine::new(H100);
    machine.file("k.cu", "__global__ void __cluster_dims__(2, 2, 1) k() {}");
    let result = &machine.json("kernel k.cu --dynamic-smem 200KiB")["results"][0];
    assert_eq!(fields(result, "cluster persistent_grid upper_bound"), json!([4, 116, false]));
}

#[test]
fn a_file_with_nothing_to_report_says_why() {
    let machine = Machine::new(H100);
    for (source, cause) in
        [("int x;", "no kernel"), ("template <int N> __global__ void k() {}", "never instantiated")]
    {
        machine.file("k.cu", source);
        assert!(mentions(&machine.fails("kernel k.cu", "bad-param", 2), cause));
    }
}

#[test]
fn what_a_kernel_calls_counts_however_relocatable_code_is_asked_for() {
    let machine = Machine::new("");
    machine.file("k.cu", r#"
        __noinline__ __device__ int far(int *p) {
            __shared__ int s[8000];
            s[*p] = 1;
            asm volatile("bar.sync 9;" ::: "memory");
            return s[2];
        }
        __noinline__ __device__ int deep(int *p, int n) { return n < 2 ? *p : deep(p, n - 1) * deep(p + 1, n - 2); }
        __global__ void calls(int *p) { *p = far(p); }
        __global__ void recurses(int *p) { *p = deep(p, *p); }"#);
    for (variable, flags) in [("", ""), ("", "-dc"), ("-rdc=true", "")] {
        let script = format!("cuprobe kernel k.cu --arch 90 --block 32 --json -- {flags}");
        let answer = machine.var("NVCC_APPEND_FLAGS", variable).shell(&script).json();
        let calls = named(&answer, "calls(int*)");
        assert_eq!(
            fields(calls, "static_smem_bytes barriers blocks_per_sm"),
            json!([32000, 10, 6]),
            "{variable}{flags}"
        );
        assert!(calls["stack_bytes"].is_number());
        assert_eq!(
            fields(named(&answer, "recurses(int*)"), "stack_bytes barriers"),
            json!([null, 0])
        );
    }
}

#[test]
fn a_launch_that_the_kernel_forbids_has_no_blocks() {
    let machine = Machine::new("").with_toolkit(&kit::root("13.0"));
    machine.file("k.cu", "#if ANY\n__global__ void __block_size__((128, 1, 1)) exact() {}\n__global__ void __launch_bounds__(128, 1, 2) pairs() {}\n#endif");
    for (args, blocks) in [
        ("exact", 16),
        ("exact --block 64", 0),
        ("pairs --cluster 2", 16),
        ("pairs --cluster 4", 0),
    ] {
        let run =
            machine.run(&format!("kernel k.cu --arch 90 --sweep ANY=0,1 --json --filter {args}"));
        assert_eq!(run.json()["results"][0]["blocks_per_sm"], blocks, "{args}");
        assert!(mentions(&run.json()["failures"], "no kernel"));
    }
}

#[test]
fn a_callee_s_barriers_count_however_the_ptx_writes_a_call() {
    let machine = Machine::without_gpu().with_toolkit(&kit::root("13.5"));
    machine.file("k.cu", r#"
        __device__ __noinline__ int f(int n) { asm volatile("bar.sync 7, 64;"); return n * 3; }
        __device__ __noinline__ int deep(int *p, int n) { return n < 2 ? *p : deep(p, n - 1) * deep(p + 1, n - 2); }
        __global__ void k(int *p) { *p = f(*p); }
        __global__ void recurses(int *p) { *p = deep(p, *p); }"#);
    let answer = machine.run("kernel k.cu --gpu rtx-5090 --block 64 --json -- -rdc=true").json();
    assert_eq!(fields(named(&answer, "k(int*)"), "barriers blocks_per_sm"), json!([8, 3]));
    assert_eq!(named(&answer, "recurses(int*)")["stack_bytes"], json!(null));
}

#[test]
fn a_private_kernel_s_symbol_is_the_same_in_each_run() {
    let machine = Machine::without_gpu();
    machine.file(
        "k.cu",
        "namespace { __global__ void k() {} }\nstatic __global__ void s() {}\n\
        static void go() { k<<<1, 1>>>(); s<<<1, 1>>>(); }",
    );
    for flags in ["", "-rdc=true"] {
        let answer = machine
            .shell(&format!("cuprobe kernel k.cu --arch 80 --json --no-cache -- {flags}"))
            .json();
        assert_eq!(named(&answer, "(anonymous namespace)::k()")["symbol"], "_ZN12_GLOBAL__N_11kEv");
        assert_eq!(named(&answer, "s()")["symbol"], "_Z1sv");
    }
}

#[test]
fn dynamic_shared_memory_that_was_not_given_makes_an_upper_bound() {
    let machine = Machine::without_gpu();
    machine.file("k.cu", "extern __shared__ float s[];\n\
        __noinline__ __device__ float at(int i) { return s[i]; }\n\
        __global__ void uses(float *p) { *p = at(*p); }\n__global__ void other(float *p) { *p = 1; }");
    let names = "block_source dynamic_smem_bytes blocks_per_sm upper_bound";
    for (args, uses, other) in [
        ("", json!(["recommended", null, 8, true]), json!(["recommended", 0, 8, false])),
        ("--block 128", json!(["option", null, 16, true]), json!(["option", 0, 16, false])),
        (
            "--block 128 --dynamic-smem 0",
            json!(["option", 0, 16, false]),
            json!(["option", 0, 16, false]),
        ),
        (
            "--block 128 --dynamic-smem 40KiB",
            json!(["option", 40960, 5, false]),
            json!(["option", 40960, 5, false]),
        ),
    ] {
        let answer = machine.json(&format!("kernel k.cu --gpu h100-sxm {args}"));
        assert_eq!(fields(named(&answer, "uses(float*)"), names), uses, "{args}");
        assert_eq!(fields(named(&answer, "other(float*)"), names), other, "{args}");
        assert_eq!(warns(&answer, "approximate-value"), uses[3] == true);
    }
}

#[test]
fn tensor_memory_makes_an_upper_bound_from_source_and_cubin_alike() {
    let machine = Machine::without_gpu().with_toolkit(&kit::root("13.0"));
    machine.file("k.cu", r#"__global__ void k() {
        __shared__ unsigned address;
        unsigned slot = (unsigned)__cvta_generic_to_shared(&address);
        asm volatile("tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [%0], 512;" ::"r"(slot));
    }"#);
    sh(&machine, "nvcc -cubin -arch=sm_100a k.cu");
    let answer = machine.json("kernel k.cu k.cubin --gpu b200 --block 128");
    let row = json!(["sm_100a", true, 4, 16, true]);
    let names = "arch uses_tensor_memory static_smem_bytes blocks_per_sm upper_bound";
    assert_eq!(table(&answer["results"], names), json!([row, row]));
}

#[test]
fn each_kernel_gets_what_ptxas_said_of_it() {
    let machine = Machine::without_gpu();
    machine.file("k.cu", r#"
        __global__ void __launch_bounds__(1024, 4) bounds(float *p) { p[threadIdx.x] = 1; }
        __global__ void regs(float *p) { asm volatile("setmaxnreg.dec.sync.aligned.u32 40;"); *p = 1; }
        __global__ void sound() {}"#);
    let answer = machine.json("kernel k.cu --gpu h100-sxm --specific");
    for (name, part) in [("bounds(float*)", "minnctapersm"), ("regs(float*)", "setmaxnreg")] {
        let own = &named(&answer, name)["diagnostics"];
        assert!(own.as_array().unwrap().len() == 1 && mentions(own, part), "{answer:#}");
        assert!(mentions(&answer["warnings"], part));
    }
    assert_eq!(named(&answer, "sound()")["diagnostics"], json!([]));
}

#[test]
fn several_files_give_one_answer_and_fail_alone() {
    let machine = Machine::without_gpu();
    machine.file("a.cu", "__global__ void a() {}");
    machine.file("broken.cu", "__global__ void b() { nothing; }");
    machine.file("host.cu", "int x;");
    machine.file("c.cu", "__global__ void c() {}");
    let answer = failing(&machine, "kernel c.cu broken.cu host.cu a.cu --arch 80");
    assert_eq!(table(&answer["results"], "file short_name"), json!([["c.cu", "c"], ["a.cu", "a"]]));
    assert_eq!(table(&answer["failures"], "file"), json!([["broken.cu"]]));
    assert!(warns(&answer, "no-gpu-code"));
    machine.fails("kernel a.cu absent.cu --arch 80", "bad-param", 2);
    machine.fails("kernel host.cu host.cu --arch 80", "bad-param", 2);
}

#[test]
fn a_fix_fits_its_fault() {
    let machine = Machine::without_gpu();
    machine.file(
        "k.cu",
        "__global__ void k(int *p) { __shared__ char s[KIB * 1024]; s[*p] = 1; *p = s[9]; }",
    );
    let overflow = machine.fails("kernel k.cu --arch 80 --set KIB=999", "compile-failed", 1);
    assert!(
        mentions(&overflow, "extern __shared__") && !mentions(&overflow, "is a macro"),
        "{overflow}"
    );
    machine.file("library.so", b"\x7fELF\x02\x01\x01\0\0");
    machine.fails("kernel library.so --arch 80", "bad-binary", 2);
    assert!(mentions(&machine.fails("run library.so --arch 80", "bad-param", 2), "built file"));
}

#[test]
fn a_callee_s_spills_go_to_its_caller_wherever_ptxas_reports_them() {
    let machine = Machine::without_gpu();
    machine.file("k.cu", "__noinline__ __device__ void crowded(volatile float *p) {\n\
        float a[64];\n#pragma unroll\nfor (int i = 0; i < 64; i++) a[i] = p[i];\n\
        #pragma unroll\nfor (int i = 0; i < 64; i++) p[i] = a[63 - i];\n}\n\
        __global__ void before() {}\n__global__ void calls(float *p) { crowded(p); }\n__global__ void after() {}");
    for flags in ["", "-rdc=true"] {
        let answer = machine
            .run(&format!("kernel k.cu --arch 80 --json -- -maxrregcount=32 {flags}"))
            .json();
        let spills = ["before()", "calls(float*)", "after()"]
            .map(|name| named(&answer, name)["spill_bytes"] != 0);
        assert_eq!(spills, [false, true, false], "{flags}");
    }
}

#[test]
fn alloca_leaves_the_stack_open() {
    let machine = Machine::without_gpu();
    machine.file("k.cu", "__global__ void k(int *p) { volatile int *a = (int *)alloca(*p); a[p[1]] = 1; *p = a[p[2]]; }");
    assert_eq!(machine.json("kernel k.cu --arch 80")["results"][0]["stack_bytes"], json!(null));
}

#[test]
fn a_source_sees_the_whole_list_of_targets() {
    let machine = Machine::without_gpu();
    machine.file(
        "k.cu",
        "constexpr int archs[] = {__CUDA_ARCH_LIST__};\n\
        __global__ void k(int *p) { __shared__ char s[sizeof archs * 25]; s[*p] = 1; *p = s[9]; }",
    );
    let answer = machine.json("kernel k.cu --arch 75,80");
    assert_eq!(table(&answer["results"], "static_smem_bytes"), json!([[200], [200]]));
}
