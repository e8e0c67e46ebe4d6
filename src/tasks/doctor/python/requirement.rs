//! One `Requires-Dist` line of a package's metadata.

use pep440_rs::{Version, VersionSpecifiers};

#[derive(serde::Deserialize)]
#[serde(from = "String")]
pub(crate) struct Requirement {
    pub name: String,
    /// Such as `>=2,<3`.
    pub versions: String,
    /// The extra of the requiring package that it belongs to.
    pub extra: Option<String>,
}

impl From<String> for Requirement {
    fn from(line: String) -> Self {
        let (wanted, marker) = line.split_once(';').unwrap_or((&line, ""));
        let name_end = wanted.find(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c));
        let (name, rest) = wanted.split_at(name_end.unwrap_or(wanted.len()));
        let versions = rest.rsplit(']').next().unwrap_or_default().replace([' ', '(', ')'], "");
        let extra = marker.split_once("extra").and_then(|(_, rest)| rest.split(['"', '\'']).nth(1));
        Self {
            name: name.to_lowercase().replace(['_', '.'], "-"),
            versions,
            extra: extra.map(String::from),
        }
    }
}

impl Requirement {
    /// What cannot be parsed, such as an address, allows any version.
    pub(super) fn allows(&self, version: &str) -> bool {
        match (self.versions.parse::<VersionSpecifiers>(), version.parse::<Version>()) {
            (Ok(allowed), Ok(version)) => allowed.contains(&version),
            _ => true,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_to_write_a_requirement_is_read() {
        let read = |line: &str| {
            let own = Requirement::from(line.to_owned());
            (own.allows("2.5.1+cu124"), own.name, own.extra)
        };
        assert_eq!(read("torch (==2.5.1)"), (true, "torch".into(), None));
        assert_eq!(read("Torch_X[a,b]>=2.6; os_name == 'posix'"), (false, "torch-x".into(), None));
        assert_eq!(read("n~=2.0 ; extra == \"cuda\""), (true, "n".into(), Some("cuda".into())));
        assert_eq!(read("n @ https://example.org/n.whl"), (true, "n".into(), None));
    }
}
