//! What `explain` finds in a log.

use cuprobe::{Cuprobe, Explanation};

pub fn found_in(log: impl AsRef<[u8]>) -> Vec<Explanation> {
    Cuprobe::new().explain_log(log.as_ref()).unwrap()
}

pub fn names_in(log: &str) -> Vec<String> {
    found_in(log).into_iter().map(|one| one.name).collect()
}
