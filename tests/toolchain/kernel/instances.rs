//! `--instantiate`.

use super::*;

const TEMPLATES: &str = r#"
template <int N> struct Checked { static_assert(N != 3, "three is refused"); static const int size = N * 1024; };
namespace ns {
template <int KIB, typename T> __global__ void tile(T *p) {
    __shared__ char s[Checked<KIB>::size];
    s[(int)*p] = 1;
    *p = s[9];
}
}
template <int N> static __global__ void __launch_bounds__(N) bounded() {}
template <int N> __device__ void helper() {}
__global__ void plain() {}"#;

fn machine() -> Machine {
    let machine = Machine::without_gpu();
    machine.file("k.cu", TEMPLATES);
    machine
}

#[test]
fn points_share_a_compile_and_their_names_do_not_clash_with_the_template_s() {
    let run = machine().run(
        "kernel k.cu --arch 80 -j 1 -v --json --sweep KIB=4,1 --sweep 'T=float,unsigned char' \
        --instantiate 'ns::tile<KIB, T>' --instantiate 'bounded<KIB * 32>'",
    );
    assert_eq!((run.status, compiles(&run)), (0, 1), "{run:#?}");
    let rows = table(&run.json()["results"], "short_name static_smem_bytes max_block");
    let [wide, narrow] = [json!(["bounded<128>", 0, 128]), json!(["bounded<32>", 0, 32])];
    let expected = json!([
        ["tile<4,float>", 4096, null],
        wide,
        ["tile<4,unsigned char>", 4096, null],
        wide,
        ["tile<1,float>", 1024, null],
        narrow,
        ["tile<1,unsigned char>", 1024, null],
        narrow,
    ]);
    assert_eq!(rows, expected);
}

#[test]
fn an_instance_that_does_not_compile_fails_alone() {
    let run = machine().run(
        "kernel k.cu --arch 80 -j 1 -v --json --sweep KIB=1,3,99,2,200 --sweep T=int,float \
        --instantiate 'ns::tile<KIB, T>'",
    );
    let answer = run.json();
    let sizes = table(&answer["results"], "static_smem_bytes");
    assert_eq!((run.status, sizes), (1, json!([[1024], [1024], [2048], [2048]])), "{run:#?}");
    let failures = answer["failures"].as_array().unwrap();
    assert_eq!(failures.len(), 6);
    for failure in failures {
        let cause =
            if failure["params"]["KIB"] == 3 { "three is refused" } else { "too much shared data" };
        assert!(
            mentions(&failure["error"]["message"], cause)
                && !mentions(failure, "cuprobe_instance_"),
            "{failure}"
        );
    }
    // Two rounds for the assertion, which is reported once in each, one for ptxas and one that works.
    assert!(compiles(&run) <= 4, "{}", compiles(&run));
}

#[test]
fn an_error_in_the_source_is_not_looked_for_in_each_instance() {
    let machine = machine();
    machine.file("k.cu", format!("{TEMPLATES}\nnothing;"));
    let run = machine.run(
        "kernel k.cu --arch 80 -j 1 -v --json --sweep N=32,64,96,128 --instantiate 'bounded<N>'",
    );
    assert_eq!(
        (run.json()["failures"].as_array().unwrap().len(), compiles(&run)),
        (4, 2),
        "{run:#?}"
    );
}

#[test]
fn a_parameter_that_the_source_uses_too_is_a_macro() {
    let machine = machine();
    for size in [
        "#define LARGE (SIZE > 1)\n#if LARGE\n#define BYTES 200\n#else\n#define BYTES 100\n#endif",
        "#define BYTES SIZE * 100",
    ] {
        machine.file("k.cu", format!("{size}\ntemplate <int N> __global__ void k(int *p) {{ __shared__ char s[BYTES]; s[*p] = 1; *p = s[N]; }}"));
        let answer =
            machine.json("kernel k.cu --arch 80 -j 1 --sweep SIZE=1,2 --instantiate 'k<SIZE>'");
        assert_eq!(
            table(&answer["results"], "short_name static_smem_bytes"),
            json!([["k<1>", 100], ["k<2>", 200]])
        );
    }
}

#[test]
fn what_is_no_kernel_or_no_argument_is_refused() {
    let machine = machine();
    for (args, code, part) in [
        ("--instantiate 'tile<1, int>'", "compile-failed", "namespace"),
        ("--instantiate 'helper<1>'", "bad-param", "is not a kernel"),
        ("--instantiate 'plain; int x'", "bad-param", "does not name a kernel"),
        ("--instantiate 'ns::tile<1, T>' --set 'T=int>; int x = y<1'", "bad-param", "cannot be"),
        ("--instantiate 'ns::tile<1, T>' --set 'T=\"int;\"'", "bad-param", "no template argument"),
    ] {
        let error = machine.fails(
            &format!("kernel k.cu --arch 80 {args}"),
            code,
            if code == "bad-param" { 2 } else { 1 },
        );
        assert!(mentions(&error, part), "{args}: {error}");
    }
}

#[test]
fn an_instance_needs_what_it_does_when_it_is_written_out() {
    let machine = machine();
    let mut source = TEMPLATES.to_owned();
    for (kib, kind) in [(1, "int"), (1, "float"), (2, "int"), (2, "float")] {
        source += &format!("\ntemplate __global__ void ns::tile<{kib}>({kind} *);");
    }
    machine.file("written.cu", source);
    for flags in ["-x cu", "-G", "-rdc=true", "-maxrregcount=16 -lineinfo"] {
        let figures = |args: &str| {
            let answer = machine
                .run(&format!("kernel {args} --arch 80 -j 1 --filter tile --json -- {flags}"))
                .json();
            let mut rows =
                answer["results"].as_array().unwrap_or_else(|| panic!("{answer}")).clone();
            rows.sort_by_key(|row| row["symbol"].to_string());
            table(&rows.into(), "symbol registers static_smem_bytes stack_bytes")
        };
        let instantiated =
            figures("k.cu --sweep KIB=1,2 --sweep T=int,float --instantiate 'ns::tile<KIB, T>'");
        assert_eq!(instantiated, figures("written.cu"), "{flags}");
        assert_eq!(instantiated.as_array().unwrap().len(), 4);
    }
}
