//! An outcome as a cache entry: a line of JSON, and then the product's bytes.

use super::{
    Built, MovableDirs, Outcome, Rejection,
    inputs::{self, Inputs},
};
use serde_json::json;

struct Header {
    /// The files that the compile read, and their identity at the time.
    files: Vec<String>,
    identity: String,
    diagnostics: String,
    ptx: String,
    /// The command, if the compile was rejected.
    rejected: Option<String>,
    may_differ: bool,
}

crate::base::json::from_object!(
    Header,
    or_none { files, identity, diagnostics, ptx, rejected, may_differ }
);

/// Whether a failed compile's diagnostics are a verdict, which another try would repeat.
fn is_verdict(diagnostics: &str) -> bool {
    // To nvcc's front end, a file that it cannot read or write is a "catastrophic error".
    let passing_faults = ["catastrophic error", "Input/output error", "Stale file handle"];
    diagnostics.contains("error") && !passing_faults.iter().any(|fault| diagnostics.contains(fault))
}

/// The entry for an outcome that is known to follow from `inputs`; otherwise `None`.
pub(super) fn encode(dirs: MovableDirs<'_>, inputs: &Inputs, outcome: &Outcome) -> Option<Vec<u8>> {
    let Inputs { files, identity, .. } = inputs;
    // A file that changed during the compile may have been read in either state.
    if inputs::identity_of(files) != *identity {
        return None;
    }
    let (diagnostics, ptx, rejected, bytes): (_, &str, _, &[u8]) = match outcome {
        Outcome::Built(built) => (&built.diagnostics, &built.ptx, None, &built.bytes),
        Outcome::Rejected(rejection) if is_verdict(&rejection.diagnostics) => {
            (&rejection.diagnostics, "", Some(&rejection.command), &[])
        }
        _ => return None,
    };
    // If the compile did not stop where the survey did, it read files that are not listed.
    if inputs.stopped_at.is_some()
        && inputs.stopped_at.as_deref() != inputs::first_error(diagnostics)
    {
        return None;
    }
    // A last guard against a way for a path into the product that `movable` does not know.
    if inputs.unkeyed_dirs.iter().any(|dir| String::from_utf8_lossy(bytes).contains(dir)) {
        return None;
    }
    let diagnostics = dirs.hide(diagnostics.clone());
    let header = json!({
        "files": files, "identity": identity,
        "diagnostics": diagnostics, "ptx": ptx, "rejected": rejected,
        "may_differ": matches!(outcome, Outcome::Built(built) if built.may_differ),
    });
    Some([header.to_string().as_bytes(), b"\n", bytes].concat())
}

/// The outcome in an entry, unless a file that it was made from has changed.
pub(super) fn decode(dirs: MovableDirs<'_>, mut entry: Vec<u8>) -> Option<Outcome> {
    let bytes = entry.split_off(entry.iter().position(|byte| *byte == b'\n')? + 1);
    let Header { files, identity, diagnostics, ptx, rejected, may_differ } =
        serde_json::from_str(str::from_utf8(&entry).ok()?).ok()?;
    if inputs::identity_of(&files) != identity {
        return None;
    }
    let diagnostics = dirs.restore(diagnostics);
    Some(match rejected {
        Some(command) => Outcome::Rejected(Rejection { command, diagnostics }),
        None => Outcome::Built(Built { bytes, ptx, diagnostics, may_differ }),
    })
}
