//! `cuprobe new`.

use super::{GivenOptions, Printer, Runnable, printer::named_file};
use cuprobe::{Error, Probe, TuneSpec};
use serde_json::json;
use std::path::PathBuf;

#[derive(clap::Args)]
pub(super) struct NewCommand {
    /// The probe to create or, as x.toml, a spec and its kernel; a file that exists is left alone [default: print the text]
    file: Option<PathBuf>,
}

impl Runnable for NewCommand {
    fn run(&self, _: GivenOptions<'_>, out: &Printer) -> Result<u8, Error> {
        let body =
            |file: Option<&str>, text: &str| json!({ "file": file, "text": text, "warnings": [] });
        let Some(path) = named_file(&self.file) else {
            return out.answer(body(None, Probe::STARTER), &[], || Probe::STARTER.into());
        };
        let mut path = path.to_owned();
        if path.extension().is_none() {
            path.set_extension("cu");
        }
        let name = path.to_string_lossy();
        if path.extension().is_some_and(|extension| extension == "toml") {
            let text = TuneSpec::create(&path)?;
            let source = path.with_extension("cu");
            out.remark(format!(
                "wrote {name} and {}; `cuprobe tune` runs the first",
                source.display()
            ));
            return out.answer(body(Some(&name), &text), &[], String::new);
        }
        let _ = Probe::create(&path)?;
        out.remark(format!("wrote {name}; its first lines say how to run it"));
        out.answer(body(Some(&name), Probe::STARTER), &[], String::new)
    }
}
