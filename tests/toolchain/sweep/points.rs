//! Which points a sweep runs.

use super::*;
use serde_json::{Value, json};
use std::collections::BTreeSet;

const ECHO: &str = "run echo.cu --arch 80";

fn echo() -> Machine {
    let machine = Machine::without_gpu();
    machine.file("echo.cu", "int main() { printf(\"sum=%g\\n\", (double)A + B); }");
    machine
}

#[test]
fn where_chooses_among_more_points_than_may_be_run() {
    let machine = echo();
    let values = Vec::from_iter((0..1000).map(|value| value.to_string())).join(",");
    let sweep = format!("{ECHO} --sweep A={values} --sweep B={values}");
    machine.fails(&sweep, "limit-exceeded", 2);
    let answer = machine.json(&format!("{sweep} --where 'A * B == 997'"));
    assert_eq!(each(&answer, "/params"), json!([{"A": 1, "B": 997}, {"A": 997, "B": 1}]));
    assert_eq!(each(&answer, "/values/sum"), json!([998, 998]));
}

#[test]
fn where_knows_the_gpu_and_refuses_other_names() {
    let machine = echo();
    let sweep = "run echo.cu --gpu h100-sxm --set B=0 --sweep A=132,133";
    let answer = machine.json(&format!("{sweep} --where 'A <= sm_count'"));
    assert_eq!(each(&answer, "/params/A"), json!([132]));
    for condition in ["C > 1", "registers < 64", "A >", "A / B"] {
        machine.fails(&format!("{sweep} --where '{condition}'"), "bad-param", 2);
    }
    machine.run(&format!("{sweep} --where 0")).warns("bad-param");
}

#[test]
#[ignore = "is slow; .ci/release runs it"]
fn a_points_file_reads_the_same_however_it_was_saved() {
    let machine = echo();
    let utf16 = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    let mut files = vec![utf16("\u{feff}A\tB\r\n1\t0.5\r\n2\tTRUE\r\n")];
    files.extend(
        [
            "A,B\n1,0.5\n2,true\n",
            "\u{feff}A,B\r\n1,0.5\r\n2,TRUE",
            "A,B\r1,0.5\r2,True\r",
            "sep=;\r\nA;B;\r\n1;0.5;\r\n;;\r\n2;true;\r\n",
            "\n\n\"A\", B\n\n\"1\", 0.5\n2 ,true\n,\n",
            "B|A\n0.5|1\ntrue|2\n",
            "\u{feff}{\"A\": 1, \"B\": 0.5}\r\n\r\n{\"B\": true, \"A\": 2}",
        ]
        .map(Vec::from),
    );
    for file in files {
        machine.file("points", &file);
        let answer = machine.json(&format!("{ECHO} --points points"));
        let expected = json!([{"A": 1, "B": 0.5}, {"A": 2, "B": true}]);
        assert_eq!(each(&answer, "/params"), expected, "{}", file.escape_ascii());
    }
    machine.file("points", "A\n1\n2\n");
    let answer = machine.json(&format!("{ECHO} --points points --sweep B=0.5,true"));
    assert_eq!(each(&answer, "/values/sum"), json!([1.5, 2, 2.5, 3]));
}

#[test]
fn a_bad_points_file_is_an_error_that_names_the_cause() {
    let machine = echo();
    for (file, cause) in [
        (&b"A;B\n1;2\n1;0,5\n"[..], "line 3: B is \\\"0,5\\\", a number with a comma"),
        (b"A,B\n1,\n", "line 2: B has no value"),
        (b"A,B\n1,2,3\n", "column 3"),
        (b"A,B\n", "holds no point"),
        (b"", "holds no point"),
        (b"1,2\n3,4\n", "the header of"),
        (b"A,A\n1,2\n", "twice"),
        (b"A,B\n1,caf\xe9\n", "UTF-8"),
        (b"PK\x03\x04\0\0", "workbook"),
        (b"[{\"A\": 1}]", "JSON list"),
        (b"{\"A\": 1, \"B\": 2}\n{\"A\": 1}\n", "line 2"),
        (b"{\"A\": 1, \"B\": [2]}\n", "B is no number"),
    ] {
        machine.file("points", file);
        let error = machine.fails(&format!("{ECHO} --points points"), "bad-param", 2);
        assert!(mentions(&error["message"], cause), "{cause}: {error}");
    }
}

#[test]
fn shards_hold_each_point_once_however_they_are_counted() {
    let machine = echo();
    let sweep = format!("{ECHO} --set B=0 --sweep A=1,2,3,4,5 --where 'A != 2'");
    let shard =
        |index: usize| each(&machine.json(&format!("{sweep} --shard {index}/3")), "/params/A");
    let shards: Vec<Value> = (0..=3).map(shard).collect();
    assert_eq!(shards, [json!([4]), json!([1, 5]), json!([3]), json!([4])]);
    let codes: BTreeSet<_> = ["4/3", "1/0", "2", "a/b"]
        .map(|shard| machine.run(&format!("{sweep} --shard {shard}")).status)
        .into();
    assert_eq!(codes, [2].into());
}

#[test]
fn a_spent_budget_starts_no_point_and_says_how_many_are_left() {
    let machine = echo();
    let run = machine.run(&format!("{ECHO} --set B=0 --sweep A=1,2,3 --budget 0 --json"));
    let answer = run.json();
    assert_eq!((run.status, &answer["runs"], &answer["left"]), (0, &json!([]), &json!(3)));
    assert_eq!(answer["warnings"][0]["code"], "points-left");
    machine.fails(&format!("{ECHO} --budget -1"), "bad-param", 2);
}
