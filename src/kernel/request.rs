//! The caller's options, once they have been checked.

use super::expressions::Expressions;
use crate::{
    KernelOptions, Launch, Usage,
    base::error::Result,
    binary::{name, resources::Resources, short_name},
    occupancy::grid,
};

pub(crate) struct Request<'a> {
    pub options: &'a KernelOptions,
    pub expressions: Expressions,
}

impl<'a> Request<'a> {
    pub(crate) fn new(options: &'a KernelOptions) -> Result<Self> {
        let KernelOptions { carveout_percent, sm_margin, cluster, .. } = *options;
        let usage = Usage { carveout_percent, ..Usage::new(1) };
        grid::check(&usage, &Launch { sm_margin, cluster, ..Launch::default() })?;
        Ok(Self { options, expressions: Expressions::new(options)? })
    }

    pub(crate) fn passes_filter(&self, kernel: &Resources) -> bool {
        passes(self.options.filter.as_deref(), kernel)
    }

    pub(crate) fn gate(&self) -> Option<Gate> {
        self.options.is_gate().then(|| Gate { filter: self.options.filter.clone() })
    }
}

/// A question whose answer is a verdict, by `--require` or `--baseline`.
pub(crate) struct Gate {
    filter: Option<String>,
}

impl Gate {
    pub(super) fn covers(&self, kernel: &Resources) -> bool {
        passes(self.filter.as_deref(), kernel)
    }
}

fn passes(filter: Option<&str>, kernel: &Resources) -> bool {
    let Some(part) = filter else { return true };
    if let Some((_, tag)) = part.rsplit_once('#') {
        return short_name::tag(&kernel.symbol).starts_with(tag);
    }
    // Only a filter with a parenthesis is after one of several overloads.
    let name =
        if part.contains('(') { &kernel.name } else { name::without_parameters(&kernel.name) };
    name.contains(part) || kernel.symbol.starts_with(part)
}
