//! `cuprobe measure`.

use super::{
    GivenOptions, Printer, Runnable, Section,
    format::{joined, percent, shown, table},
    printer::note,
};
use cuprobe::{Error, Measurement};
use std::path::PathBuf;

#[derive(clap::Args)]
pub(super) struct MeasureCommand {
    /// Take only these figures, such as memory_read, or these groups, such as tensor
    #[arg(value_name = "NAME", value_delimiter = ',')]
    names: Vec<String>,
    /// Also write a page with the table and charts
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

impl Runnable for MeasureCommand {
    const OPTIONS: &[Section] = &[Section::LIVE, Section::TOOLS];

    fn run(&self, options: GivenOptions<'_>, out: &Printer) -> Result<u8, Error> {
        let names: Vec<_> = self.names.iter().map(String::as_str).collect();
        let measured = options.cuprobe()?.measure(&names)?;
        out.answer(&measured, &measured.warnings, || {
            let header = [
                &shown(measured.device.name.as_ref()),
                "Median",
                "Spread",
                "Peak",
                "MHz",
                "Method",
            ];
            table(
                [header.map(String::from)].into_iter().chain(measured.measurements.iter().map(row)),
            )
        })?;
        // The figures are printed first, so that a page that cannot be written loses none of them.
        if let Some(path) = &self.html
            && let Err(error) = measured.write_html(path)
        {
            note(error);
            return Ok(1);
        }
        Ok(u8::from(!measured.ok))
    }
}

fn row(figure: &Measurement) -> [String; 6] {
    let amount = |value: f64| format!("{value:.*}", usize::from(value < 1000.0));
    let absent = if figure.unsupported { "unsupported" } else { "failed" };
    let of_peak =
        |(value, peak): (f64, f64)| format!("{} of {}", percent(value / peak), amount(peak));
    [
        figure.name.clone(),
        figure.value.map_or(absent.into(), |value| format!("{} {}", amount(value), figure.unit)),
        shown(figure.spread.map(|spread| format!("{:.1}%", 100.0 * spread))),
        shown(figure.value.zip(figure.peak).map(of_peak)),
        shown(figure.clock_mhz.map(f64::round)),
        joined(figure.method.iter().chain(&figure.note), "; ") + " ",
    ]
}
