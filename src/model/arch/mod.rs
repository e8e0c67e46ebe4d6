//! Compute capabilities and compile targets.

pub(crate) mod list;
pub(crate) mod table;

use super::version::digits;
use crate::{Code, Error};
use std::{fmt, str::FromStr};

/// A GPU's compute capability, written `9.0`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Capability {
    /// 12 in `12.1`.
    pub major: u32,
    /// 1 in `12.1`.
    pub minor: u32,
}

impl Capability {
    /// Jetson Orin's. It runs the machine code of earlier GPUs, and no other GPU runs its own.
    pub(crate) const ORIN: Self = Self::new(8, 7);
    /// From this release on, Orin has the software of other ARM machines, and runs their machine code.
    pub(crate) const FIRST_COMMON_ORIN_DRIVER: crate::Version = crate::Version::new(13, 2);

    /// The capability `major.minor`.
    pub const fn new(major: u32, minor: u32) -> Self {
        Self { major, minor }
    }

    /// The same capability, if the numbers can be one.
    pub(crate) fn checked(major: u32, minor: u32) -> Option<Self> {
        ((1..100).contains(&major) && minor < 10).then_some(Self::new(major, minor))
    }

    /// CUDA 13 renamed 10.1 to 11.0; both mean the same GPUs.
    pub(crate) fn canonical(self) -> Self {
        if self == Self::new(10, 1) { Self::new(11, 0) } else { self }
    }

    /// Whether only GPUs that share the host's memory have it: those of Jetson, DRIVE and GB10.
    pub(crate) fn is_integrated(self) -> bool {
        self.is_apart() || matches!((self.major, self.minor), (8, 7) | (10, 1) | (11, 0) | (12, 1))
    }

    /// Machine code does not carry over to or from the Jetson GPUs before Orin.
    fn is_apart(self) -> bool {
        matches!((self.major, self.minor), (3, 2) | (5, 3) | (6, 2) | (7, 2))
    }
}

impl FromStr for Capability {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        if let Some((major, minor)) = text.split_once('.')
            && minor.len() == 1
            && let (Some(major), Some(minor)) = (digits(major), digits(minor))
            && let Some(capability) = Self::checked(major, minor)
        {
            return Ok(capability);
        }
        Err(bad_arch(text, "is not a compute capability such as 9.0"))
    }
}

impl fmt::Display for Capability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

/// Which instructions a target may use, and so which GPUs run it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Variant {
    /// `sm_100`: what later GPUs keep.
    Plain,
    /// `sm_100a`: all that this one capability has.
    Specific,
    /// `sm_100f`: what later members of the family keep.
    Family,
}

impl Variant {
    fn first_major(self) -> u32 {
        match self {
            Self::Plain => 0,
            Self::Specific => 9,
            Self::Family => 10,
        }
    }
}

/// One compile target, written `sm_90a`.
///
/// ```
/// # use cuprobe::Arch;
/// let arch: Arch = "9.0a".parse()?;
/// assert_eq!(arch, "sm_90a".parse()?);
/// assert_eq!(arch.capability().to_string(), "9.0");
/// # Ok::<(), cuprobe::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Arch {
    capability: Capability,
    variant: Variant,
}

impl Arch {
    /// The capability that this target is for.
    pub const fn capability(self) -> Capability {
        self.capability
    }

    /// The meaning of its suffix.
    pub const fn variant(self) -> Variant {
        self.variant
    }

    /// The target that a built file writes as the number 90, if there can be one.
    pub(crate) fn from_number(number: u32, variant: Variant) -> Option<Self> {
        Some(Self { capability: Capability::checked(number / 10, number % 10)?, variant })
    }

    /// Whether a GPU of `capability` runs machine code built for this target.
    pub fn runs_on(self, capability: Capability) -> bool {
        let (ours, theirs) = (self.capability.canonical(), capability.canonical());
        let inherits = ours.major == theirs.major && ours.minor < theirs.minor;
        let is_apart = ours == Capability::ORIN || ours.is_apart() || theirs.is_apart();
        let portable = self.variant != Variant::Specific && !is_apart;
        ours == theirs || (inherits && portable)
    }

    /// Whether `--arch` with this target means a GPU of `capability`.
    pub(crate) fn selects(self, capability: Capability) -> bool {
        match self.variant {
            Variant::Family => self.runs_on(capability),
            _ => self.capability.canonical() == capability.canonical(),
        }
    }

    /// The `a` target in place of a plain one, if the capability is new enough to have it.
    pub(crate) fn specific(self) -> Self {
        let exists = self.variant == Variant::Plain
            && self.capability.major >= Variant::Specific.first_major();
        if exists { Self { variant: Variant::Specific, ..self } } else { self }
    }

    /// The same, unless a toolkit whose targets are `offered` is too old to have that one.
    pub(crate) fn specific_among(self, offered: &[Self]) -> Self {
        let has = |arch: Self| {
            offered.contains(&arch) || arch.renamed().is_some_and(|name| offered.contains(&name))
        };
        if has(self) && !has(self.specific()) { self } else { self.specific() }
    }

    /// `90a`: the part that follows `sm_` and `compute_`.
    pub(crate) fn number(self) -> String {
        let Capability { major, minor } = self.capability;
        format!("{major}{minor}{}", self.suffix())
    }

    pub(crate) fn suffix(self) -> &'static str {
        match self.variant {
            Variant::Plain => "",
            Variant::Specific => "a",
            Variant::Family => "f",
        }
    }

    /// The value of `__CUDA_ARCH__` in code built for this target.
    pub(crate) fn macro_value(self) -> u32 {
        self.capability.major * 100 + self.capability.minor * 10
    }

    /// The same GPUs under their name on the other side of CUDA 13's rename.
    pub(crate) fn renamed(self) -> Option<Self> {
        let (old, new) = (Capability::new(10, 1), Capability::new(11, 0));
        if self.capability == old {
            Some(Self { capability: new, ..self })
        } else if self.capability == new {
            Some(Self { capability: old, ..self })
        } else {
            None
        }
    }
}

impl From<Capability> for Arch {
    fn from(capability: Capability) -> Self {
        Self { capability, variant: Variant::Plain }
    }
}

fn bad_arch(text: &str, why: &str) -> Error {
    let shown: String = text.chars().take(60).collect();
    Error::new(Code::BadArch, format!("{shown:?} {why}"))
        .with_fix("write a target like 90, 9.0, sm_90a or 100f")
}

fn parse_capability(text: &str, number: &str) -> Result<Capability, Error> {
    let malformed = || bad_arch(text, "is not a CUDA architecture");
    let capability = match digits(number) {
        Some(_) if number.starts_with('0') => return Err(malformed()),
        Some(short @ 0..20) => {
            return Err(bad_arch(text, "is ambiguous: it has no minor version")
                .with_fix(format!("write {short}.0 or {short}0 for capability {short}.0")));
        }
        Some(large @ 300..3000) if large % 10 == 0 => {
            return Err(bad_arch(text, "looks like a value of __CUDA_ARCH__")
                .with_fix(format!("write {}", large / 10)));
        }
        Some(packed) => Capability::new(packed / 10, packed % 10),
        None => number.parse().map_err(|_| malformed())?,
    };
    // Wide enough for decades of GPUs that no table knows, yet `90.0` is caught.
    if (2..30).contains(&capability.major) { Ok(capability) } else { Err(malformed()) }
}

impl FromStr for Arch {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let lower = text.trim().trim_matches(['"', '\'']).to_ascii_lowercase();
        let bare = match lower.strip_prefix("sm").or(lower.strip_prefix("compute")) {
            Some(rest) => rest.strip_prefix(['_', '-']).unwrap_or(rest),
            None => &lower,
        };
        let (number, variant) = if let Some(number) = bare.strip_suffix('a') {
            (number, Variant::Specific)
        } else if let Some(number) = bare.strip_suffix('f') {
            (number, Variant::Family)
        } else {
            (bare, Variant::Plain)
        };
        let arch = Self { capability: parse_capability(text, number)?, variant };
        let from_major = variant.first_major();
        if arch.capability.major < from_major {
            let why =
                format!("does not exist: `{}` targets begin at {from_major}.0", arch.suffix());
            let plain = Self::from(arch.capability);
            return Err(bad_arch(text, &why).with_fix(format!("write {plain}")));
        }
        Ok(arch)
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sm_{}", self.number())
    }
}

crate::base::json::as_text!(Capability);
crate::base::json::as_text!(Arch);

#[cfg(test)]
mod tests;
