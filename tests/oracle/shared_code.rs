//! Holds the machine code of variants that shared a compile against that of one nvcc for each.

use object::{Object, ObjectSection};
use serde_json::Value;
use std::{fs, path::Path, process::Command};

/// The body of a launcher that copies the files of each run of variants into `$KEEP`.
pub const KEEPER: &str = r#"for word; do case $word in CUPROBE_VARIANTS=*) cp "${word#*=}"/* "$KEEP";; esac; done; exec "$@""#;

fn instructions(cubin: &Path, symbol: &str) -> Vec<u8> {
    let bytes = fs::read(cubin).unwrap();
    let elf = object::File::parse(&*bytes).unwrap();
    elf.section_by_name(&format!(".text.{symbol}")).unwrap().data().unwrap().to_vec()
}

/// Compares each of `runs`, whose files are in `kept`.
/// `nvcc` gives a command that names the source and the target.
pub fn compare(kept: &Path, runs: &[Value], nvcc: &(dyn Fn() -> Command + Sync)) {
    let list = fs::read_to_string(kept.join("variants")).unwrap();
    let words: Vec<_> = list.split('\0').collect();
    let starts: Vec<_> = (0..words.len()).filter(|at| words[*at].ends_with(".cubin")).collect();
    assert_eq!(starts.len(), runs.len());
    let check = |at: usize, run: &Value| {
        let params = run["params"].as_object().unwrap();
        let alone = kept.join(format!("alone-{at}"));
        let macros = params.iter().map(|(name, value)| format!("-D{name}={value}"));
        assert!(nvcc().args(macros).args(["-cubin", "-o"]).arg(&alone).status().unwrap().success());
        let shared = instructions(&kept.join(words[at]), words[at + 2 * params.len() + 3]);
        assert!(
            shared == instructions(&alone, run["kernel"]["symbol"].as_str().unwrap()),
            "{params:?}"
        );
    };
    let pairs: Vec<_> = starts.iter().zip(runs).collect();
    for some in pairs.chunks(std::thread::available_parallelism().unwrap().get()) {
        std::thread::scope(|scope| {
            some.iter().for_each(|(at, run)| drop(scope.spawn(|| check(**at, run))))
        });
    }
}
