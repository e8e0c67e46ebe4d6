//! What `tune` prints.

use super::format::{self, joined, plain, shown};
use cuprobe::{CheckedBy, Finalist, TuneResult, TuneRun, Tuning};
use serde_json::{Map, Value, json};
use std::collections::BTreeSet;

const MOST_ROWS: usize = 10;
const MOST_TIES: usize = 4;
/// Of each kind of error, so many are shown in full.
const MOST_COMPLAINTS: usize = 2;
/// The figures of a kernel that a table shows. CSV has them after `ms` and `error`.
const FIGURES: [&str; 5] =
    ["registers", "spill_bytes", "static_smem_bytes", "blocks_per_sm", "occupancy"];

fn pairs(values: &Map<String, Value>) -> String {
    let text = joined(values.iter().map(|(name, value)| format!("{name}={}", plain(value))), " ");
    crate::base::text::printable(&text)
}

fn figure(run: &TuneRun, name: &str) -> Value {
    run.kernel.as_ref().and_then(|figures| figures.get(name)).cloned().unwrap_or_default()
}

fn heading(result: &TuneResult) -> String {
    let gpu = result.gpu.clone().or(result.arch.map(|arch| arch.to_string()));
    let parts = [Some(pairs(&result.size)).filter(|size| !size.is_empty()), gpu];
    let place = crate::base::text::printable(&joined(parts.into_iter().flatten(), " on "));
    let failed = result.runs.iter().filter(|run| run.error.is_some()).count();
    let ruled_out = result.points.unwrap_or(0).saturating_sub(result.left + result.runs.len());
    let counts = [(failed, "failed"), (ruled_out, "left out"), (result.left, "not tried")];
    let counts = counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!(", {count} {what}"));
    let start = if place.is_empty() { place } else { place + ": " };
    let most = || format!("at most {}", result.left + result.runs.len());
    let points = result.points.map_or_else(most, |count| count.to_string());
    format!("{start}{points} points{}", joined(counts, ""))
}

/// The fastest runs or, if none was timed, all that compiled.
fn table(result: &TuneResult) -> String {
    let mut runs: Vec<_> = result.runs.iter().filter(|run| run.error.is_none()).collect();
    let Some(first) = runs.first().copied() else { return String::new() };
    if first.ms.is_some() {
        runs.sort_by(|a, b| a.ms.partial_cmp(&b.ms).unwrap_or(std::cmp::Ordering::Equal));
        runs.truncate(MOST_ROWS);
    }
    let figures = if first.kernel.is_some() { &FIGURES[..] } else { &[] };
    let times = first.ms.map(|_| "ms");
    let header =
        first.params.keys().map(String::as_str).chain(times).chain(figures.iter().copied());
    let row = |run: &&TuneRun| {
        let cell = |name: &&str| match figure(run, name) {
            share if *name == "occupancy" => shown(share.as_f64().map(format::percent)),
            value => plain(&value),
        };
        let ms = run.ms.map(|ms| ms.to_string());
        run.params.values().map(plain).chain(ms).chain(figures.iter().map(cell)).collect()
    };
    format::table(
        [header.map(String::from).collect::<Vec<_>>()].into_iter().chain(runs.iter().map(row)),
    )
}

fn rates(best: &Finalist) -> Vec<String> {
    let rates = [
        (best.gflop_per_s, best.peak_gflop_per_s, "GFLOP/s"),
        (best.gb_per_s, best.peak_gb_per_s, "GB/s"),
    ];
    let describe = |(rate, peak, unit): (Option<f64>, Option<f64>, &str)| {
        let rate = rate?;
        let share =
            peak.map(|peak| format!(", {} of the peak of {peak:.0}", format::percent(rate / peak)));
        Some(format!("{rate} {unit}{}", share.unwrap_or_default()))
    };
    rates.into_iter().filter_map(describe).collect()
}

/// The winner, what is known of it, and its ties.
pub(super) fn verdict(result: &TuneResult) -> Option<String> {
    let best = result.best.as_ref()?;
    let mut lines = vec![format!("best: {} ms at {}", best.ms, pairs(&best.params))];
    let mut facts =
        Vec::from_iter(best.spread.map(|spread| format!("spread {:.1}%", 100.0 * spread)));
    for (name, sizes) in [("grid", best.grid), ("block", best.block), ("cluster", best.cluster)] {
        facts.extend(
            sizes.map(|sizes| format!("{name} {}", joined(sizes, "x").trim_end_matches("x1"))),
        );
    }
    facts.extend(best.checked_by.map(|checked_by| match checked_by {
        CheckedBy::Expect => "gives the expected output".to_owned(),
        CheckedBy::Reference => "gives the reference's output".to_owned(),
        _ => "gives the output that most variants give".to_owned(),
    }));
    lines.extend(
        Some(facts.join(", "))
            .into_iter()
            .chain(rates(best))
            .filter(|it| !it.is_empty())
            .map(|it| format!("  {it}")),
    );
    lines.extend(
        result
            .ties
            .iter()
            .take(MOST_TIES)
            .map(|tie| format!("tie:  {} ms at {}", tie.ms, pairs(&tie.params))),
    );
    if result.ties.len() > MOST_TIES {
        lines.push(format!("and {} more ties", result.ties.len() - MOST_TIES));
    }
    Some(lines.join("\n"))
}

pub(super) fn tables(tuning: &Tuning) -> String {
    let text = |result| {
        format!("{}\n{}{}", heading(result), table(result), verdict(result).unwrap_or_default())
    };
    joined(tuning.results.iter().map(text).map(|text| text.trim_end().to_owned()), "\n\n")
}

/// A row for each run. `--replay` tells the parameters from the size by this order of the columns.
pub(super) fn csv(tuning: &Tuning) -> String {
    let mut rows = Vec::new();
    for result in &tuning.results {
        for run in &result.runs {
            if rows.is_empty() {
                let params = run.params.keys().map(String::as_str);
                let names = params.chain(["ms", "error"]).chain(FIGURES).chain(["gpu"]);
                rows.push(
                    names.chain(result.size.keys().map(String::as_str)).map(Value::from).collect(),
                );
            }
            let mut row: Vec<_> = run.params.values().cloned().collect();
            row.extend([json!(run.ms), json!(run.error.as_ref().map(cuprobe::Error::code))]);
            row.extend(FIGURES.map(|name| figure(run, name)));
            row.push(json!(result.gpu));
            row.extend(result.size.values().cloned());
            rows.push(row);
        }
    }
    format::csv(rows)
}

/// The first errors of each kind, why a size has no winner, and what stopped the tuning.
pub(super) fn complaints(tuning: &Tuning) -> Vec<String> {
    let mut complaints = Vec::new();
    for result in &tuning.results {
        let failed = || result.runs.iter().filter_map(|run| Some((run, run.error.as_ref()?)));
        let at_size =
            if result.size.is_empty() { String::new() } else { pairs(&result.size) + " " };
        for code in failed().map(|(_, error)| error.code().as_str()).collect::<BTreeSet<_>>() {
            let mut own = failed().filter(|(_, error)| error.code().as_str() == code);
            let first = own.by_ref().take(MOST_COMPLAINTS);
            complaints.extend(
                first.map(|(run, error)| format!("at {at_size}{}:\n{error}", pairs(&run.params))),
            );
            if let more @ 1.. = own.count() {
                complaints
                    .push(format!("and {more} more with {code}; --json and --csv have them all"));
            }
        }
        complaints.extend(
            result
                .error
                .as_ref()
                .map(|error| format!("no winner for {}:\n{error}", heading(result))),
        );
    }
    complaints.extend(tuning.error.as_ref().map(ToString::to_string));
    complaints
}
