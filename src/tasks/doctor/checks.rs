//! The order of the checks, and which of them depend on which.

use super::{
    DoctorOptions,
    report::{Check, Status},
};

/// Every check in order, with those that it needs.
const CHECKS: &[(&str, &[&str])] = &[
    ("temp-dir", &[]),
    ("toolkit", &["temp-dir"]),
    ("toolkit-agreement", &["toolkit"]),
    ("host-compiler", &["toolkit"]),
    ("targets", &["host-compiler", "toolkit", "devices"]),
    ("compile", &["targets"]),
    ("link", &["compile"]),
    ("driver", &["temp-dir"]),
    ("driver-version", &["driver", "host-compiler"]),
    ("devices", &["driver"]),
    ("kernel", &["link", "devices", "driver-version"]),
    ("ptx-jit", &["kernel"]),
];

/// How many of those, from the start, need no GPU.
const COMPILE_CHECKS: usize = 7;

/// The checks that have been made so far.
#[derive(Default)]
pub(super) struct Checks(Vec<Check>);

impl Checks {
    /// Records a check, and says whether those that need it may go ahead.
    pub(super) fn add(&mut self, check: Check) -> bool {
        let may_go_on = check.status != Status::Fail;
        self.0.push(check);
        may_go_on
    }

    pub(super) fn add_all(&mut self, others: Self) {
        self.0.extend(others.0);
    }

    pub(super) fn first_failure(&self) -> Option<&Check> {
        self.0.iter().find(|check| check.status == Status::Fail)
    }

    fn get(&self, id: &str) -> Option<&Check> {
        self.0.iter().find(|check| check.id == id)
    }

    /// The failed check that kept `id` from being made.
    fn blocker(&self, id: &str) -> Option<&Check> {
        let (_, needs) = CHECKS.iter().find(|(name, _)| *name == id)?;
        needs.iter().find_map(|need| match self.get(need) {
            Some(check) if check.status == Status::Fail => Some(check),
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

    /// Puts the checks in order, with a skip for each one that was not made.
    pub(super) fn complete(self, options: &DoctorOptions) -> Vec<Check> {
        let count = if options.compile_only { COMPILE_CHECKS } else { CHECKS.len() };
        let mut all = Vec::new();
        for (id, _) in &CHECKS[..count] {
            let mut check = self.get(id).cloned().unwrap_or_else(|| self.skipped(id));
            if options.strict && check.status == Status::Warn {
                check.status = Status::Fail;
            }
            all.push(check);
        }
        all
    }
}
