//! `cuprobe new`.

use super::{GivenOptions, Printer, Runnable, printer::named_file};
use cuprobe::{Error, Probe};
use serde_json::json;
use std::path::PathBuf;

#[derive(clap::Args)]
pub(super) struct NewCommand {
    /// The file to create; one that exists is left alone [default: print the text]
    file: Option<PathBuf>,
}

impl Runnable for NewCommand {
    fn run(&self, _: GivenOptions<'_>, out: &Printer) -> Result<u8, Error> {
        let body =
            |file: Option<&str>| json!({ "file": file, "text": Probe::STARTER, "warnings": [] });
        let Some(path) = named_file(&self.file) else {
            return out.answer(body(None), &[], || Probe::STARTER.into());
        };
        let mut path = path.to_owned();
        if path.extension().is_none() {
            path.set_extension("cu");
        }
        let _ = Probe::create(&path)?;
        let name = path.to_string_lossy();
        out.remark(format!("wrote {name}; its first lines say how to run it"));
        out.answer(body(Some(&name)), &[], String::new)
    }
}
