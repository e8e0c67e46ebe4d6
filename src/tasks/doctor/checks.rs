//! The order of the checks, and which of them depend on which.

use super::report::{Check, Status};
use crate::{Event, host::reporter::Reporter, tasks::explain};

/// The checks that come first, with those that each needs.
const TOOLCHAIN: &[(&str, &[&str])] = &[
    ("temp-dir", &[]),
    ("toolkit", &["temp-dir"]),
    ("toolkit-agreement", &["toolkit"]),
    ("host-compiler", &["toolkit"]),
    ("targets", &["host-compiler", "toolkit", "devices"]),
    ("compile", &["targets"]),
    ("link", &["compile"]),
];

const GPU: &[(&str, &[&str])] = &[
    ("driver", &["temp-dir"]),
    ("driver-version", &["driver", "host-compiler"]),
    ("devices", &["driver"]),
    ("kernel", &["link", "devices", "driver-version"]),
    ("ptx-jit", &["kernel"]),
];

const REAL_CODE: &[(&str, &[&str])] =
    &[("headers", &["link"]), ("host-program", &["headers"]), ("search-paths", &["link"])];

const UNKNOWN_CAUSE: &str = "no cause was found, and the message is none that cuprobe knows; \
    search for its first line, or add --markdown to get a page for a bug report";

fn needs(id: &str) -> &'static [&'static str] {
    match TOOLCHAIN.iter().chain(GPU).chain(REAL_CODE).find(|(name, _)| *name == id) {
        Some((_, needs)) => needs,
        None if ["python", "pytorch"].contains(&id) => &["temp-dir"],
        None if id == "pytorch-extension" => &["pytorch", "host-program"],
        None => &["host-program"],
    }
}

/// The checks that every report has, in order. A recorded driver can be checked with no GPU.
pub(super) fn usual_ids(compile_only: bool, has_recorded_driver: bool) -> Vec<&'static str> {
    let is_made = |id: &&str| !compile_only || (has_recorded_driver && *id == "driver-version");
    let ids = |checks: &'static [(&'static str, _)]| checks.iter().map(|(id, _)| *id);
    let real_code = ids(REAL_CODE).filter(|id| *id != "search-paths" || cfg!(target_os = "linux"));
    ids(TOOLCHAIN).chain(ids(GPU).filter(is_made)).chain(real_code).collect()
}

/// The checks that come before those of a Python environment, if nothing else is asked.
pub(super) fn ids_without_toolkit(asks_driver: bool) -> Vec<&'static str> {
    if asks_driver { vec!["temp-dir", "driver", "devices"] } else { vec!["temp-dir"] }
}

/// The checks that have been made so far.
pub(crate) struct Checks {
    made: Vec<Check>,
    /// Those that the report will have, in order.
    ids: Vec<&'static str>,
    reporter: Reporter,
}

impl Checks {
    pub(super) fn new(reporter: &Reporter, ids: Vec<&'static str>) -> Self {
        Self { made: Vec::new(), ids, reporter: reporter.clone() }
    }

    /// For another thread. Its checks count as progress once they go to [`add_all`](Self::add_all).
    pub(super) fn uncounted() -> Self {
        Self::new(&Reporter::new(None), Vec::new())
    }

    /// Records a check, and says whether those that need it may go ahead.
    pub(crate) fn add(&mut self, check: Check) -> bool {
        let may_go_on = !check.blocks_others();
        self.made.push(check);
        let done = self.ids.iter().filter(|id| self.get(id).is_some()).count();
        self.reporter.tell(Event::Step { verb: "checked", done, total: self.ids.len() });
        may_go_on
    }

    /// For checks that were not known beforehand. They come last.
    pub(super) fn append(&mut self, checks: Vec<Check>) {
        for check in checks {
            self.ids.retain(|id| *id != check.id);
            self.ids.push(check.id);
            self.add(check);
        }
    }

    pub(super) fn add_all(&mut self, others: Self) {
        for check in others.made {
            self.add(check);
        }
    }

    pub(super) fn first_failure(&self) -> Option<&Check> {
        self.made.iter().find(|check| check.blocks_others())
    }

    fn get(&self, id: &str) -> Option<&Check> {
        self.made.iter().find(|check| check.id == id)
    }

    /// Whether the check was made, and did not fail for cuprobe's own builds.
    pub(super) fn has_passed(&self, id: &str) -> bool {
        self.get(id).is_some_and(|check| !check.blocks_others())
    }

    /// The failed check that kept `id` from being made.
    fn blocker(&self, id: &str) -> Option<&Check> {
        needs(id).iter().find_map(|need| match self.get(need) {
            Some(check) if check.blocks_others() => Some(check),
            Some(_) => None,
            None => self.blocker(need),
        })
    }

    fn skipped(&self, id: &'static str) -> Check {
        let cause = match self.blocker(id).or(self.first_failure()) {
            Some(failed) => failed.id,
            None => "an earlier check",
        };
        Check::plain(id, Status::Skip, format!("{cause} failed"))
    }

    /// The checks of the report, with a skip for each one that was not made.
    pub(super) fn complete(self, strict: bool) -> Vec<Check> {
        let mut all = Vec::new();
        for id in &self.ids {
            let mut check = self.get(id).cloned().unwrap_or_else(|| self.skipped(id));
            if strict && check.status == Status::Warn {
                check.status = Status::Fail;
            }
            if check.lacks_fix() {
                let seen =
                    format!("{}\n{}", check.message, check.evidence.as_deref().unwrap_or_default());
                check.explain(explain::causes(&seen));
            }
            if check.lacks_fix() {
                check.fix = Some(UNKNOWN_CAUSE.into());
            }
            all.push(check);
        }
        all
    }
}
