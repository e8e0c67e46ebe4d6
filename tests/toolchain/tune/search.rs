//! The search, with a compiler and a log.

use super::*;

/// Parameters that only the grid names cost no compile.
fn large_spec() -> String {
    let axes = "ABCDEFG".chars().map(|name| format!("{name} = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]\n"));
    let changes = [
        ("BLOCK = [128]", "BLOCK = [32, 64, 128, 256, 512]"),
        ("ceil_div(n, BLOCK)", "1 + A + B + C + D + E + F + G"),
        EXPECT,
        with_key("where = [\"A < B\"]"),
    ];
    spec("none", "2, 1", &changes) + &String::from_iter(axes)
}

#[test]
fn a_hundred_million_points_are_searched_and_a_log_counts_toward_the_limit() {
    let machine = tuner(H100, &large_spec());
    let (first, _) = tune(&machine, "--evaluations 16 --log log");
    assert_eq!((&first["points"], &first["left"]), (&json!(45_000_000), &json!(44_999_984)));
    let (result, status) = tune(&machine, "--evaluations 32 --log log");
    assert_eq!(
        (read(&machine, "log").lines().count(), &result["left"], status),
        (32, &json!(44_999_968), 0)
    );
    assert_eq!(
        (&result["best"]["ms"], &result["best"]["params"]["BLOCK"]),
        (&json!(1.0), &json!(128))
    );
    let runs = result["runs"].as_array().unwrap();
    assert!(runs.iter().all(|run| run["params"]["A"].as_i64() < run["params"]["B"].as_i64()));
}

#[test]
fn the_shortest_budget_still_gives_a_checked_winner() {
    let machine = tuner(H100, &large_spec().replace(EXPECT.1, EXPECT.0));
    let (result, status) = tune(&machine, "--budget 0.001");
    assert_eq!((&result["best"]["checked_by"], status), (&json!("agreement"), 0), "{result:#}");
    assert_eq!(result["runs"].as_array().unwrap().len(), 2);
}

#[test]
fn the_next_size_starts_from_the_last_one_s_winner() {
    let sizes = large_spec()
        .replace("{ n = 1000 }", "{ n = 1000 }, { n = 500 }")
        .replace(EXPECT.1, EXPECT.0);
    let results = tuner(H100, &sizes).json("tune k.toml --evaluations 8")["results"].clone();
    assert!(
        results[1]["runs"]
            .as_array()
            .unwrap()
            .iter()
            .any(|run| run["params"] == results[0]["best"]["params"])
    );
}

#[test]
fn run_searches_where_it_has_an_objective() {
    let machine = Machine::without_gpu();
    machine.file("p.cu", "#include <cstdio>\nint main() { printf(\"cost=%d\\n\", A + B + C); }");
    let values = Vec::from_iter((0..100).map(|value| value.to_string())).join(",");
    let sweep =
        format!("run p.cu --arch 80 --sweep A={values} --sweep B={values} --sweep C={values}");
    let answer = machine.json(&format!("{sweep} --max cost --evaluations 3"));
    assert_eq!((answer["runs"].as_array().unwrap().len(), &answer["left"]), (3, &json!(999_997)));
    machine.fails(&format!("{sweep} --evaluations 3"), "bad-param", 2);
    machine.fails(&format!("{sweep} --where 1"), "limit-exceeded", 2);
}

#[test]
fn a_login_node_saves_the_winner_of_a_job_array_s_logs() {
    let machine = tuner(H100, &spec("none", "3, 1, 2", &[EXPECT]));
    for shard in 1..=2 {
        tune(&machine, &format!("--shard {shard}/2 --log {shard}.log"));
    }
    let login = machine.without(sim::DRIVER);
    let saving = "cat ?.log > all; cuprobe tune k.toml --log all --gpu h100-sxm --save t.json";
    assert_eq!(login.shell(saving).status, 0);
    let source = login.run("emit --tuned t.json --format dispatch").quietly().stdout;
    assert!(source.contains("MS:1}") && source.contains("NVIDIA H100 80GB HBM3"), "{source}");
}
