//! `tune --replay`, and through it the search's options, its report and its starts.

use crate::support::{sweep::read, *};
use serde_json::{Value, json};

/// 1,600 points, of which the best is at `A=best B=7`, and those with `B=40` failed.
fn recording(best: i64) -> String {
    let row = |point: i64| {
        let (a, b) = (point / 40 + 1, point % 40 + 1);
        let ms = (1 + (a - best).abs() + (b - 7).abs()).to_string();
        format!("{a},{b},{}\n", if b == 40 { "failed" } else { &ms })
    };
    "A,B,ms\n".to_owned() + &String::from_iter((0..1600).map(row))
}

fn replay(machine: &Machine, options: &str) -> Value {
    machine.run(&format!("tune --json --replay {options}")).json()["results"].clone()
}

#[test]
fn a_search_tries_as_many_points_as_it_may_and_the_same_for_a_seed() {
    let machine = Machine::without_gpu();
    machine.file("a.csv", recording(20));
    let [first, again, other] =
        [1, 1, 2].map(|seed| replay(&machine, &format!("a.csv --evaluations 20 --seed {seed}")));
    assert!(first == again && first != other);
    let (result, times) = (&first[0], each(&first[0], "/ms"));
    assert_eq!(
        (&result["points"], &result["left"], &result["gpu"]),
        (&json!(1600), &json!(1580), &json!("a"))
    );
    let least = times.as_array().unwrap().iter().filter_map(Value::as_f64).reduce(f64::min);
    assert_eq!(result["best"]["ms"].as_f64(), least);
    assert_eq!(replay(&machine, "a.csv --budget 0.000001")[0]["left"], 1592);
}

#[test]
fn its_own_csv_replays_with_each_size_gpu_and_error_however_it_was_saved() {
    let machine = Machine::without_gpu();
    let csv = "T,X,ms,error,registers,gpu,n\nfloat,1,2.5,,8,H100,10\nint,1,0.1,wrong-result,8,H100,10\n\
        int,2,,,8,H100,10\nfloat,1,7,,8,H100,20\nfloat,1,9,,8,A100,20\n";
    machine.file("a.csv", csv);
    let results = replay(&machine, "a.csv");
    assert_eq!(each(&results[0], "/error/code"), json!([null, "wrong-result", "variant-failed"]));
    let winners = results
        .as_array()
        .unwrap()
        .iter()
        .map(|it| json!([it["gpu"], it["size"]["n"], it["best"]["ms"]]));
    assert_eq!(
        Value::from_iter(winners),
        json!([["H100", 10, 2.5], ["H100", 20, 7.0], ["A100", 20, 9.0]])
    );
    assert_eq!(results[0]["best"]["params"], json!({ "T": "float", "X": 1 }));
    machine.file("b.csv", machine.run("tune --replay a.csv --csv").stdout);
    machine.file("c.csv", format!("\u{feff}{}", csv.replace(',', ";").replace('\n', "\r\n;;\r\n")));
    assert_eq!([replay(&machine, "b.csv"), replay(&machine, "c.csv")], [results.clone(), results]);
}

#[test]
fn a_search_starts_from_another_gpu_s_winner_and_saves_change_few_lines() {
    let machine = Machine::without_gpu();
    machine.file("a.csv", recording(20));
    machine.file("b.csv", recording(21));
    replay(&machine, "a.csv --evaluations 1600 --save t.json --gpu a100");
    let first = replay(&machine, "b.csv --evaluations 8 --save t.json")[0]["runs"][0].clone();
    assert_eq!(first["params"], json!({ "A": 20, "B": 7 }));
    let before = read(&machine, "t.json");
    replay(&machine, "b.csv --evaluations 1600 --save t.json");
    let after = read(&machine, "t.json");
    assert!(after.lines().filter(|line| !before.contains(line)).count() <= 9, "{after}");
    let constants = machine.run("emit --tuned t.json --arch 80 --format c").stdout;
    assert!(constants.contains("CUPROBE_TUNED_A 20\n") && after.contains(r#"{"A":21,"B":7}"#));
    machine.fails("emit --tuned t.json --size n=1 --arch 80", "not-tuned", 2);
}

#[test]
fn saves_at_the_same_time_lose_nothing() {
    let machine = Machine::without_gpu();
    let jobs = "for n in 1 2 3 4 5 6 7 8; do printf 'A,ms\\n%s,1\\n' $n > $n.csv; \
        cuprobe tune --replay $n.csv --save t.json & done; wait";
    machine.shell(jobs);
    let file: Value = serde_json::from_str(&read(&machine, "t.json")).unwrap();
    let saved =
        file["entries"].as_array().unwrap().iter().map(|entry| entry["params"]["A"].clone());
    assert_eq!(Value::from_iter(saved), json!([1, 2, 3, 4, 5, 6, 7, 8]));
}

#[test]
fn a_report_replaces_only_a_page() {
    let machine = Machine::without_gpu();
    machine.file("a.csv", recording(20));
    for _ in 0..2 {
        replay(&machine, "a.csv --evaluations 1600 --html r.html");
        assert!(read(&machine, "r.html").contains("A=20 B=7"));
    }
    machine.file("k.cu", "__global__ void k() {}");
    for other in ["k.cu", "a.csv"] {
        machine.fails(&format!("tune --replay a.csv --html {other}"), "bad-param", 2);
    }
    assert_eq!(read(&machine, "a.csv"), recording(20));
}

#[test]
fn a_bad_recording_or_option_gets_its_cause() {
    let machine = Machine::without_gpu();
    for (csv, options, cause) in [
        ("A,time\n1,2\n", "", "no column named ms"),
        ("A;ms\n1;2\n2;2,5\n", "", "line 3"),
        ("A,ms\n,2\n", "", "A has no value"),
        ("A,A,ms\n1,1,2\n", "", "two columns"),
        ("A,ms\n", "", "no point"),
        ("A,ms,error,gpu,n\n1,2,,x,big\n", "", "must be a size"),
        ("A,ms\n1,2\n", "--evaluations 0", "is 0"),
        ("A,ms\n1,2\n", "--log l", "--log"),
    ] {
        machine.file("a.csv", csv);
        let error = machine.fails(&format!("tune --replay a.csv {options}"), "bad-param", 2);
        assert!(mentions(&error["message"], cause), "{error}");
    }
}
