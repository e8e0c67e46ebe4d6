//! Which releases can be installed, and which of them fit a machine.

use crate::{
    Arch, Code, Error, Version,
    base::{error::Result, text::join},
    model::arch::table,
};

/// The first release whose wheels hold nvcc.
pub(crate) const FIRST_IN_WHEELS: Version = Version::new(13, 0);
/// The newest release that cuprobe is tested with. It compiles with glibc 2.43.
pub(crate) const NEWEST_TESTED: Version = Version::new(13, 5);
/// conda-forge has nvcc from 12.0 on. Its packages for Windows are not used.
pub(super) const OLDEST: Version =
    if cfg!(windows) { FIRST_IN_WHEELS } else { Version::new(12, 0) };
const LAST_OF_12: Version = Version::new(12, 9);
/// Drivers report this version, but no toolkit has it.
const NEVER_RELEASED: Version = Version::new(12, 7);

pub(super) fn by_hand(release: Version) -> String {
    format!("install CUDA {release} from NVIDIA's archive of toolkits")
}

/// The releases that build for some archs, and whose machine code a driver runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Span {
    pub oldest: Version,
    pub newest: Option<Version>,
}

impl Span {
    /// Fails if cuprobe installs no such release. An arch that it does not know sets no limit.
    pub(crate) fn fitting(archs: &[Arch], driver: Option<Version>) -> Result<Self> {
        // The table has no releases for these.
        if let Some(old) = archs.iter().find(|arch| arch.capability().major < 5) {
            let message = format!("no toolkit that cuprobe installs builds for {old}");
            let fix =
                "install a release before CUDA 12 that has it, from NVIDIA's archive of toolkits";
            return Err(Error::new(Code::ArchUnsupported, message).with_fix(fix));
        }
        let spans = || archs.iter().filter_map(|arch| table::toolkit_span(*arch));
        let first = spans().map(|(first, _)| first).max();
        let last = spans().filter_map(|(_, last)| last).min();
        let oldest = first.map_or(OLDEST, |first| first.max(OLDEST));
        let listed = join(archs, " and ");
        if let Some(last) = last.filter(|last| *last < oldest) {
            let message = format!("no toolkit that cuprobe installs builds for {listed}");
            let fix = match first {
                Some(first) if first > last => format!(
                    "use CUDA {last} for the oldest of them, and {first} or later for the newest"
                ),
                _ => by_hand(last),
            };
            return Err(Error::new(Code::ArchUnsupported, message).with_fix(fix));
        }
        let Some(driver) = driver else { return Ok(Self { oldest, newest: last }) };
        if driver.major < oldest.major {
            let message = format!("the driver is for CUDA {driver}, too old for {oldest}");
            let mut fix = format!("update the driver to one for CUDA {oldest} or later");
            if first.is_none_or(|first| first <= driver) {
                fix += &format!(", or {}", by_hand(driver));
            }
            return Err(Error::new(Code::DriverTooOld, message).with_fix(fix));
        }
        let end_of_major =
            if driver.major == 12 { LAST_OF_12 } else { Version::new(driver.major, 99) };
        Ok(Self { oldest, newest: Some(last.map_or(end_of_major, |last| last.min(end_of_major))) })
    }

    pub(super) fn contains(self, release: Version) -> bool {
        release >= self.oldest && self.newest.is_none_or(|newest| release <= newest)
    }

    /// The release nearest to `wanted`. Where that is of a later major version than the driver,
    /// it is the driver's own, whose PTX is sure to run.
    pub(crate) fn nearest(self, wanted: Version, driver: Option<Version>) -> Version {
        let wanted = driver.filter(|driver| driver.major < wanted.major).unwrap_or(wanted);
        let release = wanted.release().min(self.newest.unwrap_or(wanted)).max(self.oldest);
        if release == NEVER_RELEASED { Version::new(12, 6) } else { release }
    }

    /// Its releases up to `newest`, as far as they come from the same source as that one.
    pub(super) fn up_to(self, newest: Option<Version>) -> Self {
        let all = Self { newest, ..self };
        if all.is_in_wheels() {
            Self { oldest: self.oldest.max(FIRST_IN_WHEELS), ..all }
        } else {
            all
        }
    }

    pub(super) fn is_in_wheels(self) -> bool {
        self.newest.is_none_or(|newest| newest >= FIRST_IN_WHEELS)
    }

    /// As pip and conda write it.
    pub(super) fn requirement(self) -> String {
        match self.newest {
            Some(newest) => format!(">={},<{}.{}", self.oldest, newest.major, newest.minor + 1),
            None => format!(">={}", self.oldest),
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn the_release_builds_for_every_gpu_and_runs_on_the_driver() {
        for (archs, driver, expected) in [
            ("90", "13.0", "13.0"),
            ("90", "12.8", "12.8"),
            ("90", "12.7", "12.6"),
            ("61", "13.0", "12.9"),
            ("61", "12.2", "12.2"),
            ("61 120", "13.0", "12.9"),
            ("120", "12.4", "12.8"),
            ("80", "11.8", "driver-too-old"),
            ("110", "12.9", "driver-too-old"),
            ("35", "11.4", "arch-unsupported"),
            ("61 110", "13.0", "arch-unsupported"),
        ] {
            let archs: Vec<Arch> = archs.split(' ').map(|arch| arch.parse().unwrap()).collect();
            let driver = driver.parse().ok();
            let chosen = match Span::fitting(&archs, driver) {
                Ok(span) => span.nearest(FIRST_IN_WHEELS, driver).to_string(),
                Err(refusal) => refusal.code().to_string(),
            };
            assert_eq!(chosen, expected, "{archs:?} on {driver:?}");
        }
    }
}
