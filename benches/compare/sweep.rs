//! The clock against Nsight Compute, and choosing among many points.

use crate::race::{self, Track, race};
use serde_json::Value;

/// The median of the last 21 launches, in microseconds.
fn by_nsight(track: &Track, cache_control: &str) -> f64 {
    let report = track.run(&format!(
        "ncu --csv --print-units base --clock-control none --cache-control {cache_control} \
        --metrics gpu__time_duration.sum --kernel-name add --launch-skip 3 ./clock plain"
    ));
    let nanoseconds = |line: &str| line.rsplit('"').nth(1)?.replace(',', "").parse::<f64>().ok();
    let mut times: Vec<_> = report.lines().filter_map(nanoseconds).collect();
    assert_eq!(times.len(), 21, "{report}");
    times.sort_by(f64::total_cmp);
    times[10] / 1e3
}

/// It needs a GPU, and Nsight Compute.
pub fn against_nsight() {
    let track = Track::new();
    track.write("clock.cu", include_str!("peers/clock.cu"));
    track.write("cuprobe.cuh", cuprobe::Probe::HEADER);
    println!(
        "\n| Each buffer, KiB | `time_ms`, us | Nsight, warm | `cold_time_ms`, us | Nsight, cold |\n|--:|--:|--:|--:|--:|"
    );
    for kib in [16, 128, 1 << 10, 4 << 10, 8 << 10, 16 << 10, 32 << 10, 64 << 10, 256 << 10] {
        let answer = track.run(&format!("cuprobe run clock.cu --set BYTES={} --json", kib * 1024));
        let answer: Value = serde_json::from_str(&answer).expect("JSON");
        let [warm, cold] = ["warm_us", "cold_us"]
            .map(|name| answer["runs"][0]["values"][name].as_f64().expect("a time"));
        track.run(&format!("nvcc -arch=native -I. -DBYTES={} clock.cu -o clock", kib * 1024));
        let [their_warm, their_cold] = ["none", "all"].map(|control| by_nsight(&track, control));
        println!("| {kib} | {warm:.1} | {their_warm:.1} | {cold:.1} | {their_cold:.1} |");
    }
    println!();
}

/// With a budget of 0, a sweep chooses its points and runs none.
pub fn choosing_points() {
    let track = Track::new();
    track.write("empty.cu", "int main() {}");
    track.write("footprint.c", include_str!("peers/footprint.c"));
    track.run("cc -O2 footprint.c -o footprint");
    let start = "cuprobe run empty.cu --arch 90 --budget 0 --json --where 'A + B + C + D == 0'";
    let sweeps = |first: u32| {
        let list =
            |count: u32| (0..count).map(|value| value.to_string()).collect::<Vec<_>>().join(",");
        let others = ["B", "C", "D", "E", "F"].map(|name| format!("--sweep {name}={}", list(10)));
        format!("{start} --sweep A={} {}", list(first), others.join(" "))
    };
    let row = |n: u32| {
        format!(
            "{},{},{},{},{},{}\n",
            n / 100_000,
            n / 10_000 % 10,
            n / 1000 % 10,
            n / 100 % 10,
            n / 10 % 10,
            n % 10
        )
    };
    let file = |count: u32| {
        track.write(
            &format!("{count}.csv"),
            &("A,B,C,D,E,F\n".to_owned() + &(0..count).map(row).collect::<String>()),
        );
        format!("{start} --points {count}.csv")
    };
    for (what, million, ten_million) in
        [("sweeps", sweeps(10), sweeps(100)), ("a file", file(1_000_000), file(10_000_000))]
    {
        let choose = |line: &str| assert!(track.run(line).contains("\"left\": 100,"));
        race(
            3,
            (&format!("choosing 100 of 10 million points, from {what}"), &|| choose(&ten_million)),
            ("100 of a million", &|| choose(&million)),
        );
        let measured = track.run(
            &million.replace("cuprobe", &format!("./footprint '{}'", race::cuprobe().display())),
        );
        println!("\nA million points from {what}: {}\n", measured.lines().last().expect("a line"));
    }
}
