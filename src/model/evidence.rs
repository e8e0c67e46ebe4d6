//! How far a row of the catalog can be trusted.

use std::fmt;

/// How far a catalog row can be trusted, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Evidence {
    /// Read from a card for this project.
    Measured,
    /// Taken from a device's published output.
    Reported,
    /// Taken from a spec site, a mock or a write-up, and so possibly wrong.
    Secondary,
}

crate::base::json::as_word!(Evidence {
    Measured "measured", Reported "reported", Secondary "secondary"
} otherwise Some(Self::Secondary));

impl fmt::Display for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}
