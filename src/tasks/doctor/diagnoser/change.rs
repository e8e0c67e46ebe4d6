//! A change that may fix a fault. It can be both tried and printed as a command.

use crate::{
    base::{
        error::Result,
        shell,
        text::{join, quote},
    },
    host::{env::Env, platform, scratch::Scratch, system::System},
    tasks::doctor::{
        consumers::cargo,
        lookup::c_compiler_beside,
        setup::{Builder, Setup},
    },
    toolkit::{flags, host, search},
};
use std::{
    ffi::{OsStr, OsString},
    fmt, io,
    path::{Path, PathBuf},
};

#[derive(Clone, PartialEq)]
pub(crate) enum Edit {
    Unset(String),
    Set(String, OsString),
    /// Puts an entry first in a search path.
    Prepend(&'static str, PathBuf),
    /// Links a library's plain name, such as `libcudart.so`, to the library.
    Link {
        library: PathBuf,
        name: String,
    },
    /// These two are for the flags of the user's own file.
    AddFlags(Builder, Vec<String>),
    DropFlag(Vec<String>),
    /// Leaves out cuprobe's own `--nvcc` or `--ccbin`.
    DropNvccOption,
    DropCcbinOption,
}

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Change(pub Vec<Edit>);

impl From<Edit> for Change {
    fn from(edit: Edit) -> Self {
        Self(vec![edit])
    }
}

impl Change {
    /// Sets a variable, or unsets it if the value is empty.
    pub(crate) fn set(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.0.retain(|edit| !matches!(edit, Edit::Set(old, _) | Edit::Unset(old) if old == name));
        let value = value.as_ref();
        let name = name.to_owned();
        self.0.push(if value.is_empty() {
            Edit::Unset(name)
        } else {
            Edit::Set(name, value.into())
        });
        self
    }

    /// Takes `options` out of the flags that nvcc is given through the environment.
    pub(crate) fn without_flags(env: &Env, options: &[&str]) -> Self {
        let mut change = Self::default();
        for name in flags::VARIABLES {
            let (found, rest) = flags::extract(&env.text(name).unwrap_or_default(), options);
            if !found.is_empty() {
                change = change.set(name, rest);
            }
        }
        change
    }

    /// Adds to `NVCC_PREPEND_FLAGS`, which every toolkit reads and a command line can override.
    pub(crate) fn adding_flag(self, env: &Env, flag: &str) -> Self {
        let name = flags::VARIABLES[0];
        let current = self.applied_to_env(env).text(name);
        self.set(name, join(current.as_deref().into_iter().chain([flag]), " "))
    }

    /// Has nvcc use `compiler`, also under the build tools that pass a `-ccbin` of their own.
    pub(crate) fn naming_compiler(setup: &Setup, compiler: &Path) -> Self {
        let env = &setup.system.env;
        let flag = format!("-ccbin {}", flags::word(compiler));
        let mut change = Self::without_flags(env, flags::COMPILER_OPTIONS).adding_flag(env, &flag);
        for name in host::CCBIN_VARIABLES {
            if env.get(name).is_some_and(|old| old != compiler) {
                change = change.set(name, compiler);
            }
        }
        // The `cc` crate passes on `CXX`, and PyTorch `CC`.
        change = change.set("CXX", compiler);
        for name in cargo::spellings("CXX").iter().filter(|name| env.get(name).is_some()) {
            change = change.set(name, compiler);
        }
        if env.get("CC").is_some() {
            change = change.set("CC", c_compiler_beside(compiler));
        }
        let names_compiler = |flag: &&Vec<String>| {
            flags::COMPILER_OPTIONS.iter().any(|option| flag[0].starts_with(option))
        };
        change.0.extend(setup.flags.iter().filter(names_compiler).cloned().map(Edit::DropFlag));
        if setup.tools.ccbin.is_some() {
            change.0.push(Edit::DropCcbinOption);
        }
        change
    }

    /// Makes every build tool use the toolkit whose programs are in `bin`.
    pub(crate) fn naming_toolkit(setup: &Setup, bin: &Path) -> Self {
        let mut change = Self::default();
        for (name, value) in search::variables_for(&setup.system.env, &search::nvcc_in(bin)) {
            change = change.set(name, value);
        }
        change.0.push(Edit::Prepend("PATH", bin.into()));
        if setup.tools.nvcc.is_some() {
            change.0.push(Edit::DropNvccOption);
        }
        change
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether it changes the flags of the user's own files, which no other check has.
    pub(crate) fn is_of_own_flags(&self) -> bool {
        self.0.iter().any(|edit| matches!(edit, Edit::AddFlags(..) | Edit::DropFlag(_)))
    }

    /// Adds those edits of `other` that it does not have yet.
    pub(crate) fn include(&mut self, other: Self) {
        for edit in other.0 {
            if !self.0.contains(&edit) {
                self.0.push(edit);
            }
        }
    }

    /// The variables that it sets or unsets.
    pub(crate) fn names(&self) -> String {
        let names = self.0.iter().filter_map(|edit| match edit {
            Edit::Set(name, _) | Edit::Unset(name) => Some(name),
            _ => None,
        });
        join(names, " and ")
    }

    fn applied_to_env(&self, env: &Env) -> Env {
        let mut env = env.clone();
        for edit in &self.0 {
            match edit {
                Edit::Unset(name) => env.remove(name),
                Edit::Set(name, value) => env.set(name, value),
                Edit::Prepend(name, dir) => prepend(&mut env, name, dir),
                _ => {}
            }
        }
        env
    }

    pub(crate) fn applied_to_system(&self, system: &System) -> System {
        System { env: self.applied_to_env(&system.env), ..system.clone() }
    }

    /// The machine stays as it is: links are made in `scratch`, where the linker and CMake are sent.
    pub(crate) fn applied_to(&self, setup: &Setup, scratch: &Scratch) -> Result<Setup> {
        let mut system = self.applied_to_system(&setup.system);
        let (mut tools, mut flags) = (setup.tools.clone(), setup.flags.clone());
        for edit in &self.0 {
            match edit {
                Edit::Link { library, name } => {
                    link_in(scratch.path(), library, name)
                        .map_err(|cause| scratch.unusable(&cause))?;
                    prepend(&mut system.env, "LIBRARY_PATH", scratch.path());
                    prepend(&mut system.env, "CMAKE_LIBRARY_PATH", scratch.path());
                }
                Edit::AddFlags(_, words) => flags.extend(words.iter().map(|it| vec![it.clone()])),
                Edit::DropFlag(flag) => flags.retain(|other| other != flag),
                Edit::DropNvccOption => tools.nvcc = None,
                Edit::DropCcbinOption => tools.ccbin = None,
                Edit::Unset(_) | Edit::Set(..) | Edit::Prepend(..) => {}
            }
        }
        let mut changed = Setup::new(system, tools, flags);
        changed.builder = setup.builder;
        Ok(changed)
    }
}

/// Stands in for a link beside `library`. CMake expects the static runtime beside the shared one.
fn link_in(dir: &Path, library: &Path, name: &str) -> io::Result<()> {
    let static_runtime = library.with_file_name(platform::STATIC_RUNTIME);
    if name == "libcudart.so" && static_runtime.is_file() {
        platform::link_dir(&static_runtime, &dir.join(platform::STATIC_RUNTIME))?;
    }
    platform::link_dir(library, &dir.join(name))
}

fn prepend(env: &mut Env, name: &str, dir: &Path) {
    let dirs = [dir.to_owned()].into_iter().chain(env.paths(name));
    if let Ok(list) = std::env::join_paths(dirs) {
        env.set(name, list);
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut commands, mut advice) = (Vec::new(), Vec::new());
        for edit in &self.0 {
            match edit {
                Edit::Unset(name) => commands.push(shell::unset(&[name])),
                Edit::Set(name, value) => commands.push(shell::set(name, value)),
                Edit::Prepend(name, dir) => {
                    commands.push(shell::export(&[shell::prepending(name, dir)]))
                }
                Edit::Link { library, name } => {
                    let link = library.with_file_name(name);
                    // Only a link to nothing is ever in the way.
                    let force = if link.is_symlink() { "f" } else { "" };
                    commands.push(format!("ln -s{force} {} {}", quote(library), quote(link)));
                }
                Edit::AddFlags(builder, words) => {
                    let whose =
                        if *builder == Builder::Nvcc { "nvcc" } else { "the host compiler" };
                    advice.push(format!(
                        "add {} to {whose}'s flags",
                        join(words.iter().map(quote), " ")
                    ));
                }
                Edit::DropFlag(flag) => {
                    advice.push(format!("leave out {}", join(flag.iter().map(quote), " ")));
                }
                Edit::DropNvccOption => advice.push("leave out --nvcc".into()),
                Edit::DropCcbinOption => advice.push("leave out --ccbin".into()),
            }
        }
        let separator = if commands.is_empty() || advice.is_empty() { "" } else { "  # and " };
        write!(f, "{}{separator}{}", commands.join(shell::AND_THEN), advice.join(", and "))
    }
}
