//! The report as a page for a bug tracker, without names or identifiers.

use super::report::Report;
use crate::{
    base::text::{join, replace_word},
    exec::machine,
    host::{env::Env, files, platform, secrets::Secrets},
    plan::wanted,
    toolkit::{flags, host, search},
};
use std::{fmt, path::Path};

const OTHER_VARIABLES: [&str; 3] = ["CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "CUPROBE_ARCH"];

/// What the page needs from the environment.
#[derive(Clone, Default)]
pub(super) struct Context {
    /// The variables that bear on CUDA and are set.
    variables: Vec<String>,
    // The rest is to be hidden.
    secrets: Secrets,
    home: Option<String>,
    hosts: Vec<String>,
    users: Vec<String>,
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context").finish_non_exhaustive()
    }
}

fn set_variables(env: &Env) -> Vec<String> {
    let lists = [
        search::NVCC_VARIABLES,
        search::ROOT_VARIABLES,
        &host::CCBIN_VARIABLES,
        &flags::VARIABLES,
        &wanted::FOREIGN_VARIABLES,
        &OTHER_VARIABLES,
    ];
    let mut variables = Vec::new();
    for name in lists.concat() {
        if let Some(value) = env.raw(name) {
            variables.push(format!("{name}={}", value.to_string_lossy()));
        }
    }
    variables
}

/// Each name of this host, with and without its domain.
fn host_names(env: &Env) -> Vec<String> {
    let from_variables = ["HOSTNAME", "COMPUTERNAME"].iter().filter_map(|name| env.text(name));
    let mut names = Vec::new();
    for full in from_variables.chain(machine::hostname(env)) {
        let short = full.split('.').next().unwrap_or_default().to_owned();
        names.extend([full, short]);
    }
    names.retain(|name| !name.is_empty());
    names
}

fn user_names(env: &Env, home: Option<&Path>) -> Vec<String> {
    let variables = ["USER", "LOGNAME", "USERNAME", "SUDO_USER"];
    let mut names: Vec<_> = variables.iter().filter_map(|name| env.text(name)).collect();
    names.extend(home.map(files::name));
    names.retain(|name| !name.is_empty() && name != "root");
    names
}

impl Context {
    /// `flags` are those of the user's own file.
    pub(super) fn of(env: &Env, flags: &[String]) -> Self {
        // A home of `/` would be found in every path.
        let home = platform::home_dir(env).filter(|home| home.parent().is_some());
        Self {
            variables: set_variables(env),
            secrets: Secrets::of(env, flags),
            hosts: host_names(env),
            users: user_names(env, home.as_deref()),
            home: home.map(|home| home.display().to_string()),
        }
    }

    fn redact(&self, text: &str) -> String {
        let mut text = self.secrets.mask(text);
        if let Some(home) = &self.home {
            text = replace_word(&text, home, "~");
        }
        // Another user's toolkit, or a UUID from any source.
        for prefix in ["/home/", "/Users/"] {
            text =
                mask_after(&text, prefix, |c| !"/:'\"".contains(c) && !c.is_whitespace(), "USER");
        }
        for prefix in ["GPU-", "MIG-"] {
            text = mask_after(&text, prefix, |c| c.is_ascii_hexdigit() || c == '-', "UUID");
        }
        for host in &self.hosts {
            text = replace_word(&text, host, "HOST");
        }
        for user in &self.users {
            text = replace_word(&text, user, "USER");
        }
        text
    }
}

/// Replaces the characters that follow each `prefix`, for as long as they belong.
fn mask_after(text: &str, prefix: &str, belongs: impl Fn(char) -> bool, mask: &str) -> String {
    let mut parts = text.split(prefix);
    let mut result = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        result += prefix;
        if part.starts_with(&belongs) {
            result += mask;
        }
        result += part.trim_start_matches(&belongs);
    }
    result
}

/// A run of backquotes that is longer than any in `text`.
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
    /// The report for a bug tracker, without the values of macros, user and host names, UUIDs or
    /// unrelated variables.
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
        let notes = self.notes.iter().map(|note| format!("[{}] {}", note.code, note.message));
        page += &block("#### Notes", &redact(&join(notes, "\n")));
        page += &block("#### GPUs", &redact(&join(&self.devices, "\n")));
        page + &block("#### Variables", &redact(&self.context.variables.join("\n")))
    }
}
