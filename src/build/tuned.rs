//! A tuned file in a build: one point as constants, or all winners as functions.

use super::{Cuda, cargo, crate_wide};
use crate::{
    Code, Config, DispatchOptions, Error, Format, Tuned, TunedChoice, base::error::Result,
    host::files, plan::tuned::file::TunedFile, tune::dispatch,
};
use std::path::Path;

fn stem_for(file: &Path, choice: &TunedChoice) -> String {
    let kernel = choice.kernel.as_ref().map(|name| format!("_{name}")).unwrap_or_default();
    file.file_stem().unwrap_or_default().to_string_lossy().into_owned() + &kernel
}

/// It comes first, since a script may go on without a point, until the file has one that holds.
fn watch(file: &Path) -> Result<()> {
    cargo::directive("rerun-if-changed", file);
    for source in TunedFile::read(file)?.sources(file) {
        cargo::directive("rerun-if-changed", source);
    }
    Ok(())
}

impl Cuda {
    /// Links the winners that `cuprobe tune --save` has recorded, for all their GPUs and sizes.
    ///
    /// For `tuned.json` with a kernel `matmul`, `$OUT_DIR/tuned_dispatch.rs` gets the function
    /// `launch_matmul`. It takes the kernel's arguments and a stream, and gives a `Result`.
    ///
    /// # Errors
    ///
    /// Those of [`Cuprobe::dispatch`](crate::Cuprobe::dispatch); `compile-failed`; `write-failed`.
    pub fn link_tuned(&self, file: impl AsRef<Path>, options: &DispatchOptions) -> Result<()> {
        let file = file.as_ref();
        watch(file)?;
        let name = stem_for(file, &options.choice) + "_dispatch";
        let [source, rust] = ["cpp", "rs"].map(|it| self.out_dir.join(format!("{name}.{it}")));
        files::write_if_changed(&rust, &dispatch::in_rust(file, &options.choice)?)?;
        crate_wide::note_output(rust);
        // On docs.rs there is no target, and nothing is linked.
        if self.config.targets.is_empty() {
            return Ok(());
        }
        let dispatch = self.probe.dispatch(file, options)?;
        cargo::warn(&dispatch.warnings);
        dispatch.write(&source)?;
        let mut build = cc::Build::new();
        build.cpp(true).std("c++17").file(source).try_compile(&name).map_err(|cause| {
            Error::new(
                Code::CompileFailed,
                format!("the winners' host code does not compile: {cause}"),
            )
            .with_fix("install a C++ compiler, or name it in CXX")
        })
    }

    /// Writes the point that a tuned file has for this build's GPU.
    ///
    /// For `tuned.json` with a parameter `BLOCK`, `$OUT_DIR/tuned.rs` gets `TUNED_BLOCK: i64`, and
    /// `tuned.h` gets `CUPROBE_TUNED_BLOCK`. Call it before compiling what includes that header.
    ///
    /// # Errors
    ///
    /// Those of [`Config::with_tuned`]; `bad-param` if the file is named `cuprobe.json`;
    /// `write-failed`.
    pub fn write_tuned(&self, file: impl AsRef<Path>) -> Result<Tuned> {
        self.write_tuned_for(file, &TunedChoice::default())
    }

    /// Like [`write_tuned`](Self::write_tuned), for one kernel and size of a file that has several.
    /// With a kernel named, the files are `tuned_KERNEL.rs` and `tuned_KERNEL.h`.
    pub fn write_tuned_for(&self, file: impl AsRef<Path>, choice: &TunedChoice) -> Result<Tuned> {
        let file = file.as_ref();
        let stem = stem_for(file, choice);
        if stem == "cuprobe" {
            let message = "the tuned constants would overwrite cuprobe.rs and cuprobe.h";
            return Err(
                Error::new(Code::BadParam, message).with_fix("rename the file, as to tuned.json")
            );
        }
        watch(file)?;
        let config =
            Config { warnings: Vec::new(), ..self.config.clone() }.with_tuned_for(file, choice)?;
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
