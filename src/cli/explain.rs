//! `cuprobe explain`.

use super::{GivenOptions, Printer, Runnable, format::joined};
use cuprobe::{Error, Explanation};
use serde_json::json;

#[derive(clap::Args)]
pub(super) struct ExplainCommand {
    /// A number (209), a name (cudaErrorNoDevice, CUDA_ERROR_NO_DEVICE) or a code (no-driver)
    #[arg(value_name = "CODE", allow_negative_numbers = true)]
    error: String,
}

impl Runnable for ExplainCommand {
    fn run(&self, options: GivenOptions<'_>, out: &Printer) -> Result<u8, Error> {
        let meanings = options.cuprobe()?.explain(&self.error)?;
        out.answer(json!({ "explanations": meanings, "warnings": [] }), &[], || {
            joined(meanings.chunk_by(|a, b| a.description == b.description).map(describe), "\n\n")
        })
    }
}

/// Several names with one meaning, as the driver and the runtime often have.
fn describe(synonyms: &[Explanation]) -> String {
    let first = &synonyms[0];
    let mut lines: Vec<_> = synonyms.iter().map(heading).collect();
    lines.push(format!("  means:  {}", first.description));
    // One of cuprobe's own codes is its heading already.
    if first.api.is_some()
        && let Some(code) = first.code
    {
        lines.push(format!("  code:   {code}"));
    }
    if let Some(fix) = &first.fix {
        lines.push(format!("  fix:    {fix}"));
    }
    lines.join("\n")
}

fn heading(meaning: &Explanation) -> String {
    match meaning.api.zip(meaning.number) {
        Some((api, number)) => format!("{} ({api} error {number})", meaning.name),
        None => meaning.name.clone(),
    }
}
