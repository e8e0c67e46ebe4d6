//! `cuprobe get`.

use super::{GivenOptions, Printer, Runnable, Section, format::plain};
use cuprobe::Error;

#[derive(clap::Args)]
pub(super) struct GetCommand {
    /// A field of `devices --json`, such as l2_cache_bytes, or an attribute, such as WARP_SIZE
    field: String,
}

impl Runnable for GetCommand {
    const OPTIONS: &[Section] = Section::ONE_KIND;

    fn run(&self, options: GivenOptions<'_>, out: &Printer) -> Result<u8, Error> {
        let fact = options.cuprobe()?.get(&self.field)?;
        out.answer(&fact, &fact.warnings, || plain(&fact.value))
    }
}
