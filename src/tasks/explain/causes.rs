//! What the table of messages tells the doctor about a step that has just failed.

use super::{Explanation, messages::MESSAGES, search};
use crate::{Code, base::text};

/// The last alternative in the column `flags` where no change of the setup helps.
const ONLY_THE_SOURCE: &str = "none";

/// An error that a tool's output names.
pub(crate) struct Cause {
    pub description: String,
    pub code: Option<Code>,
    pub fix: Option<String>,
    /// Flags of nvcc that may mend it, the likeliest first. One may have several words.
    pub flags: Vec<&'static str>,
    /// Whether the source has to change, unless one of those flags helps.
    pub is_in_source: bool,
    /// Whether it is a status of an API, whose name may also stand in a quoted line of source.
    pub is_status: bool,
}

impl Cause {
    fn of(found: Explanation) -> Self {
        let row = MESSAGES.iter().find(|row| row.name == found.name);
        let mut flags: Vec<_> = row.iter().flat_map(|row| &row.flags).map(String::as_str).collect();
        Self {
            is_in_source: flags.pop_if(|last| *last == ONLY_THE_SOURCE).is_some(),
            flags,
            is_status: !found.name.contains('-'),
            description: found.description,
            code: found.code,
            // The doctor must not send its user to the doctor.
            fix: found.fix.filter(|fix| !fix.contains("doctor")),
        }
    }
}

/// The causes in what a failed command has `said`, in their order there.
pub(crate) fn causes(said: &str) -> Vec<Cause> {
    let errors = text::join(said.lines().filter(|line| !line.contains("warning")), "\n");
    search::causes_in(&errors, false).into_iter().map(Cause::of).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_warning_or_a_bare_failure_is_no_cause() {
        let said = "a.cu(3): warning #20013-D: calling a constexpr __host__ function(\"f\") is not allowed\n\
            1 error detected in the compilation of \"a.cu\".";
        assert!(causes(said).is_empty());
        let found = causes(&said.replace("warning #20013-D", "error"));
        assert_eq!(found[0].flags, ["--expt-relaxed-constexpr"]);
    }

    #[test]
    fn whatever_was_removed_from_cuda_ends_the_search() {
        for row in MESSAGES.iter() {
            let (last, others) = row.flags.split_last().unzip();
            assert!(others.unwrap_or_default().iter().all(|flag| flag.starts_with('-')));
            let is_in_source = last.is_some_and(|last| last == ONLY_THE_SOURCE);
            assert!(is_in_source || last.is_none_or(|last| last.starts_with('-')), "{}", row.name);
            let is_gone = ["-removed", "-changed"].iter().any(|end| row.name.ends_with(end));
            assert!(is_in_source || !is_gone, "{}", row.name);
        }
    }
}
