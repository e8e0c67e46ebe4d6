//! What cuobjdump finds in a file, in a form that can be compared with what `inspect` does.

use serde_json::Value;
use std::{collections::BTreeMap, path::Path, process::Command};

/// The number of images by kind and target, such as `sass sm_90a`.
pub type Counts = BTreeMap<String, u64>;

/// From its plain dump, since `--list-elf` leaves out LTO code and the `f` of a target.
pub fn counts(cuobjdump: &Path, flags: &[&str], file: &Path) -> Counts {
    let output = Command::new(cuobjdump).args(flags).arg(file).output().unwrap();
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() || complaint.contains("does not contain"), "{complaint}");
    let mut counts = Counts::new();
    let mut kind = "";
    for line in String::from_utf8_lossy(&output.stdout).lines().map(str::trim) {
        match line {
            "Fatbin elf code:" => kind = "sass",
            "Fatbin ptx code:" => kind = "ptx",
            "Fatbin nvvm code:" => kind = "lto",
            _ => {}
        }
        if let Some(arch) = line.strip_prefix("arch = ") {
            *counts.entry(format!("{kind} {arch}")).or_default() += 1;
        }
    }
    counts
}

/// The same from these lists of targets in `inspect`'s `files`.
pub fn inspected<'a>(files: impl IntoIterator<Item = &'a Value>, lists: &[&str]) -> Counts {
    let mut counts = Counts::new();
    for file in files {
        for target in lists.iter().flat_map(|list| file[list].as_array().unwrap()) {
            let [kind, arch] = ["kind", "arch"].map(|field| target[field].as_str().unwrap());
            *counts.entry(format!("{kind} {arch}")).or_default() +=
                target["images"].as_u64().unwrap();
        }
    }
    counts
}
