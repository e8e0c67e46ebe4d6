//! A change of variables that may cure a fault.

use crate::{
    base::text::{join, quote},
    host::{env::Env, system::System},
    toolkit::flags,
};
use std::{ffi::OsString, fmt, path::Path};

/// A change of variables, which can be both tried and printed as a command. `None` unsets.
pub(super) struct Change(pub Vec<(&'static str, Option<OsString>)>);

impl Change {
    /// Takes `options` out of the flags that nvcc is given through the environment.
    pub(super) fn without_flags(env: &Env, options: &[&str]) -> Self {
        let cleaned = flags::VARIABLES.into_iter().filter_map(|name| {
            let (found, rest) = flags::extract(&env.text(name)?, options);
            if found.is_empty() {
                return None;
            }
            Some((name, if rest.is_empty() { None } else { Some(rest.into()) }))
        });
        Self(cleaned.collect())
    }

    /// Adds to `NVCC_PREPEND_FLAGS`, which every toolkit reads and a command line can override.
    pub(super) fn adding_flag(mut self, env: &Env, flag: &str) -> Self {
        let name = flags::VARIABLES[0];
        let current = match self.0.iter().position(|(changed, _)| *changed == name) {
            Some(index) => self.0.remove(index).1.map(|value| value.to_string_lossy().into_owned()),
            None => env.text(name),
        };
        self.0.insert(
            0,
            (name, Some(join(current.iter().map(String::as_str).chain([flag]), " ").into())),
        );
        self
    }

    pub(super) fn adding_library_dir(env: &Env, dir: &Path) -> Self {
        Self(Vec::new()).adding_flag(env, &format!("-L{}", flags::word(dir)))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn names(&self) -> String {
        join(self.0.iter().map(|(name, _)| name), " and ")
    }

    pub(super) fn applied_to(&self, system: &System) -> System {
        let mut changed = system.clone();
        for (name, value) in &self.0 {
            match value {
                Some(value) => changed.env.set(name, value),
                None => changed.env.remove(name),
            }
        }
        changed
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let commands = self.0.iter().map(|(name, value)| match value {
            Some(value) => format!("export {name}={}", quote(value)),
            None => format!("unset {name}"),
        });
        f.write_str(&join(commands, "; "))
    }
}
