//! The runs of a probe as a table, as CSV, or as one program's output.

use super::{
    format::{self, plain, shown},
    probe_args::SourceArgs,
};
use cuprobe::{Error, Run};
use serde_json::{Value, json};
use std::collections::BTreeSet;

const WIDEST_CELL: usize = 60;

pub(super) struct SweepText<'a> {
    pub runs: &'a [Run],
    pub source: &'a SourceArgs,
    pub all_devices: bool,
}

#[derive(Clone, Copy)]
enum RunColumn<'a> {
    Param(&'a str),
    Device,
    Value(&'a str),
    Stdout,
    Error,
}

impl RunColumn<'_> {
    fn title(self, params: &BTreeSet<&str>) -> Value {
        match self {
            Self::Value(name) if params.contains(name) || name == "error" || name == "device" => {
                json!(format!("values.{name}"))
            }
            Self::Param(name) | Self::Value(name) => json!(name),
            Self::Device => json!("device"),
            Self::Stdout => json!("stdout"),
            Self::Error => json!("error"),
        }
    }

    fn cell(self, run: &Run) -> Value {
        match self {
            Self::Param(name) => json!(run.params.get(name)),
            Self::Device => json!(run.ordinal),
            Self::Value(name) => json!(run.values.get(name)),
            Self::Stdout => json!(run.stdout.trim()),
            Self::Error => json!(run.error.as_ref().map(Error::code)),
        }
    }
}

impl SweepText<'_> {
    pub(super) fn is_lone_run(&self) -> bool {
        self.runs.len() == 1 && self.source.swept().is_empty() && !self.all_devices
    }

    /// `BLOCK=256 on device 1`.
    pub(super) fn label(&self, run: &Run) -> String {
        let mut label = self.source.label(&run.params);
        if self.all_devices {
            label += &format!(" on device {}", shown(run.ordinal));
        }
        label.trim().to_owned()
    }

    /// What a run adds to stderr: its error or, if it is the only run, what it wrote there.
    pub(super) fn complaint(&self, run: &Run) -> Option<String> {
        match &run.error {
            Some(error) if self.is_lone_run() => Some(error.to_string()),
            Some(error) => Some(format!("{}: {error}", self.label(run))),
            None if self.is_lone_run() && !run.stderr.is_empty() => {
                Some(run.stderr.trim_end().into())
            }
            None => None,
        }
    }

    /// Shows only the parameters that vary, and the errors only if there are any.
    pub(super) fn table(&self) -> String {
        let has_errors = self.runs.iter().any(|run| run.error.is_some());
        let cell = |value: Value| match value {
            Value::Null => "-".to_owned(),
            _ => plain(&value).chars().take(WIDEST_CELL).collect(),
        };
        let rows = self.rows(&self.source.swept(), has_errors);
        format::table(rows.into_iter().map(|row| row.into_iter().map(cell)))
    }

    /// Has every parameter, with those that vary first.
    pub(super) fn csv(&self) -> String {
        let swept = self.source.swept();
        let mut params = swept.clone();
        params.extend(
            self.runs[0].params.keys().map(String::as_str).filter(|name| !swept.contains(name)),
        );
        format::csv(self.rows(&params, true))
    }

    /// A header, then a row for each run.
    fn rows(&self, params: &[&str], with_errors: bool) -> Vec<Vec<Value>> {
        let values: BTreeSet<_> = self.runs.iter().flat_map(|run| run.values.keys()).collect();
        let mut columns: Vec<_> = params.iter().copied().map(RunColumn::Param).collect();
        if self.all_devices {
            columns.push(RunColumn::Device);
        }
        columns.extend(values.iter().map(|name| RunColumn::Value(name)));
        if values.is_empty() {
            columns.push(RunColumn::Stdout);
        }
        if with_errors {
            columns.push(RunColumn::Error);
        }

        let params = params.iter().copied().collect();
        let mut rows = vec![columns.iter().map(|column| column.title(&params)).collect()];
        for run in self.runs {
            rows.push(columns.iter().map(|column| column.cell(run)).collect());
        }
        rows
    }
}

/// What the program printed, and then the values that it reported without printing them.
pub(super) fn lone_run(run: &Run) -> String {
    let printed = printed_names(&run.stdout);
    let others = run.values.iter().filter(|(name, _)| !printed.contains(name.as_str()));
    let others = format::table(others.map(|(name, value)| [name.clone(), plain(value)]));
    let gap = if run.stdout.is_empty() || run.stdout.ends_with('\n') { "" } else { "\n" };
    format!("{}{gap}{others}", run.stdout)
}

/// The names that appear as `name=`, `name =` or `"name"`, found in linear time.
fn printed_names(stdout: &str) -> BTreeSet<&str> {
    if stdout.trim().parse::<f64>().is_ok() {
        return BTreeSet::from(["value"]);
    }
    let is_in_key = |c: char| c.is_alphanumeric() || "_.-/".contains(c);
    let mut names = BTreeSet::new();
    for before_sign in stdout.rsplit('=').skip(1) {
        let before_sign = before_sign.strip_suffix(' ').unwrap_or(before_sign);
        names.extend(before_sign.rsplit(|c| !is_in_key(c)).next());
    }
    // Text may hold a stray quote, so any two neighbouring quotes count as a pair.
    let mut pieces = stdout.split('"');
    pieces.next();
    pieces.next_back();
    names.extend(pieces);
    names
}
