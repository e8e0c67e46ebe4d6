//! Commands for people to paste: for a POSIX shell or, on Windows, for PowerShell.

use super::text::{join, quote};
use std::ffi::OsStr;

/// Runs a command only if the one before it worked. The PowerShell that comes with Windows cannot.
pub(crate) const AND_THEN: &str = if cfg!(windows) { "; " } else { " && " };

/// A PowerShell string. It ends at a typographic quote as well.
pub(super) fn powershell_string(text: &str) -> String {
    let mut quoted = String::from("'");
    for c in text.chars() {
        if "'‘’‚‛".contains(c) {
            quoted.push(c);
        }
        quoted.push(c);
    }
    quoted + "'"
}

/// For [`export`]: gives a variable a value.
pub(crate) fn assignment(name: &str, value: impl AsRef<OsStr>) -> String {
    if cfg!(windows) {
        format!("$env:{name} = {}", powershell_string(&value.as_ref().to_string_lossy()))
    } else {
        format!("{name}={}", quote(value))
    }
}

/// For [`export`]: puts `dir` first in a search path.
pub(crate) fn prepending(name: &str, dir: impl AsRef<OsStr>) -> String {
    let first = assignment(name, dir);
    if cfg!(windows) {
        format!("{first} + ';' + $env:{name}")
    } else if name == "PATH" {
        format!("{first}:\"$PATH\"")
    } else {
        // An empty entry would mean the working directory.
        format!("{first}\"${{{name}:+:${name}}}\"")
    }
}

pub(crate) fn export(assignments: &[String]) -> String {
    if cfg!(windows) { assignments.join("; ") } else { format!("export {}", assignments.join(" ")) }
}

pub(crate) fn set(name: &str, value: impl AsRef<OsStr>) -> String {
    export(&[assignment(name, value)])
}

pub(crate) fn unset(names: &[&str]) -> String {
    if cfg!(windows) {
        format!("Remove-Item {}", join(names.iter().map(|name| quote(format!("Env:{name}"))), ", "))
    } else {
        format!("unset {}", join(names.iter().map(quote), " "))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_quote_ends_a_powershell_string() {
        assert_eq!(super::powershell_string(r"C:\O'Neil’s $dir"), r"'C:\O''Neil’’s $dir'");
    }
}
