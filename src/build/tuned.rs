//! A tuned point as constants of a build.

use super::{Cuda, cargo, crate_wide};
use crate::{Config, Format, Tuned, base::error::Result, host::files, plan::tuned::TunedFile};
use std::path::Path;

impl Cuda {
    /// Writes the point that a file of `cuprobe run --save` has for this build's GPU.
    ///
    /// For `tuned.json` with a parameter `BLOCK`, `$OUT_DIR/tuned.rs` gets `TUNED_BLOCK: i64`, and
    /// `tuned.h` gets `CUPROBE_TUNED_BLOCK`. Call it before compiling what includes that header.
    ///
    /// # Errors
    ///
    /// Those of [`Config::with_tuned`]; `bad-param` if the file is named `cuprobe.json`;
    /// `write-failed`.
    pub fn write_tuned(&self, file: impl AsRef<Path>) -> Result<Tuned> {
        let file = file.as_ref();
        let stem = file.file_stem().unwrap_or_default().to_string_lossy();
        if stem == "cuprobe" {
            let message = "the tuned constants would overwrite cuprobe.rs and cuprobe.h";
            return Err(crate::Error::new(crate::Code::BadParam, message)
                .with_fix("rename the file, as to tuned.json"));
        }
        // First, since a script may go on without a point, until the file has one that holds.
        cargo::directive("rerun-if-changed", file);
        for source in TunedFile::read(file)?.sources(file) {
            cargo::directive("rerun-if-changed", source);
        }
        let config = Config { warnings: Vec::new(), ..self.config.clone() }.with_tuned(file)?;
        cargo::warn(&config.warnings);
        let tuned = config.tuned.expect("with_tuned sets it");
        for (format, extension, head) in [
            (Format::Rust, "rs", "// Written by cuprobe.\n"),
            (Format::C, "h", "/* Written by cuprobe. */\n"),
        ] {
            let text = head.to_owned() + &tuned.definitions(format);
            files::write_if_changed(&self.out_dir.join(format!("{stem}.{extension}")), &text)?;
        }
        crate_wide::note_output(self.out_dir.join(format!("{stem}.rs")));
        Ok(tuned)
    }
}
