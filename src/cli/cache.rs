//! `cuprobe cache`.

use super::{GivenOptions, Printer, Runnable, format::size};
use cuprobe::Error;
use serde_json::json;

#[derive(Clone, Copy, clap::Subcommand)]
enum CacheAction {
    /// Print the cache's directory
    Dir,
    /// Print its size in bytes
    Size,
    /// Remove all its entries
    Clean,
}

#[derive(clap::Args)]
pub(super) struct CacheCommand {
    #[command(subcommand)]
    action: Option<CacheAction>,
}

impl Runnable for CacheCommand {
    fn run(&self, options: GivenOptions<'_>, out: &Printer) -> Result<u8, Error> {
        let cuprobe = options.cuprobe()?;
        let usage = match self.action {
            Some(CacheAction::Clean) => cuprobe.clean_cache()?,
            _ => cuprobe.cache_usage()?,
        };
        let mut body = json!(usage);
        body["warnings"] = json!([]);
        out.answer(body, &[], || {
            let contents = format!("{} entries ({})", usage.entries, size(usage.size_bytes));
            match self.action {
                Some(CacheAction::Dir) => usage.dir.display().to_string(),
                Some(CacheAction::Size) => usage.size_bytes.to_string(),
                Some(CacheAction::Clean) => format!("removed {contents}"),
                None => format!("{contents} in {}", usage.dir.display()),
            }
        })
    }
}
