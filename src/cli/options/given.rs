//! Applies the shared options that a command line gave.

use super::{DEVICE, Setter, SharedOption, means_all, sections::Section};
use clap::ArgMatches;
use cuprobe::{Code, Cuprobe, Error};
use std::{path::PathBuf, time::Duration};

/// The shared options of one command line.
pub(in crate::cli) struct GivenOptions<'a> {
    /// What they are applied to.
    pub base: Cuprobe,
    pub sections: &'static [Section],
    pub matches: &'a ArgMatches,
}

impl GivenOptions<'_> {
    /// The library, with each of them applied.
    pub fn cuprobe(self) -> Result<Cuprobe, Error> {
        let mut cuprobe = self.base;
        for option in self.sections.iter().flat_map(|section| section.options) {
            if has(self.matches, option) {
                cuprobe = apply(cuprobe, option, self.matches)?;
            }
        }
        Ok(cuprobe)
    }

    pub fn has(&self, option: &SharedOption) -> bool {
        has(self.matches, option)
    }

    /// Whether `--device all` was given.
    pub fn has_all_devices(&self) -> bool {
        means_all(&text(self.matches, &DEVICE))
    }
}

fn has(matches: &ArgMatches, option: &SharedOption) -> bool {
    matches.try_contains_id(option.name).unwrap_or(false)
}

fn apply(cuprobe: Cuprobe, option: &SharedOption, matches: &ArgMatches) -> Result<Cuprobe, Error> {
    match option.setter {
        Setter::Flag(set) => Ok(set(cuprobe, matches.get_flag(option.name))),
        Setter::Path(set) => Ok(set(cuprobe, value::<PathBuf>(matches, option))),
        Setter::CommandLine(set) => Ok(set(cuprobe, text(matches, option))),
        Setter::Text(set) => set(cuprobe, &text(matches, option)),
        Setter::Count(set) => Ok(set(cuprobe, value(matches, option))),
        Setter::Seconds(set) => Ok(set(cuprobe, duration(matches, option)?)),
    }
}

fn value<T: Clone + Default + Send + Sync + 'static>(
    matches: &ArgMatches,
    option: &SharedOption,
) -> T {
    matches.get_one(option.name).cloned().unwrap_or_default()
}

fn text(matches: &ArgMatches, option: &SharedOption) -> String {
    let values = matches.get_many::<String>(option.name).unwrap_or_default();
    values.map(String::as_str).collect::<Vec<_>>().join(",")
}

fn duration(matches: &ArgMatches, option: &SharedOption) -> Result<Duration, Error> {
    seconds(option.name, value(matches, option))
}

pub(in crate::cli) fn seconds(option: &str, count: f64) -> Result<Duration, Error> {
    Duration::try_from_secs_f64(count).map_err(|_| {
        Error::new(Code::BadParam, format!("--{option} is not a usable number of seconds"))
            .with_fix("give a positive number, such as 30 or 0.5")
    })
}
