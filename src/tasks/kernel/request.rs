//! The caller's options, once they have been checked.

#[cfg(feature = "full")]
use super::expressions::Expressions;
use crate::{
    KernelOptions, Usage,
    base::error::Result,
    binary::{name, resources::Resources},
    occupancy::grid,
};

pub(super) struct Request<'a> {
    pub options: &'a KernelOptions,
    #[cfg(feature = "full")]
    pub expressions: Expressions,
}

impl<'a> Request<'a> {
    pub(super) fn new(options: &'a KernelOptions) -> Result<Self> {
        let KernelOptions { dynamic_smem_bytes, carveout_percent, .. } = *options;
        let usage = Usage { dynamic_smem_bytes, carveout_percent, ..Usage::new(1) };
        grid::check(&usage, &options.launch)?;
        Ok(Self {
            options,
            #[cfg(feature = "full")]
            expressions: Expressions::new(options)?,
        })
    }

    pub(super) fn passes_filter(&self, kernel: &Resources) -> bool {
        let Some(part) = &self.options.filter else { return true };
        #[cfg(feature = "full")]
        if let Some((_, tag)) = part.rsplit_once('#') {
            return crate::binary::short_name::tag(&kernel.symbol).starts_with(tag);
        }
        // Only a filter with a parenthesis is after one of several overloads.
        let name =
            if part.contains('(') { &kernel.name } else { name::without_parameters(&kernel.name) };
        name.contains(part) || kernel.symbol.starts_with(part)
    }
}
