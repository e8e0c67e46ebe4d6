//! Finds the whole cards that a name fits.
//!
//! A name is a model, such as `a100`, and qualifiers that may be left out, such as `sxm` and
//! `80gb`. Every word must be true of the card: an RTX 2080 is no RTX 2080 Ti, and no A100 has
//! 20 GB.

use super::{
    GPUS, Gpu,
    spelling::{amount, as_slug, essence, letters, words},
};

/// The product lines, which a price list leaves out of `Quadro P4000` or `RTX 5880 Ada`.
const LINES: [&str; 9] =
    ["rtx", "gtx", "gt", "quadro", "pro", "grid", "jetson", "ada", "blackwell"];

/// Words of the catalog, and what others write for them.
const SYNONYMS: [(&str, &[&str]); 5] = [
    ("laptop", &["mobile", "notebook"]),
    ("quadro", &["q"]),
    ("server", &["se", "s"]),
    ("super", &["s"]),
    ("workstation", &["ws", "wk"]),
];

#[derive(Clone, Copy)]
struct Word<'a> {
    text: &'a str,
    is_needed: bool,
}

/// The one row with exactly this name, or else all the cards that it may mean.
pub(super) fn fitting(wanted: &str) -> Vec<&'static Gpu> {
    let is = |name: &str| letters(name).eq(letters(wanted));
    // "NVIDIA H800" is the driver's name for one model, while "H800" may mean the PCIe card too.
    // "NVIDIA H100" is its name for two rare ones, and what people call the whole family.
    let is_exact =
        |gpu: &&Gpu| is(gpu.slug) || gpu.name.is_some_and(|name| name.contains(' ') && is(name));
    let exact: Vec<_> = GPUS.iter().filter(is_exact).collect();
    if exact.len() == 1 {
        return exact;
    }
    let wanted = essence(wanted);
    let cards = GPUS.iter().filter(|gpu| !gpu.mig);
    // A card's own names come first, so that "T1000" is not also the Quadro T1000.
    let close: Vec<_> = cards.clone().filter(|gpu| fits_closely(&wanted, gpu)).collect();
    if !close.is_empty() {
        return close;
    }
    cards.filter(|gpu| fits_loosely(&wanted, gpu)).collect()
}

/// Whether `wanted`, an essence, is the driver's name, or the model and qualifiers from its names.
fn fits_closely(wanted: &str, gpu: &Gpu) -> bool {
    let fits = |model| is_model(wanted, model, is_qualifier, || qualifiers(gpu));
    gpu.name.is_some_and(|name| has_essence(name, wanted)) || models(gpu).any(fits)
}

/// The same, but the product line may be left out, and whatever else is true of the card put in.
fn fits_loosely(wanted: &str, gpu: &Gpu) -> bool {
    let name = gpu.name.map(as_slug);
    models(gpu).chain(name.as_deref()).any(|model| {
        // Without a number, the line is what tells the TITAN RTX from the GTX TITAN.
        let has_number = model.contains(|c: char| c.is_ascii_digit());
        let is_optional = |word: &str| is_qualifier(word) || has_number && LINES.contains(&word);
        is_model(wanted, model, is_optional, || descriptions(gpu))
    })
}

fn models(gpu: &Gpu) -> impl Iterator<Item = &str> {
    std::iter::once(gpu.slug).chain(gpu.aliases.split_whitespace())
}

fn is_qualifier(word: &str) -> bool {
    ["pcie", "nvl"].contains(&word)
        || word.starts_with("sxm")
        || word.starts_with("hbm")
        || amount(word, "gb").is_some()
        || amount(word, "sm").is_some()
}

/// The qualifiers in the names of `gpu`.
fn qualifiers(gpu: &Gpu) -> Vec<String> {
    let all = [gpu.slug, gpu.name.unwrap_or_default(), gpu.variant.unwrap_or_default()].join(" ");
    let all = all.to_lowercase().replace(" gb", "gb");
    words(&all).filter(|word| is_qualifier(word)).map(Into::into).collect()
}

/// All the words that a seller may add to the model.
fn descriptions(gpu: &Gpu) -> Vec<String> {
    let mut all = qualifiers(gpu);
    all.extend(gpu.sold_as.split_whitespace().map(Into::into));
    all.extend(gpu.family().map(str::to_lowercase));
    if all.iter().any(|word| word.starts_with("sxm")) {
        all.extend(["sxm", "hgx", "dgx"].map(Into::into));
    }
    all
}

/// The most memory that the card is sold as having, in GB.
pub(super) fn size(gpu: &Gpu) -> Option<u32> {
    descriptions(gpu).iter().filter_map(|word| amount(word, "gb")).max()
}

/// Whether `wanted` is the words of `model`, less any optional ones, and some of the `extra` words.
fn is_model(
    wanted: &str,
    model: &str,
    is_optional: impl Fn(&str) -> bool,
    extra: impl Fn() -> Vec<String>,
) -> bool {
    let own = words(model).map(|text| Word { text, is_needed: !is_optional(text) });
    let mut all: Vec<_> = own.collect();
    // This rules out nearly every row before the costly part.
    let is_missing = |word: &Word<'_>| !spellings(word.text).any(|text| wanted.contains(text));
    if all.iter().any(|word| word.is_needed && is_missing(word)) {
        return false;
    }
    let extra = extra();
    all.extend(extra.iter().map(|text| Word { text, is_needed: false }));
    is_made_of(wanted, &all)
}

/// Whether `text` is `words` run together in any order: each at most once, and all that are needed.
fn is_made_of(text: &str, words: &[Word<'_>]) -> bool {
    if text.is_empty() {
        return !words.iter().any(|word| word.is_needed);
    }
    let without = |used: usize| [&words[..used], &words[used + 1..]].concat();
    words.iter().enumerate().any(|(index, word)| {
        let mut rests = spellings(word.text).filter_map(|spelling| text.strip_prefix(spelling));
        rests.any(|rest| is_made_of(rest, &without(index)))
    })
}

fn spellings(word: &str) -> impl Iterator<Item = &str> {
    let synonyms = SYNONYMS.iter().find(|(own, _)| *own == word).map_or(&[][..], |pair| pair.1);
    let short_size = amount(word, "gb").and(word.strip_suffix('b'));
    std::iter::once(word).chain(short_size).chain(synonyms.iter().copied())
}

fn has_essence(name: &str, wanted: &str) -> bool {
    // Working out every name's essence costs more than the rest of the answer, so most names are
    // ruled out first: they lack the wanted letters in order.
    let mut rest = letters(name);
    name.len() >= wanted.len()
        && wanted.bytes().all(|letter| rest.any(|other| other == letter))
        && essence(name) == wanted
}
