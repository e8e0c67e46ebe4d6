//! Shared options as clap's arguments, grouped as the help shows them.

use super::*;
use clap::{
    Arg, ArgAction,
    builder::{PossibleValuesParser, ValueParser},
    value_parser,
};

/// Options that appear under one heading. Sections with the same heading are shown as one.
pub(in crate::cli) struct Section {
    heading: Option<&'static str>,
    pub(super) options: &'static [SharedOption],
}

impl Section {
    /// GPUs that are real.
    pub const LIVE: Self = Self::which_gpu(&[DEVICE, VIA, LAUNCHER]);
    /// GPUs that need not be here.
    pub const RECORDED: Self = Self::which_gpu(&[GPU, SNAPSHOT]);
    /// For a command that compiles many files.
    pub const BUILDING: Self = Self::toolchain(&[SPECIFIC, JOBS, COMPILE_TIMEOUT]);
    pub const TOOLS: Self = Self::toolchain(&[NVCC, CCBIN, TIMEOUT, REFRESH, NO_CACHE]);
    /// All that a question about GPUs of one kind takes.
    pub const ONE_KIND: &[Self] = &[Self::ONE_ARCH, Self::LIVE, Self::RECORDED, Self::TOOLS];
    pub const ONE_ARCH: Self = Self::which_gpu(&[ARCH]);

    /// These follow the command's own options.
    pub const fn general(options: &'static [SharedOption]) -> Self {
        Self { heading: None, options }
    }

    pub const fn which_gpu(options: &'static [SharedOption]) -> Self {
        Self { heading: Some("Which GPU"), options }
    }

    const fn toolchain(options: &'static [SharedOption]) -> Self {
        Self { heading: Some("Toolchain"), options }
    }
}

/// Their display orders are 10, 20 and so on, so that a command can put its own in between.
pub(in crate::cli) fn arguments(sections: &[Section]) -> Vec<Arg> {
    let mut arguments = Vec::new();
    for section in sections {
        for option in section.options {
            let order = 10 * (arguments.len() + 1);
            arguments.push(argument(option).help_heading(section.heading).display_order(order));
        }
    }
    arguments
}

fn argument(option: &SharedOption) -> Arg {
    let argument = Arg::new(option.name).long(option.name).short(option.short).help(option.help);
    let parser = match option.setter {
        Flag(_) => return argument.action(ArgAction::SetTrue),
        Path(_) => ValueParser::path_buf(),
        Count(_) => value_parser!(usize).into(),
        Seconds(_) => value_parser!(f64).into(),
        Text(_) if !option.choices.is_empty() => PossibleValuesParser::new(option.choices).into(),
        Text(_) | CommandLine(_) => ValueParser::string(),
    };
    argument
        .action(if option.is_repeatable { ArgAction::Append } else { ArgAction::Set })
        .value_name(option.value_name)
        .value_parser(parser)
        .default_value(option.default)
        .allow_negative_numbers(option.may_be_numeric)
}
