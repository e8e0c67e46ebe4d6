//! Versions of toolkits, runtimes and the driver API.

use crate::{Code, Error};
use std::{fmt, str::FromStr};

/// A CUDA version such as `13.0` or `13.0.88`. It is ordered by number, so 12.10 follows 12.9.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Version {
    /// 13 in `13.0.88`.
    pub major: u32,
    /// 0 in `13.0.88`.
    pub minor: u32,
    /// 88 in `13.0.88`.
    pub patch: Option<u32>,
}

impl Version {
    /// The release `major.minor`.
    pub const fn new(major: u32, minor: u32) -> Self {
        Self { major, minor, patch: None }
    }

    /// This version without its patch number.
    pub const fn release(self) -> Self {
        Self::new(self.major, self.minor)
    }

    /// Decodes CUDA's integer form, in which 12090 is 12.9 and 0 means "no driver".
    pub(crate) fn from_encoded(number: u32) -> Option<Self> {
        (number >= 1000).then(|| Self::new(number / 1000, number % 1000 / 10))
    }

    /// Finds the `V13.0.88` that NVIDIA's tools print, in any locale.
    pub(crate) fn from_banner(text: &str) -> Option<Self> {
        text.split_whitespace()
            .filter_map(|word| word.strip_prefix('V')?.parse::<Self>().ok())
            .find(|version| version.patch.is_some())
    }
}

/// Parses plain decimal digits; `str::parse` alone would also take a sign.
pub(crate) fn digits(text: &str) -> Option<u32> {
    if text.bytes().all(|byte| byte.is_ascii_digit()) { text.parse().ok() } else { None }
}

impl FromStr for Version {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parts: Option<Vec<u32>> = text.trim().split('.').map(digits).collect();
        match parts.as_deref() {
            Some(&[major, minor]) => Ok(Self::new(major, minor)),
            Some(&[major, minor, patch]) => Ok(Self { major, minor, patch: Some(patch) }),
            _ => Err(Error::new(Code::BadParam, format!("{text:?} is not a CUDA version"))
                .with_fix("write it like 13.0 or 13.0.88")),
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)?;
        if let Some(patch) = self.patch {
            write!(f, ".{patch}")?;
        }
        Ok(())
    }
}

crate::base::json::as_text!(Version);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_version_survives_printing_and_orders_by_number() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let mut numbers = || (rng.u32(0..30), rng.u32(0..30), rng.u32(0..300));
            let (a, b) = (numbers(), numbers());
            let parse = |(x, y, z)| format!("{x}.{y}.{z}").parse::<Version>().unwrap();
            assert_eq!(parse(a).to_string(), format!("{}.{}.{}", a.0, a.1, a.2));
            assert_eq!(parse(a).cmp(&parse(b)), a.cmp(&b));
            let banner = format!("Version V2 tools, release {}.{}, V{}\n", a.0, a.1, parse(a));
            assert_eq!(Version::from_banner(&banner), Some(parse(a)));
        }
    }

    #[test]
    fn noise_is_refused_unless_it_is_two_or_three_numbers() {
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..20_000 {
            let text =
                crate::base::text::noise(&mut rng, &["1", "0", "9", ".", ".", "+", "-", "é"], 8);
            let parts: Vec<_> = text.split('.').collect();
            let numeric = |part: &&str| !part.is_empty() && part.chars().all(|c| c.is_numeric());
            let valid = (2..=3).contains(&parts.len()) && parts.iter().all(numeric);
            assert_eq!(text.parse::<Version>().is_ok(), valid, "{text:?}");
        }
        assert!("13.99999999999".parse::<Version>().is_err());
    }

    #[test]
    fn encoded_versions_keep_two_digit_minors() {
        assert_eq!(Version::from_encoded(12090), Some(Version::new(12, 9)));
        assert_eq!(Version::from_encoded(13100), Some(Version::new(13, 10)));
        assert_eq!(Version::from_encoded(0), None);
    }
}
