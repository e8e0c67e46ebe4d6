//! Takes case, spacing, punctuation and brand words out of a name.

/// Words that say nothing about which card is meant. H100s with NVLink come on both kinds of board.
const FILLERS: [&str; 11] = [
    "nvidia",
    "geforce",
    "tesla",
    "tegra",
    "generation",
    "edition",
    "tensorcore",
    "nvlink",
    "nvgpu",
    "gpu",
    "vram",
];

pub(super) fn words(name: &str) -> impl DoubleEndedIterator<Item = &str> {
    name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

pub(super) fn letters(name: &str) -> impl Iterator<Item = u8> {
    name.bytes()
        .filter(|b| b.is_ascii_alphanumeric() || !b.is_ascii())
        .map(|b| b.to_ascii_lowercase())
}

/// The name without case, spacing or punctuation.
pub(super) fn squeezed(name: &str) -> String {
    String::from_utf8_lossy(&letters(name).collect::<Vec<_>>()).into_owned()
}

/// The squeezed name without brand words.
pub(super) fn essence(name: &str) -> String {
    let mut rest = squeezed(name);
    for filler in FILLERS {
        if rest.contains(filler) {
            rest = rest.replace(filler, "");
        }
    }
    rest
}

/// The name as a slug would have it.
pub(super) fn as_slug(name: &str) -> String {
    let lower = name.to_lowercase();
    crate::base::text::join(words(&lower).filter(|word| !FILLERS.contains(word)), "-")
}

/// The number in a word such as `80gb`.
pub(super) fn amount(word: &str, unit: &str) -> Option<u32> {
    word.strip_suffix(unit)?.parse().ok()
}
