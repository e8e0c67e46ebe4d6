//! `cuprobe completions`.

use super::{GivenOptions, Printer, Runnable, commands};
use clap_complete::Shell;
use cuprobe::Error;
use serde_json::json;

#[derive(clap::Args)]
pub(super) struct CompletionsCommand {
    /// The shell to write a script for
    shell: Shell,
}

impl Runnable for CompletionsCommand {
    fn run(&self, _: GivenOptions<'_>, out: &Printer) -> Result<u8, Error> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut commands::whole_parser(), "cuprobe", &mut script);
        let text = String::from_utf8_lossy(&script);
        out.answer(json!({ "text": text, "warnings": [] }), &[], || text.to_string())
    }
}
