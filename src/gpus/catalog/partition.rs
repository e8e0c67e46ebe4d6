//! Finds the rows for a part of a card: a MIG instance or a vGPU.

use super::{
    GPUS, Gpu, card,
    spelling::{amount, essence, letters, squeezed, words},
};
use std::sync::LazyLock;

/// What may follow a MIG profile. These add or remove engines, and leave the SMs and memory alone.
const MIG_OPTIONS: [&str; 4] = ["", "me", "meall", "gfx"];

/// The letters that end a vGPU profile.
const VGPU_SERIES: [&str; 6] = ["a", "b", "b4", "c", "cme", "q"];

/// Each row as a vGPU sees it. Part of a profile's memory is reserved, so CUDA's figure is unknown.
static VIRTUAL_GPUS: LazyLock<Vec<Gpu>> = LazyLock::new(|| {
    let notes = Some("as a vGPU, which has only a share of the memory");
    GPUS.iter().map(|gpu| Gpu { total_memory_bytes: None, notes, ..gpu.clone() }).collect()
});

/// The rows for a card followed by a MIG profile, such as `H200 1g.18gb`.
pub(super) fn mig_instances(wanted: &str) -> Option<Vec<&'static Gpu>> {
    let wanted = squeezed(wanted);
    let (rest, option) = wanted.rsplit_once("gb")?;
    let (rest, gb) = rest.rsplit_once('g')?;
    let (card, slices) = rest.split_at_checked(rest.len().checked_sub(1)?)?;
    let (slices, gb) = (slices.parse().ok()?, gb.parse().ok()?);
    let cards = card::fitting(card.strip_suffix("mig").unwrap_or(card));
    MIG_OPTIONS.contains(&option).then(|| instances_of(&cards, slices, gb))
}

/// The rows for a vGPU. `A100-5C` takes turns on all the SMs, and `A100-1-5C` is a MIG instance.
pub(super) fn vgpus(wanted: &str) -> Option<Vec<&'static Gpu>> {
    let wanted = wanted.to_lowercase();
    let mut words: Vec<_> = words(&wanted).filter(|word| *word != "grid").collect();
    let profile = words.pop()?;
    let gb = VGPU_SERIES.iter().find_map(|series| amount(profile, series))?;
    let slices = words.last()?.parse().ok().filter(|slices| *slices < 10);
    let board = words[..words.len() - usize::from(slices.is_some())].concat();

    let mut gpus = vgpu_boards(&board);
    gpus.retain(|gpu| card::size(gpu).is_some_and(|size| gb <= size));
    if let Some(slices) = slices {
        gpus = instances_of(&gpus, slices, gb);
    }
    Some(VIRTUAL_GPUS.iter().filter(|gpu| gpus.iter().any(|real| real.slug == gpu.slug)).collect())
}

/// Profiles have their own names for boards: `H800-80C` is on the PCIe card, not the "NVIDIA H800".
fn vgpu_boards(board: &str) -> Vec<&'static Gpu> {
    let wanted = essence(board);
    let is_wanted = |name| letters(name).eq(wanted.bytes());
    let named = GPUS.iter().find(|gpu| gpu.vgpu_names.split_whitespace().any(is_wanted));
    named.map_or_else(|| card::fitting(board), |gpu| vec![gpu])
}

/// A profile's SMs depend on the board, so each board has its own rows.
fn instances_of(cards: &[&Gpu], slices: u32, gb: u32) -> Vec<&'static Gpu> {
    let slugs: Vec<_> =
        cards.iter().map(|card| format!("{}-mig-{slices}g.{gb}gb", card.slug)).collect();
    GPUS.iter().filter(|gpu| slugs.iter().any(|slug| slug == gpu.slug)).collect()
}
