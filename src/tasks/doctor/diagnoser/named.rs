//! Finds the flags and variables that an error's own lines name.

use super::{
    change::Change,
    env_settings::{self, EnvSetting},
};
use crate::{
    Arch, ArchList,
    base::text,
    host::env::Env,
    model::arch::table,
    plan::wanted::FOREIGN_VARIABLES,
    tasks::doctor::{
        consumers::own_flags::{Flag, archs_in},
        setup::{Failure, Setup},
    },
};
use std::path::Path;

/// A long error has many words, and each match costs a trial.
const MOST_SETTINGS: usize = 4;

/// A failure's complaints. They leave out its command, which has every flag.
pub(super) struct ErrorLines(String);

impl ErrorLines {
    pub(super) fn of(failure: &Failure) -> Self {
        let lines = failure.error.evidence().unwrap_or_default().lines();
        Self(text::join(lines.filter(|line| !line.starts_with("$ ")), "\n"))
    }

    /// Whether `part` stands there whole. A short one, such as `1`, would do so by chance.
    fn have(&self, part: &str) -> bool {
        let goes_on = |c: char| text::is_word(c) || "/-+".contains(c);
        let is_whole = |(at, _): (usize, &str)| {
            !self.0[..at].ends_with(goes_on) && !self.0[at + part.len()..].starts_with(goes_on)
        };
        part.len() > 2 && self.0.match_indices(part).any(is_whole)
    }

    fn have_file_in(&self, dir: &Path) -> bool {
        dir.is_absolute() && self.0.contains(&*dir.join("").to_string_lossy())
    }

    fn have_arch(&self, arch: Arch) -> bool {
        let name = arch.to_string();
        self.have(&name) || self.have(&name.replace("sm_", "compute_"))
    }

    pub(super) fn have_flag(&self, flag: &Flag) -> bool {
        let mut parts = flag.iter().flat_map(|word| word.split(['=', ',']).chain([word.as_str()]));
        let joined = flag.concat();
        let dir = ["-I", "-L", "-isystem"].iter().find_map(|option| joined.strip_prefix(option));
        parts.any(|part| part != "arch" && part != "code" && self.have(part))
            || dir.is_some_and(|dir| self.have_file_in(Path::new(dir)))
            || archs_in(flag).into_iter().any(|arch| self.have_arch(arch))
    }

    /// The settings of the environment that are named, the smallest first.
    pub(super) fn settings(&self, env: &Env) -> Vec<EnvSetting> {
        let is_named = |setting: &EnvSetting| match setting {
            EnvSetting::Flag { words, .. } => self.have_flag(words),
            EnvSetting::Entry { path, .. } => {
                self.have_file_in(path) || self.have(&path.to_string_lossy())
            }
            EnvSetting::Variable(name) => {
                self.have(name) || env.text(name).is_some_and(|value| self.have(value.trim()))
            }
        };
        let mut settings = env_settings::likely(env);
        settings.retain(|setting| !matches!(setting, EnvSetting::Variable(_)));
        settings.extend(env_settings::variables(env));
        settings.into_iter().filter(is_named).take(MOST_SETTINGS).collect()
    }

    /// For each build tool's list of archs that has the arch in the error: its name, and the change
    /// that takes out those that the toolkit has dropped.
    pub(super) fn arch_lists(&self, setup: &Setup) -> Vec<(&'static str, Change)> {
        let is_named = |name: &&str| {
            let list = setup.system.env.text(name).unwrap_or_default();
            entries(&list).flat_map(archs_of).any(|arch| self.have_arch(arch))
        };
        let names = FOREIGN_VARIABLES.into_iter().filter(is_named);
        names.filter_map(|name| Some((name, without_dropped_archs(setup, name)?))).collect()
    }
}

fn entries(list: &str) -> impl Iterator<Item = &str> {
    list.split([';', ' ', ',']).filter(|entry| !entry.is_empty())
}

fn archs_of(entry: &str) -> Vec<Arch> {
    ArchList::parse(entry, false).map(|list| list.named().collect()).unwrap_or_default()
}

/// Whether the toolkit is too new for `arch`.
pub(crate) fn is_dropped(setup: &Setup, arch: Arch) -> bool {
    let Ok(nvcc) = setup.nvcc() else { return false };
    let last = table::toolkit_span(arch).and_then(|(_, last)| last);
    nvcc.resolve(arch).is_err() && last.is_some_and(|last| last < nvcc.facts.version.release())
}

/// Takes the archs that the toolkit has dropped out of a variable, if it has any.
pub(crate) fn without_dropped_archs(setup: &Setup, variable: &str) -> Option<Change> {
    let list = setup.system.env.text(variable)?;
    let (dropped, kept): (Vec<_>, Vec<_>) = entries(&list)
        .partition(|entry| archs_of(entry).into_iter().any(|arch| is_dropped(setup, arch)));
    (!dropped.is_empty()).then(|| Change::default().set(variable, kept.join(";")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_is_named_by_its_name_its_value_or_its_arch_and_not_by_chance() {
        let mut env = Env::default();
        for (name, value) in [
            ("CUDAFLAGS", "-O2 -gencode arch=compute_52,code=sm_52 -std=c++23 --bogus"),
            ("CMAKE_GENERATOR", "Nunja"),
            ("SITE_LICENCE", "1"),
            ("USER", "root"),
        ] {
            env.set(name, value);
        }
        for (line, expected) in [
            (
                "Unsupported gpu architecture 'compute_52'",
                "-gencode arch=compute_52,code=sm_52 in CUDAFLAGS",
            ),
            ("Value 'c++23' is not defined for option 'std'", "-std=c++23 in CUDAFLAGS"),
            ("Unknown option '--bogus'", "--bogus in CUDAFLAGS"),
            ("Could not create named generator Nunja", "CMAKE_GENERATOR"),
            ("error: SITE_LICENCE has expired", "SITE_LICENCE"),
            ("/root/a.cu(1): error: 1 bad arch", ""),
        ] {
            let named = ErrorLines(line.into()).settings(&env);
            assert_eq!(text::join(named.iter().map(EnvSetting::label), "; "), expected);
        }
    }
}
