//! For a caller that compiles many sources as one, and has each part assembled and cached by itself.

use super::{
    Compiler, Job, MovableDirs, Outcome, Product,
    dryrun::Dryrun,
    entry,
    inputs::Inputs,
    tracker::{InputTracker, JobInputs},
};
use crate::{
    Event,
    base::error::Result,
    host::{cache::Key, files, parallel},
};
use std::{ffi::OsString, path::Path, sync::Arc};

/// With one of these, ptxas makes code that depends on the rest of its file, or on a link.
const WHOLE_FILE_FLAGS: [&str; 6] =
    ["--compile-only", "-c", "-g", "--device-debug", "--extensible-whole-program", "-ewp"];

/// What the parts have in common.
pub(crate) struct CommonInputs {
    /// `None` if nothing may be cached.
    inputs: Option<Inputs>,
    pub read: Arc<JobInputs>,
    /// What nvcc would tell ptxas; `None` if a part cannot be assembled by itself.
    pub ptxas_flags: Option<Vec<OsString>>,
}

fn ptxas_flags(plan: &Dryrun) -> Option<Vec<OsString>> {
    let last = plan.steps.last().filter(|_| !plan.hides_inputs)?;
    let [program, flags @ .., _ptx, option, _cubin] = &last.words[..] else { return None };
    let is_plain = files::name(Path::new(program)) == "ptxas"
        && option == "-o"
        && !flags.iter().any(|flag| WHOLE_FILE_FLAGS.contains(&flag.as_str()));
    is_plain.then(|| flags.iter().map(Into::into).collect())
}

impl Compiler<'_> {
    /// `job` is for a cubin, and includes every header that a part does.
    pub(crate) fn common_inputs(&self, job: &Job<'_>) -> Result<CommonInputs> {
        debug_assert_eq!(job.product, Product::Cubin);
        let workspace = self.lay_out(job)?;
        let plan =
            || workspace.command()?.args(["--dryrun"]).run_tool(self.system, &workspace.scratch);
        let (plan, survey) = parallel::both(plan, || Inputs::ask(&workspace));
        let (inputs, seen) = survey?;
        let untracked = InputTracker::default();
        Ok(CommonInputs {
            inputs: inputs.filter(|_| self.system.cache.is_usable()),
            read: self.tracker.unwrap_or(&untracked).add(self.key(job), self.nvcc, &seen),
            ptxas_flags: ptxas_flags(&Dryrun::parse(&plan?.stderr)).filter(|_| !seen.has_stopped),
        })
    }

    fn key_of_part(&self, inputs: &Inputs, part: &Job<'_>) -> Key {
        self.key(part).text("part").key(inputs.digest)
    }

    /// `part` is the job that would compile it with no other.
    pub(crate) fn cached_part(&self, common: &CommonInputs, part: &Job<'_>) -> Option<Outcome> {
        let key = self.key_of_part(common.inputs.as_ref()?, part);
        let outcome = entry::decode(MovableDirs::default(), self.system.cache.get(key)?)?;
        self.system.tell(Event::Cached("compiling a variant"));
        Some(outcome)
    }

    pub(crate) fn keep_part(&self, common: &CommonInputs, part: &Job<'_>, outcome: &Outcome) {
        if let Some(inputs) = &common.inputs
            && let Some(entry) = entry::encode(MovableDirs::default(), inputs, outcome)
        {
            self.system.cache.put(self.key_of_part(inputs, part), &entry);
        }
    }
}
