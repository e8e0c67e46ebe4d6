//! Kernels as tables that fit a terminal, or as CSV.

use super::{
    format::{self, joined, percent, plain, shown, table},
    launch,
    probe_args::SourceArgs,
};
use crate::base::text::printable;
use cuprobe::{Arch, BlockSource, Kernel, KernelChange, Kernels, Limit};
use serde_json::{Map, Value, json};
use std::collections::BTreeSet;

const CSV_COLUMNS: [&str; 28] = [
    "file",
    "short_name",
    "gpu",
    "name",
    "arch",
    "registers",
    "static_smem_bytes",
    "dynamic_smem_bytes",
    "stack_bytes",
    "spill_bytes",
    "spill_load_bytes",
    "barriers",
    "max_block",
    "block",
    "block_source",
    "cluster",
    "blocks_per_sm",
    "occupancy",
    "limited_by",
    "needs_opt_in",
    "upper_bound",
    "persistent_grid",
    "waves",
    "last_wave_fill",
    "diagnostics",
    "kernel",
    "symbol",
    "error",
];

pub(super) struct KernelText<'a> {
    pub answer: &'a Kernels,
    pub source: &'a SourceArgs,
}

/// A column of the table. One that is `is_optional` is left out if no row has a value.
struct Column {
    title: &'static str,
    is_optional: bool,
    cell: fn(&Kernel) -> Option<String>,
}

const fn always(title: &'static str, cell: fn(&Kernel) -> Option<String>) -> Column {
    Column { title, is_optional: false, cell }
}

const fn optional(title: &'static str, cell: fn(&Kernel) -> Option<String>) -> Column {
    Column { title, is_optional: true, cell }
}

const COLUMNS: [Column; 11] = [
    always("Regs", |kernel| Some(kernel.registers.to_string())),
    always("Smem", shared_memory),
    always("Stack", |kernel| Some(kernel.stack_bytes?.to_string())),
    optional("Spills", |kernel| Some(kernel.spill_bytes?.to_string())),
    always("Block", |kernel| {
        let mark = if kernel.block_source == BlockSource::Recommended { "*" } else { "" };
        Some(format!("{}{mark}", kernel.launch.block))
    }),
    optional("Cluster", |kernel| Some(kernel.launch.cluster?.to_string())),
    always("Blocks/SM", |kernel| Some(at_most(kernel, kernel.launch.blocks_per_sm))),
    always("Occ.", |kernel| Some(at_most(kernel, percent(kernel.launch.occupancy)))),
    optional("Grid", |kernel| Some(at_most(kernel, kernel.launch.persistent_grid?))),
    optional("Waves", |kernel| match (kernel.launch.waves?, kernel.launch.last_wave_fill?) {
        (waves, _) if kernel.launch.upper_bound => Some(format!(">={waves}")),
        (waves, fill) => Some(format!("{waves} ({})", percent(fill))),
    }),
    always("Limit", |kernel| Some(joined(kernel.launch.limited_by.iter().map(short_limit), ","))),
];

fn shared_memory(kernel: &Kernel) -> Option<String> {
    Some(match kernel.dynamic_smem_bytes {
        Some(dynamic) => (kernel.static_smem_bytes + dynamic).to_string(),
        None => format!("{}+?", kernel.static_smem_bytes),
    })
}

fn at_most(kernel: &Kernel, figure: impl std::fmt::Display) -> String {
    format!("{}{figure}", if kernel.launch.upper_bound { "<=" } else { "" })
}

fn short_limit(limit: &Limit) -> String {
    match limit {
        Limit::Registers => "regs".into(),
        Limit::SharedMemory => "smem".into(),
        Limit::LaunchBounds => "bounds".into(),
        other => other.to_string(),
    }
}

/// `saxpy.cu on h100-sxm (sm_90)`.
fn heading(kernel: &Kernel) -> String {
    let (file, arch) = (&kernel.file, kernel.launch.arch);
    printable(&match kernel.gpu.as_ref().or(kernel.launch.name.as_ref()) {
        Some(gpu) => format!("{file} on {gpu} ({arch})"),
        None => format!("{file} for {arch}"),
    })
}

fn change_in_words(change: &KernelChange) -> String {
    let value = |value: &Value| match value {
        Value::Null => "unknown".to_owned(),
        _ if change.field == "occupancy" => percent(value.as_f64().unwrap_or_default()),
        _ => plain(value),
    };
    match &*change.field {
        "present" if change.after == true => "new".into(),
        "present" => "gone".into(),
        field => format!("{field} {} -> {}", value(&change.before), value(&change.after)),
    }
}

impl KernelText<'_> {
    /// One table for each file and target, and what the marks in them mean.
    pub(super) fn tables(&self) -> String {
        let kernels = &self.answer.results;
        let mut groups: Vec<(String, Vec<&Kernel>)> = Vec::new();
        for kernel in kernels {
            let heading = heading(kernel);
            // A library's modules can take turns between a plain target and its `a` target.
            match groups.iter_mut().rev().take(3).find(|(own, _)| *own == heading) {
                Some((_, rows)) => rows.push(kernel),
                None => groups.push((heading, vec![kernel])),
            }
        }
        let tables =
            groups.iter().map(|(heading, rows)| format!("{heading}\n{}", self.table(rows)));
        let mut text = joined(tables, "\n");
        if kernels.iter().any(|kernel| kernel.block_source == BlockSource::Recommended) {
            text += "* is a recommended block size. Give the kernel's own with --block.\n";
        }
        if kernels.iter().any(|kernel| kernel.launch.upper_bound) {
            text += "<= is an upper bound: at most so many.\n";
        }
        let note = launch::opt_in_note(kernels.iter().map(|kernel| &kernel.launch)).trim();
        if note.is_empty() { text } else { format!("{text}{note}\n") }
    }

    fn table(&self, kernels: &[&Kernel]) -> String {
        let mut swept = self.source.swept();
        swept.retain(|name| kernels[0].params.contains_key(*name));
        let has_values = |column: &&Column| {
            !column.is_optional || kernels.iter().any(|kernel| (column.cell)(kernel).is_some())
        };
        let columns: Vec<_> = COLUMNS.iter().filter(has_values).collect();

        let titles = ["Kernel"].into_iter().chain(swept.iter().copied());
        let mut rows = vec![
            titles
                .chain(columns.iter().map(|column| column.title))
                .map(String::from)
                .collect::<Vec<_>>(),
        ];
        for kernel in kernels {
            let mut row = vec![kernel.short_name.clone()];
            row.extend(swept.iter().map(|name| shown(kernel.params.get(*name).map(plain))));
            row.extend(columns.iter().map(|column| shown((column.cell)(kernel))));
            rows.push(row);
        }
        table(rows)
    }

    /// `gemm<64> BLOCK=128 (gemm.cu, sm_90)`.
    fn label(&self, name: &str, params: &Map<String, Value>, file: &str, arch: Arch) -> String {
        let point = if params.is_empty() { String::new() } else { self.source.label(params) };
        let subject = format!("{name} {point}");
        printable(format!("{} ({file}, {arch})", subject.trim()).trim())
    }

    /// A line for each kernel that differs from the baseline.
    pub(super) fn changes(&self) -> String {
        if self.answer.changes.is_empty() {
            return "Nothing changed since the baseline.\n".into();
        }
        let label =
            |one: &KernelChange| self.label(&one.short_name, &one.params, &one.file, one.arch);
        let mut text = "Since the baseline:\n".to_owned();
        for changes in self.answer.changes.chunk_by(|a, b| label(a) == label(b)) {
            let words = joined(changes.iter().map(change_in_words), ", ");
            text += &format!("  {}: {}\n", label(&changes[0]), printable(&words));
        }
        text
    }

    /// The failures and the violations, for stderr.
    pub(super) fn complaints(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for one in &self.answer.failures {
            let point =
                if one.params.is_empty() { String::new() } else { self.source.label(&one.params) };
            let place = format!("{} {} {point}", one.file, one.arch);
            lines.push(format!("{}: {}", printable(place.trim()), one.error));
        }
        for one in &self.answer.violations {
            let label = self.label(&one.short_name, &one.params, &one.file, one.arch);
            lines.push(format!("violation: {label}: {}", one.message));
        }
        lines
    }

    /// Every parameter, with those that vary first, and then the figures. A failure is a row too.
    pub(super) fn csv(&self) -> String {
        let mut records: Vec<_> = self.answer.results.iter().map(|kernel| json!(kernel)).collect();
        for one in &self.answer.failures {
            records.push(json!({ "file": one.file, "arch": one.arch, "params": one.params, "error": one.error.code() }));
        }
        let all =
            records.iter().filter_map(|record| record["params"].as_object()).flat_map(Map::keys);
        let all: BTreeSet<_> = all.map(String::as_str).collect();
        let swept = self.source.swept();
        let fixed = all.into_iter().filter(|name| !swept.contains(name));
        let params: Vec<_> = swept.iter().copied().chain(fixed).collect();

        let title = |name: &&str| match CSV_COLUMNS.contains(name) {
            true => json!(format!("params.{name}")),
            false => json!(name),
        };
        let mut rows = vec![params.iter().map(title).chain(CSV_COLUMNS.map(Value::from)).collect()];
        for record in &records {
            let figure = |name: &&str| match &record[name] {
                Value::Array(items) => json!(joined(items.iter().map(plain), "; ")),
                other => other.clone(),
            };
            let point = params.iter().map(|name| record["params"][name].clone());
            rows.push(point.chain(CSV_COLUMNS.iter().map(figure)).collect());
        }
        format::csv(rows)
    }
}
