//! A tuning as one self-contained web page.

use crate::{
    Code, Error, TuneResult, TuneRun, Tuning,
    base::{
        error::Result,
        page::{
            self, bar, escape,
            plot::{Axis, Line, chart},
        },
        text::join,
    },
    host::{env::absolute, files},
    tune::backend::harness::timing::{quantile, rounded},
};
use serde_json::{Map, Value};
use std::{collections::BTreeMap, path::Path};

/// The ends of the classes of times, as multiples of the best.
const CLASSES: [f64; 8] = [1.02, 1.05, 1.1, 1.25, 1.5, 2.0, 4.0, f64::INFINITY];
/// Of a parameter with more values, those with the best times are shown.
const MOST_VALUES: usize = 24;
/// With more results, each opens when it is clicked.
const MOST_OPEN: usize = 3;

/// Fails now if the report could not be written, or would replace something else.
pub(super) fn check_file(path: &Path) -> Result<()> {
    let start = files::head(path, page::START.len() as u64).filter(|_| path.is_file());
    if start.is_some_and(|start| !start.is_empty() && !start.eq_ignore_ascii_case(page::START)) {
        let message = format!("--html would replace {}, which is no web page", path.display());
        return Err(Error::new(Code::BadParam, message).with_fix("name another file"));
    }
    if path.is_dir() || !absolute(path).parent().is_some_and(Path::is_dir) {
        return Err(Error::new(Code::WriteFailed, format!("cannot write {}", path.display()))
            .with_fix("name a file in a directory that exists"));
    }
    Ok(())
}

fn plain(value: &Value) -> String {
    escape(&value.as_str().map_or_else(|| value.to_string(), String::from))
}

fn pairs(values: &Map<String, Value>) -> String {
    join(values.iter().map(|(name, value)| format!("{}={}", escape(name), plain(value))), " ")
}

fn name_of(result: &TuneResult) -> String {
    let size = Some(pairs(&result.size)).filter(|size| !size.is_empty());
    join(size.into_iter().chain(result.gpu.as_deref().map(escape)), " on ")
}

/// `header` and `rows` are markup.
fn table(header: &str, rows: impl Iterator<Item = String>) -> String {
    format!("<div class='table'><table><tr>{header}\n{}</table></div>", join(rows, "\n"))
}

fn winners(results: &[TuneResult]) -> String {
    let row = |result: &TuneResult| {
        let (tried, left) = (result.runs.len(), result.left);
        let start = format!(
            "<tr><th>{}<td class='number'>{tried}<td class='number'>{left}",
            name_of(result)
        );
        let Some(best) = &result.best else {
            let why = result.error.as_ref().map_or("none", Error::message);
            return format!("{start}<td><td><td class='text'>{}<td>", escape(why));
        };
        let spread = best.spread.map(|it| format!("{:.1}%", 100.0 * it)).unwrap_or_default();
        let rates = [(best.gflop_per_s, "GFLOP/s"), (best.gb_per_s, "GB/s")];
        let facts = rates.iter().filter_map(|(rate, unit)| Some(format!("{} {unit}", (*rate)?)));
        let ties = (!result.ties.is_empty()).then(|| format!("tied with {}", result.ties.len()));
        let check = best.checked_by.map(|by| format!("checked by {by}"));
        format!(
            "{start}<td class='number'>{}<td class='number'>{spread}<td class='text'>{}<td>{}",
            best.ms,
            pairs(&best.params),
            join(facts.chain(ties).chain(check), ", ")
        )
    };
    let header = "<th>Size and GPU<th class='number'>Tried<th class='number'>Left\
        <th class='number'>ms<th class='number'>Spread<th>Winner<th>";
    table(header, results.iter().map(row))
}

fn sorted_times<'a>(runs: impl Iterator<Item = &'a TuneRun>) -> Vec<f64> {
    let mut times: Vec<_> = runs.filter_map(|run| run.ms).collect();
    times.sort_by(f64::total_cmp);
    times
}

fn spread(result: &TuneResult, best_ms: f64) -> String {
    let mut counts = [0usize; CLASSES.len()];
    for ms in result.runs.iter().filter_map(|run| run.ms) {
        counts[CLASSES.partition_point(|end| *end < ms / best_ms).min(CLASSES.len() - 1)] += 1;
    }
    let most = counts.iter().copied().max().unwrap_or(0).max(1);
    let row = |(at, count): (usize, &usize)| {
        let class = match CLASSES[at] {
            f64::INFINITY => format!("over {}", CLASSES[at - 1]),
            end => format!("{} to {end}", at.checked_sub(1).map_or(1.0, |at| CLASSES[at])),
        };
        format!("<tr><td>{class}<td class='number'>{count}<td>{}", bar(*count as f64 / most as f64))
    };
    let header = "<th>Times the best<th class='number'>Points<th>";
    format!(
        "<figure><h2>Spread of times</h2>{}</figure>",
        table(header, counts.iter().enumerate().map(row))
    )
}

fn progress(result: &TuneResult) -> String {
    let mut points: Vec<(f64, f64)> = Vec::new();
    for (run, count) in result.runs.iter().zip(1..) {
        let best = points.last().map(|(_, ms)| *ms);
        if let Some(ms) = run.ms.filter(|ms| *ms > 0.0 && best.is_none_or(|best| *ms < best)) {
            points.extend(best.into_iter().chain([ms]).map(|ms| (f64::from(count), ms)));
        }
    }
    let Some(&(_, best)) = points.last() else { return String::new() };
    points.push((result.runs.len() as f64, best));
    let counts = [1.0, result.runs.len() as f64].into_iter();
    let x_axis = Axis::spanning("Evaluations", 10.0, counts, |count| count.to_string());
    let y_axis = Axis::spanning("ms", 2.0, points.iter().map(|it| it.1), |ms| {
        format!("{ms:.2e}").parse().unwrap_or(ms).to_string()
    });
    let line = Line { label: format!("{best} ms"), points, has_dots: false };
    chart("Best so far", &x_axis, &y_axis, &[line])
}

/// A table for a parameter that varies, with how much its value matters.
fn effect(result: &TuneResult, name: &str, best_ms: f64) -> Option<(f64, String)> {
    let mut by_value = BTreeMap::<_, Vec<_>>::new();
    for run in &result.runs {
        by_value.entry(plain(run.params.get(name)?)).or_default().push(run);
    }
    let with_times = |(value, runs): (String, Vec<&TuneRun>)| {
        (value, runs.len(), sorted_times(runs.into_iter()))
    };
    let mut values: Vec<_> = by_value.into_iter().map(with_times).collect();
    let fastest = |times: &[f64]| times.first().copied().unwrap_or(f64::INFINITY);
    values.sort_by(|a, b| fastest(&a.2).total_cmp(&fastest(&b.2)));
    let weight = values.iter().filter_map(|(.., times)| times.first().copied()).next_back()?;
    let shown = if values.len() > MOST_VALUES {
        format!(", the best {MOST_VALUES} values")
    } else {
        String::new()
    };
    values.get(1)?;
    values.truncate(MOST_VALUES);
    let number = |value: &str| value.parse().unwrap_or(0.0);
    values.sort_by(|a, b| f64::total_cmp(&number(&a.0), &number(&b.0)));
    let row = |(value, count, times): &(String, usize, Vec<f64>)| {
        let start = format!("<tr><td class='text'>{value}<td class='number'>{count}");
        let Some(best) = times.first() else { return format!("{start}<td><td>all failed") };
        let median = rounded(quantile(times, 0.5));
        format!("{start}<td class='number'>{median}<td>{}{best}", bar(best_ms / best))
    };
    let header = format!(
        "<th>{}{shown}<th class='number'>Tried<th class='number'>Median<th>Best, ms",
        escape(name)
    );
    Some((weight, table(&header, values.iter().map(row))))
}

fn effects(result: &TuneResult, best_ms: f64) -> String {
    let names = result.runs.iter().take(1).flat_map(|run| run.params.keys());
    let mut tables: Vec<_> = names.filter_map(|name| effect(result, name, best_ms)).collect();
    tables.sort_by(|a, b| b.0.total_cmp(&a.0));
    format!(
        "<h2>Each parameter's effect</h2><p>A full bar is the winner's speed. A search tries \
         promising values more often, which flatters their medians.</p><div class='cards'>{}</div>",
        join(tables.into_iter().map(|(_, table)| table), "\n")
    )
}

fn failures(result: &TuneResult) -> String {
    let mut by_code = BTreeMap::new();
    for run in &result.runs {
        if let Some(error) = &run.error {
            by_code.entry(error.code().as_str()).or_insert((0, run, error)).0 += 1;
        }
    }
    let row = |(code, (count, run, error)): (&&str, &(usize, &TuneRun, &Error))| {
        let (point, message) = (pairs(&run.params), escape(error.message()));
        format!(
            "<tr><td>{code}<td class='number'>{count}<td class='text'>{point}<td class='text'>{message}"
        )
    };
    let header = "<th>Code<th class='number'>Points<th>The first<th>Its error";
    match by_code.is_empty() {
        true => "<p>No point failed.</p>".to_owned(),
        false => format!("<h2>Why points failed</h2>{}", table(header, by_code.iter().map(row))),
    }
}

impl Tuning {
    /// A page with the winners and, for each, the spread of times, the best so far against
    /// evaluations, each parameter's effect, and why points failed. It loads nothing else.
    pub fn to_html(&self) -> String {
        let open = if self.results.len() <= MOST_OPEN { " open" } else { "" };
        let section = |result: &TuneResult| {
            let charts = result.best.as_ref().map(|best| {
                let (spread, effects) = (spread(result, best.ms), effects(result, best.ms));
                format!("<div class='charts'>{}{spread}</div>\n{effects}", progress(result))
            });
            let (name, charts) = (name_of(result), charts.unwrap_or_default());
            format!(
                "<details{open}><summary>{name}</summary>{charts}{}</details>",
                failures(result)
            )
        };
        let body = format!(
            "<p>By cuprobe {}</p>\n{}\n{}\n",
            env!("CARGO_PKG_VERSION"),
            winners(&self.results),
            join(self.results.iter().map(section), "\n")
        );
        page::page("Tuning", &body)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Finalist;

    #[test]
    fn text_stays_text_and_each_part_has_its_figures() {
        let hostile = "</table><script>'\"";
        let params = |number: usize| {
            Map::from_iter([
                (hostile.into(), hostile.repeat(number).into()),
                ("B".into(), number.into()),
            ])
        };
        let timed =
            |number, ms| TuneRun { params: params(number), ms: Some(ms), ..TuneRun::default() };
        let error = Some(Error::new(Code::WrongResult, hostile));
        let failed = TuneRun { params: params(3), error: error.clone(), ..TuneRun::default() };
        let result = TuneResult {
            gpu: Some(hostile.into()),
            runs: vec![failed, timed(1, 9.0), timed(2, 2.0), timed(2, 3.0)],
            best: Some(Finalist { params: params(2), ms: 2.0, ..Finalist::default() }),
            ..TuneResult::default()
        };
        let results = vec![result, TuneResult { error, ..TuneResult::default() }];
        let page = Tuning { results, ..Tuning::default() }.to_html();
        assert!(
            ["<script", "NaN", "inf", "http"].iter().all(|part| !page.contains(part)),
            "{page}"
        );
        for part in [
            "over 4<td class='number'>1",
            "number'>2.5<td>",
            "all failed",
            ">2 ms<",
            "wrong-result",
        ] {
            assert!(page.contains(part), "{part}: {page}");
        }
    }
}
