//! The runs of a probe as a table, as CSV, or as one program's output.

use super::{
    format::{self, joined, plain, shown},
    probe_args::SourceArgs,
    run_buffer::RunBuffer,
};
use cuprobe::{Error, Run};
use serde_json::{Value, json};
use std::collections::BTreeSet;

const WIDEST_CELL: usize = 60;
/// A run's line on stderr shows this many of its values.
const MOST_IN_BRIEF: usize = 8;
const FIGURES_IN_TABLE: &[&str] = &["registers", "spill_bytes", "occupancy"];
const FIGURES_IN_CSV: &[&str] = &[
    "registers",
    "static_smem_bytes",
    "dynamic_smem_bytes",
    "stack_bytes",
    "spill_bytes",
    "block",
    "blocks_per_sm",
    "occupancy",
    "persistent_grid",
];

/// What is known of the columns. The runs themselves are in the buffer.
pub(super) struct SweepText<'a> {
    source: &'a SourceArgs,
    has_points_file: bool,
    all_devices: bool,
    /// Every parameter, with those of `--sweep` first.
    params: Vec<String>,
    values: BTreeSet<String>,
    has_figures: bool,
    pub has_errors: bool,
}

#[derive(Clone, Copy)]
enum RunColumn<'a> {
    Param(&'a str),
    Device,
    Figure(&'a str),
    Value(&'a str),
    Stdout,
    Error,
}

impl RunColumn<'_> {
    /// `taken` has the names of the parameters and figures that come before it.
    fn title(self, taken: &BTreeSet<&str>) -> Value {
        match self {
            Self::Value(name) if taken.contains(name) || name == "error" || name == "device" => {
                json!(format!("values.{name}"))
            }
            Self::Figure(name) if taken.contains(name) => json!(format!("kernel.{name}")),
            Self::Param(name) | Self::Figure(name) | Self::Value(name) => json!(name),
            Self::Device => json!("device"),
            Self::Stdout => json!("stdout"),
            Self::Error => json!("error"),
        }
    }

    fn cell(self, run: &Run) -> Value {
        match self {
            Self::Param(name) => json!(run.params.get(name)),
            Self::Device => json!(run.ordinal),
            Self::Figure(name) => json!(run.kernel.as_ref().and_then(|figures| figures.get(name))),
            Self::Value(name) => json!(run.values.get(name)),
            Self::Stdout => json!(run.stdout.trim()),
            Self::Error => json!(run.error.as_ref().map(Error::code)),
        }
    }

    fn table_cell(self, run: &Run) -> String {
        match (self, self.cell(run)) {
            (_, Value::Null) => "-".to_owned(),
            (Self::Figure("occupancy"), share) => shown(share.as_f64().map(format::percent)),
            (_, value) => short(&value),
        }
    }
}

fn short(value: &Value) -> String {
    plain(value).chars().take(WIDEST_CELL).collect()
}

fn titles(columns: &[RunColumn<'_>]) -> Vec<Value> {
    let (mut titles, mut taken) = (Vec::new(), BTreeSet::new());
    for column in columns {
        titles.push(column.title(&taken));
        if let RunColumn::Param(name) | RunColumn::Figure(name) = column {
            taken.insert(*name);
        }
    }
    titles
}

impl<'a> SweepText<'a> {
    pub(super) fn new(source: &'a SourceArgs, has_points_file: bool, all_devices: bool) -> Self {
        let params = source.swept().into_iter().map(String::from).collect();
        Self {
            source,
            has_points_file,
            all_devices,
            params,
            values: BTreeSet::new(),
            has_figures: false,
            has_errors: false,
        }
    }

    pub(super) fn add_columns(&mut self, run: &Run) {
        // Every run has the same parameters.
        if self.params.len() < run.params.len() {
            let swept = self.source.swept();
            self.params
                .extend(run.params.keys().filter(|name| !swept.contains(&name.as_str())).cloned());
        }
        self.values.extend(run.values.keys().cloned());
        self.has_figures |= run.kernel.is_some();
        self.has_errors |= run.error.is_some();
    }

    /// The parameters that can differ between points.
    fn varying(&self) -> &[String] {
        if self.has_points_file { &self.params } else { &self.params[..self.source.swept().len()] }
    }

    pub(super) fn is_lone_run(&self) -> bool {
        self.varying().is_empty() && !self.all_devices
    }

    /// `BLOCK=256 on device 1`.
    pub(super) fn label(&self, run: &Run) -> String {
        let pair = |name: &String| {
            format!("{name}={}", run.params.get(name).map(plain).unwrap_or_default())
        };
        let mut label = joined(self.varying().iter().map(pair), " ");
        if self.all_devices {
            label += &format!(" on device {}", shown(run.ordinal));
        }
        label.trim().to_owned()
    }

    /// `BLOCK=256: ms=0.08`.
    pub(super) fn brief(&self, run: &Run) -> String {
        let pairs = run
            .values
            .iter()
            .take(MOST_IN_BRIEF)
            .map(|(name, value)| format!("{name}={}", short(value)));
        let outcome = match &run.error {
            Some(error) => error.code().to_string(),
            None if run.values.is_empty() => "done".into(),
            None => joined(pairs, " "),
        };
        format!("{}: {outcome}", self.label(run)).replace(char::is_control, " ")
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
    pub(super) fn table(&self, buffer: &RunBuffer) -> Result<String, Error> {
        let columns = self.columns(self.varying(), FIGURES_IN_TABLE, self.has_errors);
        let mut rows = vec![titles(&columns).iter().map(short).collect::<Vec<_>>()];
        for run in buffer.runs() {
            let run = run?;
            rows.push(columns.iter().map(|column| column.table_cell(&run)).collect());
        }
        Ok(format::table(rows))
    }

    /// Has every parameter. It goes to `write` a row at a time.
    pub(super) fn csv(
        &self,
        buffer: &RunBuffer,
        write: &mut dyn FnMut(String) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let columns = self.columns(&self.params, FIGURES_IN_CSV, true);
        write(format::csv(vec![titles(&columns)]))?;
        for run in buffer.runs() {
            let run = run?;
            write(format::csv(vec![columns.iter().map(|column| column.cell(&run)).collect()]))?;
        }
        Ok(())
    }

    fn columns<'b>(
        &'b self,
        params: &'b [String],
        figures: &[&'b str],
        with_errors: bool,
    ) -> Vec<RunColumn<'b>> {
        let mut columns: Vec<_> = params.iter().map(|name| RunColumn::Param(name)).collect();
        if self.all_devices {
            columns.push(RunColumn::Device);
        }
        if self.has_figures {
            columns.extend(figures.iter().copied().map(RunColumn::Figure));
        }
        columns.extend(self.values.iter().map(|name| RunColumn::Value(name)));
        if self.values.is_empty() {
            columns.push(RunColumn::Stdout);
        }
        if with_errors {
            columns.push(RunColumn::Error);
        }
        columns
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
