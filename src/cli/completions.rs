use super::{commands, output::Output};
use clap_complete::Shell;
use cuprobe::Error;
use serde_json::json;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The shell to write a script for
    shell: Shell,
}

pub(super) fn run(args: &Args, out: &Output) -> Result<u8, Error> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut commands::whole_parser(), "cuprobe", &mut script);
    let text = String::from_utf8_lossy(&script);
    out.answer(json!({ "text": text, "warnings": [] }), &[], || text.to_string())
}
