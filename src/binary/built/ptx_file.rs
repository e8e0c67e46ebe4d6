//! Reads what a PTX file is for, whoever wrote it.
//!
//! Errors are phrases, to which the caller adds the place.

use super::image::Contents;
use crate::{Arch, Version, binary::ptx_tokens::Tokens};

/// The value that follows if the next word is the directive `name`.
fn directive<T: std::str::FromStr>(tokens: &mut Tokens<'_>, name: &str) -> Option<T> {
    if tokens.next()? != name.as_bytes() {
        return None;
    }
    str::from_utf8(tokens.next()?).ok()?.parse().ok()
}

pub(super) fn is_ptx(head: &[u8]) -> bool {
    directive::<Version>(&mut Tokens(head), ".version").is_some()
}

/// The language's version and the target, with which every PTX file begins.
pub(super) fn header(ptx: &[u8]) -> Result<(Version, Arch), String> {
    if !is_ptx(ptx) && ptx.contains(&b'\r') && !ptx.contains(&b'\n') {
        return Err("the PTX's lines end in CR alone, so its first comment never ends".into());
    }
    let mut tokens = Tokens(ptx);
    let version = directive(&mut tokens, ".version").ok_or("PTX should start with .version")?;
    let arch =
        directive(&mut tokens, ".target").ok_or("no known .target follows the PTX's .version")?;
    Ok((version, arch))
}

/// The release that nvcc names in the opening comment. A fatbin keeps no comments.
fn release(ptx: &[u8]) -> Option<Version> {
    let opening = String::from_utf8_lossy(&ptx[..ptx.len().min(1024)]);
    let banner = opening.lines().find(|line| line.starts_with("// Cuda compilation tools"))?;
    Version::from_banner(banner).map(Version::release)
}

pub(super) fn contents(ptx: &[u8]) -> Result<Contents, String> {
    if !is_ptx(ptx) {
        return Err("PTX should start with .version".into());
    }
    let mut contents = Contents { release: release(ptx), ..Contents::default() };
    let mut open_braces = 0i64;
    let mut is_in_statement = false;
    let mut previous: &[u8] = &[];
    for token in Tokens(ptx) {
        match token {
            b"{" => open_braces += 1,
            b"}" => open_braces -= 1,
            b".entry" | b".func" | b".global" | b".const" => contents.has_code = true,
            _ if previous == b".entry" => contents.add_kernel(token),
            _ => {}
        }
        match token {
            b"{" | b"}" | b";" => is_in_statement = false,
            // These have no semicolon.
            b".version" | b".target" | b".address_size" | b".file" => {}
            [b'.', ..] => is_in_statement = true,
            _ => {}
        }
        previous = token;
    }
    if open_braces != 0 || is_in_statement {
        return Err("the PTX that starts here is cut off inside a function or a statement".into());
    }
    Ok(contents)
}

/// The first CUDA release whose driver compiles this version of PTX.
pub(crate) fn first_release(ptx: Version) -> Version {
    match (ptx.major, ptx.minor) {
        (..6, _) => Version::new(8, 0),
        (6, minor @ ..3) => Version::new(9, minor),
        (6, minor) => Version::new(10, minor - 3),
        // CUDA 12.6 brought no new version.
        (8, minor @ 6..) => Version::new(12, minor.saturating_add(1)),
        (major, minor) => Version::new(major.saturating_add(4), minor),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_and_strings_hide_nothing_and_add_nothing() {
        let ptx = b"/* .version 1.0 */ // .target sm_50 {\r\n.version 8.0 .target sm_90a, debug\n\
            .file 1 \"a//{.entry x\"\n.visible .entry k(.param .u64 p){ret;}\0.entry";
        assert_eq!(header(ptx), Ok((Version::new(8, 0), "90a".parse().unwrap())));
        assert_eq!(contents(ptx).unwrap().kernels, ["k"]);
        assert!(contents(b".version 8.0 .target sm_80 .entry k() {} .vis").is_err());
        assert!(!is_ptx(b".version \"01.01\"\n"));
    }
}
