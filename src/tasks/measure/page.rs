//! Measurements as one self-contained web page.

use super::Measurements;
use crate::{
    Measurement,
    base::{
        error::Result,
        page::{
            bar, escape, page,
            plot::{Axis, Line, chart},
        },
        text::join,
    },
    host::files,
};
use std::path::Path;

fn number(value: Option<f64>) -> String {
    match value {
        Some(value) if value < 1000.0 => format!("{value:.1}"),
        Some(value) => format!("{value:.0}"),
        None => String::new(),
    }
}

fn row(one: &Measurement) -> String {
    let share = one.value.zip(one.peak).map(|(value, peak)| value / peak);
    let share = share.map(|share| format!("{}{:.1}%", bar(share), 100.0 * share));
    let value = if one.unsupported { "unsupported".into() } else { number(one.value) };
    let spread = one.spread.map(|spread| format!("{:.1}%", 100.0 * spread)).unwrap_or_default();
    format!(
        "<tr><th>{}<td class='number'>{value}<td>{}<td class='number'>{spread}<td class='number'>{}\
         <td>{}<td class='number'>{}<td>{}",
        escape(&one.name),
        escape(&one.unit),
        number(one.peak),
        share.unwrap_or_default(),
        number(one.clock_mhz.map(f64::round)),
        escape(&join(one.method.iter().chain(&one.note), "; ")),
    )
}

impl Measurements {
    /// The name and value of each figure in `unit` that a logarithmic axis can show.
    fn values_in(&self, unit: &str) -> Vec<(&str, f64)> {
        let mut values = Vec::new();
        for one in &self.measurements {
            if one.unit == unit
                && let Some(value) = one.value
                && value > 0.0
            {
                values.push((one.name.as_str(), value));
            }
        }
        values
    }

    fn roofline(&self) -> Option<String> {
        let bandwidths = self.values_in("GB/s");
        let (_, gb_per_s) = bandwidths.iter().find(|(name, _)| name.starts_with("memory_"))?;
        let roofs = self.values_in("TFLOP/s");
        if roofs.is_empty() {
            return None;
        }
        let slope = gb_per_s / 1e3;
        let ridges = roofs.iter().flat_map(|(_, roof)| [roof / slope / 4.0, roof / slope * 2.0]);
        let x_axis =
            Axis::spanning("FLOP per byte of device memory", 10.0, ridges, |n| n.to_string());
        let (first, last) = x_axis.ends();
        let heights = roofs.iter().map(|(_, roof)| *roof).chain([first * slope]);
        let y_axis = Axis::spanning("TFLOP/s", 10.0, heights, |n| n.to_string());

        let mut lines = Vec::new();
        for (name, roof) in roofs {
            let label = format!("{} {}", name.trim_start_matches("tensor_"), number(Some(roof)));
            let points = vec![(first, first * slope), (roof / slope, roof), (last, roof)];
            lines.push(Line { label: escape(&label), points, has_dots: false });
        }
        Some(chart(&format!("Roofline at {gb_per_s:.0} GB/s"), &x_axis, &y_axis, &lines))
    }

    fn latencies(&self) -> Option<String> {
        let points: Vec<_> =
            self.latency_curve.iter().map(|p| (p.bytes as f64, p.cycles)).collect();
        if points.is_empty() {
            return None;
        }
        let size = |bytes: f64| match bytes / 1024.0 {
            kib if kib < 1024.0 => format!("{kib} KiB"),
            kib => format!("{} MiB", kib / 1024.0),
        };
        let x_axis = Axis::spanning("Working set", 16.0, points.iter().map(|p| p.0), size);
        let y_axis =
            Axis::spanning("Cycles per load", 2.0, points.iter().map(|p| p.1), |n| n.to_string());
        let line = Line { label: String::new(), points, has_dots: true };
        Some(chart("Latency of a dependent load", &x_axis, &y_axis, &[line]))
    }

    /// A page with the table, a roofline and the latency curve. It loads nothing else.
    pub fn to_html(&self) -> String {
        let gpu = &self.device;
        let name = escape(gpu.name.as_deref().unwrap_or("GPU"));
        let facts = [
            gpu.arch.map(|arch| arch.to_string()),
            gpu.sm_count.map(|count| format!("{count} SMs")),
            gpu.clock_mhz.map(|mhz| format!("rated at {mhz} MHz")),
            Some(format!("measured by cuprobe {}", env!("CARGO_PKG_VERSION"))),
        ];
        let warnings = self
            .warnings
            .iter()
            .map(|warning| format!("<p>Note: {}.</p>", escape(&warning.message)));
        let body = format!(
            "<p>{}</p>\n<div class='table'><table>\
             <tr><th>Figure<th class='number'>Median<th>Unit<th class='number'>Spread\
             <th class='number'>Peak<th>Share of peak<th class='number'>MHz<th>Method\n{}\n</table></div>\n\
             <div class='charts'>{}</div>\n{}",
            join(facts.into_iter().flatten(), " · "),
            join(self.measurements.iter().map(row), "\n"),
            join([self.roofline(), self.latencies()].into_iter().flatten(), "\n"),
            join(warnings, "\n"),
        );
        page(&name, &body)
    }

    /// Writes that page, whole or not at all.
    pub fn write_html(&self, path: impl AsRef<Path>) -> Result<()> {
        files::write_whole(path.as_ref(), &self.to_html())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Code, Device, LatencyPoint, Warning};

    #[test]
    fn text_stays_text_and_each_chart_needs_its_figures() {
        let hostile = "</title><script>'\"";
        let figure = |name: &str, unit: &str, value| Measurement {
            name: name.into(),
            unit: unit.into(),
            value: Some(value),
            note: Some(hostile.into()),
            ..Measurement::default()
        };
        let mut measured = Measurements {
            ok: true,
            device: Device { name: Some(hostile.into()), ..Device::default() },
            measurements: vec![figure("memory_read", "GB/s", 3000.0)],
            latency_curve: Vec::new(),
            warnings: vec![Warning::new(Code::Throttled, hostile, "")],
        };
        assert!(!measured.to_html().contains("<svg"));
        measured.measurements.push(figure(hostile, "TFLOP/s", 60.0));
        measured.latency_curve.push(LatencyPoint { bytes: 4096, cycles: 32.0 });
        let page = measured.to_html();
        assert_eq!(page.matches("<svg").count(), 2);
        assert!(
            ["<script", "NaN", "inf", "http"].iter().all(|part| !page.contains(part)),
            "{page}"
        );
    }
}
