//! What an error number, name or code means. It needs no CUDA.

use crate::{
    Api, Code, Error,
    base::{
        error::Result,
        status::{KnownStatus, STATUSES},
        text,
    },
    gpus::failure,
};

/// The manual's page is the one source of the explanations of cuprobe's own codes.
const TROUBLESHOOTING: &str = include_str!("../../../docs/troubleshooting.md");

/// One meaning of a number, name or code.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The library whose status this is; `None` for one of cuprobe's own codes.
    pub api: Option<Api>,
    /// The status's number.
    pub number: Option<i32>,
    /// The status's symbolic name, or cuprobe's code.
    pub name: String,
    /// What it means.
    pub description: String,
    /// The code under which cuprobe reports it.
    pub code: Option<Code>,
    /// What to do about it.
    pub fix: Option<String>,
}

/// The cause and the fix under a code's heading.
fn section(code: Code) -> Option<(String, String)> {
    let mut sections =
        TROUBLESHOOTING.split("\n### ").filter_map(|section| section.split_once('\n'));
    let (_, rest) = sections.find(|(title, _)| title.trim() == code.as_str())?;
    let body = rest.split("\n## ").next()?;
    let (cause, fix) = body.split_once("**Fix:**")?;
    let one_line = |paragraph: &str| text::join(paragraph.split_whitespace(), " ");
    Some((one_line(cause), one_line(fix)))
}

impl Explanation {
    fn of_code(code: Code) -> Option<Self> {
        let (description, fix) = section(code)?;
        Some(Self {
            api: None,
            number: None,
            name: code.to_string(),
            description,
            code: Some(code),
            fix: Some(fix),
        })
    }

    fn of_status(status: &KnownStatus) -> Self {
        let code = failure::code_of(status.api, status.number);
        Self {
            api: Some(status.api),
            number: Some(status.number),
            name: status.name.clone(),
            description: status.description.clone(),
            code,
            fix: code.and_then(section).map(|(_, fix)| fix),
        }
    }
}

pub(crate) fn explain(query: &str) -> Result<Vec<Explanation>> {
    let query = query.trim();
    let mut found = Vec::new();
    let as_code = query.replace('_', "-");
    if let Some(&code) = Code::ALL.iter().find(|code| code.as_str().eq_ignore_ascii_case(&as_code))
    {
        found.extend(Explanation::of_code(code));
    }
    for status in STATUSES.iter() {
        // NVML's small numbers mean other things, and are explained only when asked for by name.
        let has_number = status.api != Api::Nvml && query.parse() == Ok(status.number);
        if has_number || status.name.eq_ignore_ascii_case(query) {
            found.push(Explanation::of_status(status));
        }
    }
    if found.is_empty() {
        let codes = Code::ALL.iter().map(|code| code.as_str());
        let names = codes.chain(STATUSES.iter().map(|status| status.name.as_str()));
        let fix =
            text::suggest(query, names, "give a number (209), a CUDA name or a code (no-driver)");
        return Err(Error::new(
            Code::BadParam,
            format!("{query:?} is not an error that cuprobe knows"),
        )
        .with_fix(fix));
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_explains_every_code_and_no_other() {
        for code in Code::ALL {
            let (cause, fix) = section(*code).unwrap_or_else(|| panic!("{code} has no section"));
            assert!(cause.len() > 20 && fix.len() > 10, "{code}");
        }
        assert_eq!(TROUBLESHOOTING.matches("\n### ").count(), Code::ALL.len());
    }
}
