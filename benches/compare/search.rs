//! The search on recorded spaces, which are the files `KERNEL-GPU.csv` in the folder that
//! `CUPROBE_SPACES` names. A figure is the best time of a space as a percentage of the best found.

use crate::race::Track;
use serde_json::Value;
use std::{collections::BTreeMap, fs, path::PathBuf};

const SEEDS: u64 = 20;

struct Recording {
    name: String,
    path: PathBuf,
    best_ms: f64,
}

fn ms_of(line: &str) -> Option<f64> {
    line.rsplit(',').next()?.parse().ok()
}

#[expect(clippy::disallowed_methods, reason = "a benchmark takes its folder from a variable")]
fn recordings() -> Vec<Recording> {
    let folder = std::env::var_os("CUPROBE_SPACES").expect("CUPROBE_SPACES names a folder");
    let paths = fs::read_dir(folder).expect("a folder").map(|entry| entry.expect("a file").path());
    let mut paths: Vec<_> =
        paths.filter(|it| it.extension().is_some_and(|it| it == "csv")).collect();
    paths.sort();
    let read = |path: PathBuf| Recording {
        name: path.file_stem().expect("a name").to_string_lossy().into_owned(),
        best_ms: fs::read_to_string(&path)
            .expect("text")
            .lines()
            .filter_map(ms_of)
            .fold(f64::MAX, f64::min),
        path: fs::canonicalize(path).expect("a file"),
    };
    paths.into_iter().map(read).collect()
}

fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let values: Vec<_> = values.collect();
    values.iter().sum::<f64>() / values.len() as f64
}

fn replay(track: &Track, path: &std::path::Path, options: &str) -> f64 {
    let mut command = track.command(&format!("cuprobe tune --json {options} --replay"));
    let answer: Value =
        serde_json::from_slice(&command.arg(path).output().expect("it runs").stdout).expect("JSON");
    answer["results"][0]["best"]["ms"].as_f64().expect("a winner")
}

/// With `tuned`, each search starts from a fresh copy of that file.
fn percentage(track: &Track, space: &Recording, evaluations: u32, tuned: Option<&str>) -> f64 {
    mean((0..SEEDS).map(|seed| {
        let save = tuned.map_or("", |text| {
            track.write("start.json", text);
            "--save start.json"
        });
        let options = format!("--evaluations {evaluations} --seed {seed} {save}");
        100.0 * space.best_ms / replay(track, &space.path, &options)
    }))
}

/// The tuned file of a GPU on which all points were tried or, if `is_reversed`, of one that is
/// fastest where that is slowest.
fn tuned_on(track: &Track, space: &Recording, is_reversed: bool) -> String {
    let change = |line: &str| match ms_of(line).zip(line.rsplit_once(',')) {
        Some((ms, (point, _))) if is_reversed => format!("{point},{}\n", 1.0 / ms),
        _ => format!("{line}\n"),
    };
    let text = fs::read_to_string(&space.path).expect("text");
    track.write("other.csv", &text.lines().map(change).collect::<String>());
    track.write("other.json", "");
    replay(track, &track.path("other.csv"), "--evaluations 1000000 --save other.json");
    fs::read_to_string(track.path("other.json")).expect("a tuned file")
}

/// The search from nothing, and from another GPU's results.
pub fn with_starts() {
    let (track, spaces) = (Track::new(), recordings());
    let kernel = |space: &Recording| space.name.split('-').next().unwrap_or_default().to_owned();
    let mut by_kernel = BTreeMap::<_, Vec<_>>::new();
    for from in &spaces {
        let [good, misleading] =
            [false, true].map(|is_reversed| tuned_on(&track, from, is_reversed));
        for to in spaces.iter().filter(|to| kernel(to) == kernel(from) && to.name != from.name) {
            let cases = [(25, None), (25, Some(&*good)), (100, None), (100, Some(&*misleading))];
            let figures = cases.map(|(count, tuned)| percentage(&track, to, count, tuned));
            by_kernel.entry(kernel(to)).or_default().push(figures);
        }
    }
    println!(
        "\n| Kernel | At 25 | From another GPU | At 100 | From the slowest points |\n|---|--:|--:|--:|--:|"
    );
    for (kernel, pairs) in by_kernel {
        let means = [0, 1, 2, 3].map(|at| format!("{:.1}", mean(pairs.iter().map(|it| it[at]))));
        println!("| {kernel} | {} |", means.join(" | "));
    }
}

/// It needs a `python3` with Kernel Tuner.
pub fn against_kernel_tuner() {
    let track = Track::new();
    track.write("replay.py", include_str!("peers/replay.py"));
    println!("\nAt 50 and 100 evaluations:\n");
    for space in recordings() {
        let ours = [50, 100].map(|count| percentage(&track, &space, count, None));
        let said = track.run(&format!("python3 replay.py '{}' {SEEDS}", space.path.display()));
        let theirs: BTreeMap<String, [f64; 2]> = serde_json::from_str(&said).expect("JSON");
        println!("- {}: cuprobe {ours:.1?}, {theirs:.1?}", space.name);
    }
}
