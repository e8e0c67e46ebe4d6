//! Runs on a machine that is short of something.

use super::*;

pub const PROBE: &str = "__global__ void k() {}\nint main() { printf(\"%d\", N); }";

/// The run either succeeded or named `limit`. It says which.
#[track_caller]
pub fn answers_or_names(run: &Run, limit: &str) -> bool {
    assert!(!run.stderr.contains("panicked"), "{run:#?}");
    let answer = run.json();
    for blame in
        ["toolkit-broken", "toolkit-mixed", "host-compiler-", "nvcc-not-found", "compile-failed"]
    {
        assert!(!mentions(&answer, &format!("\"code\":\"{blame}")), "{run:#?}");
    }
    let names_it = mentions(&answer, "out-of-resources") && mentions(&answer, limit);
    assert!(run.status == 0 || names_it, "{run:#?}");
    run.status == 0
}
