//! The report as a page for a bug tracker, without names or identifiers.

use super::report::Report;
use crate::{
    base::text::join,
    host::{env::Env, platform},
    plan::wanted,
    toolkit::{flags, host, search},
};
use std::fmt;

const OTHER_VARIABLES: [&str; 3] = ["CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "CUPROBE_ARCH"];

/// What the page needs from the environment.
#[derive(Clone, Default)]
pub(super) struct Context {
    /// The variables that bear on CUDA and are set.
    variables: Vec<String>,
    /// Words to hide, and what to write in their place.
    private: Vec<(String, &'static str)>,
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context").finish_non_exhaustive()
    }
}

impl Context {
    pub(super) fn of(env: &Env) -> Self {
        let lists = [
            search::NVCC_VARIABLES,
            search::ROOT_VARIABLES,
            &host::CCBIN_VARIABLES,
            &flags::VARIABLES,
        ];
        let names =
            lists.concat().into_iter().chain(wanted::FOREIGN_VARIABLES).chain(OTHER_VARIABLES);
        let variables =
            names.filter_map(|name| Some(format!("{name}={}", env.raw(name)?.to_string_lossy())));

        let home = platform::home_dir(env).filter(|home| home.parent().is_some());
        let users =
            ["USER", "LOGNAME", "USERNAME", "SUDO_USER"].iter().filter_map(|name| env.text(name));
        let users = users
            .chain(home.as_deref().map(crate::host::files::name))
            .filter(|user| user != "root");
        let hosts = ["HOSTNAME", "COMPUTERNAME"].iter().filter_map(|name| env.text(name));
        let hosts = hosts.chain(crate::exec::machine::hostname(env));
        let hosts = hosts
            .flat_map(|host| [host.clone(), host.split('.').next().unwrap_or_default().to_owned()]);
        let private = (home.iter().map(|home| (home.display().to_string(), "~")))
            .chain(hosts.map(|host| (host, "HOST")))
            .chain(users.map(|user| (user, "USER")));
        Self {
            variables: variables.collect(),
            private: private.filter(|(word, _)| !word.is_empty()).collect(),
        }
    }

    fn redact(&self, text: &str) -> String {
        let hide = |text: String, (word, mask): &(String, &str)| replace_word(&text, word, mask);
        let mut text =
            self.private.iter().filter(|(_, mask)| *mask == "~").fold(text.to_owned(), hide);
        // Another user's toolkit, or a UUID from any source.
        for prefix in ["/home/", "/Users/"] {
            text =
                mask_after(&text, prefix, |c| !"/:'\"".contains(c) && !c.is_whitespace(), "USER");
        }
        for prefix in ["GPU-", "MIG-"] {
            text = mask_after(&text, prefix, |c| c.is_ascii_hexdigit() || c == '-', "UUID");
        }
        self.private.iter().fold(text, hide)
    }
}

/// Replaces `word` where it is not part of a longer one.
fn replace_word(text: &str, word: &str, mask: &str) -> String {
    let (mut result, mut copied) = (String::new(), 0);
    for (start, _) in text.match_indices(word) {
        let end = start + word.len();
        let is_joined = !word.starts_with('/') && text[..start].ends_with(char::is_alphanumeric);
        if !is_joined && !text[end..].starts_with(char::is_alphanumeric) {
            result += &text[copied..start];
            result += mask;
            copied = end;
        }
    }
    result + &text[copied..]
}

fn mask_after(text: &str, prefix: &str, belongs: impl Fn(char) -> bool, mask: &str) -> String {
    let parts = text.split(prefix).enumerate().map(|(index, part)| {
        match part.trim_start_matches(&belongs) {
            rest if index > 0 && rest.len() < part.len() => format!("{mask}{rest}"),
            _ => part.to_owned(),
        }
    });
    join(parts, prefix)
}

/// Text as code, between more backquotes than it holds in a row.
fn fence(text: &str, least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}

fn cell(text: &str) -> String {
    format!("{0} {1} {0}", fence(text, 1), text.replace(char::is_control, " ").replace('|', "\\|"))
}

fn block(title: &str, text: &str) -> String {
    if text.is_empty() {
        String::new()
    } else {
        format!("\n{title}\n\n{0}text\n{text}\n{0}\n", fence(text, 3))
    }
}

impl Report {
    /// The report for a bug tracker, without user names, host names, UUIDs or unrelated variables.
    pub fn to_markdown(&self) -> String {
        let redact = |text: &str| self.context.redact(text);
        let (os, cpu) = (std::env::consts::OS, std::env::consts::ARCH);
        let mut page = format!(
            "### cuprobe doctor: {}\n\ncuprobe {} on {os} {cpu}\n\n| Check | Status | Finding |\n|---|---|---|\n",
            if self.ok { "passed" } else { "failed" },
            env!("CARGO_PKG_VERSION"),
        );
        for check in &self.checks {
            let code = check.code.map(|code| format!(" ({code})")).unwrap_or_default();
            page += &format!(
                "| {} | {}{code} | {} |\n",
                check.id,
                check.status,
                cell(&redact(&check.message))
            );
        }
        for check in &self.checks {
            let parts = [("seen", &check.evidence), ("tried", &check.tried), ("fix", &check.fix)];
            let lines = parts
                .iter()
                .filter_map(|(label, text)| Some(format!("{label}: {}", text.as_ref()?)));
            page += &block(&format!("#### {}", check.id), &redact(&join(lines, "\n")));
        }
        page += &block("#### GPUs", &redact(&join(&self.devices, "\n")));
        page + &block("#### Variables", &redact(&self.context.variables.join("\n")))
    }
}
