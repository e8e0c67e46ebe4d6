//! The table, the CSV and `--filter`.

use super::*;

const LONG_NAMES: &str = r#"
namespace some::library {
template <int N> struct a_layout_with_a_long_name {};
template <typename A, typename B> __global__ void multiply(A, B, float *) {}
using Usual = a_layout_with_a_long_name<0>;
template __global__ void multiply(Usual, a_layout_with_a_long_name<1>, float *);
template __global__ void multiply(Usual, a_layout_with_a_long_name<2>, float *);
}
__global__ void floats(int *p) { extern __shared__ int s[]; *p = s[*p]; }
__global__ void twin(float *) {}
__global__ void twin(double *) {}"#;

fn machine() -> Machine {
    let machine = Machine::without_gpu();
    machine.file("k.cu", LONG_NAMES);
    machine
}

#[test]
fn the_table_is_narrow_and_marks_what_is_not_known() {
    let machine = machine();
    let shown = machine.run("kernel k.cu --gpu a100,h100-sxm").stdout;
    assert!(shown.lines().all(|line| line.len() <= 110), "{shown}");
    for part in [
        "k.cu on a100 (sm_80)",
        "k.cu on h100-sxm (sm_90a)",
        "256*",
        "<=1056",
        "0+?",
        "recommended",
        "upper bound",
    ] {
        assert!(shown.contains(part), "{part} in {shown}");
    }
    let answer = machine.json("kernel k.cu --gpu a100");
    let names =
        answer["results"].as_array().unwrap().iter().map(|row| row["short_name"].as_str().unwrap());
    let names: std::collections::BTreeSet<_> = names.collect();
    assert!(names.len() == 5 && names.iter().all(|name| shown.contains(name)), "{names:?}");
    for name in names.iter().filter(|name| name.contains('#')) {
        let found = machine.json(&format!("kernel k.cu --gpu a100 --filter '{name}'"));
        assert_eq!(found["results"].as_array().unwrap().len(), 1);
    }
}

#[test]
fn the_filter_matches_names_and_not_the_types_of_parameters() {
    let machine = machine();
    for (filter, count) in [
        ("float", 1),
        ("twin", 2),
        ("twin(d", 1),
        ("library::mul", 2),
        ("name<2>", 1),
        ("_Z4twinPf", 1),
    ] {
        let answer = machine.json(&format!("kernel k.cu --arch 80 --filter '{filter}'"));
        assert_eq!(answer["results"].as_array().unwrap().len(), count, "{filter}");
    }
}

#[test]
fn the_csv_has_a_row_for_each_kernel_and_failure_and_no_formula() {
    let machine = Machine::without_gpu();
    machine.file("=k.cu", "#if block\n#error\n#endif\n__global__ void k(int, int) {}");
    let run = machine.run("kernel =k.cu --arch 80 --csv --sweep block=0,1 --set S=-a");
    let rows: Vec<std::collections::HashMap<String, String>> =
        csv::Reader::from_reader(run.stdout.as_bytes()).deserialize().map(Result::unwrap).collect();
    let cells = |row: usize| {
        ["params.block", "S", "file", "kernel", "block", "error"].map(|name| &*rows[row][name])
    };
    assert_eq!((run.status, rows.len()), (1, 2), "{run:#?}");
    assert_eq!(cells(0), ["0", "'-a", "'=k.cu", "k(int, int)", "256", ""]);
    assert_eq!(cells(1), ["1", "'-a", "'=k.cu", "", "", "compile-failed"]);
}
