//! Any bytes must give an answer that adds up, or an error that blames the file.

#![no_main]

use cuprobe::{Code, Cuprobe};
use std::sync::LazyLock;
use tempfile::NamedTempFile;

// Only under such a name is a file taken for a COFF object.
static FILE: LazyLock<NamedTempFile> =
    LazyLock::new(|| NamedTempFile::with_suffix(".o").expect("a temporary file"));

static CUPROBE: LazyLock<Cuprobe> = LazyLock::new(|| {
    let cuprobe = Cuprobe::new().env_clear().no_cache(true);
    cuprobe.targets("75,90,120".parse().expect("a list")).driver(cuprobe::Version::new(12, 8))
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    std::fs::write(FILE.path(), bytes).expect("room for the file");
    match CUPROBE.inspect(&[FILE.path()]) {
        Ok(answer) => {
            let modules: usize = answer.files.iter().map(|file| file.modules).sum();
            for verdict in &answer.verdicts {
                assert_eq!(verdict.native + verdict.jit + verdict.missing + verdict.empty, modules);
            }
        }
        Err(error) => {
            assert!(matches!(error.code(), Code::BadBinary | Code::LimitExceeded), "{error}");
        }
    }
});
