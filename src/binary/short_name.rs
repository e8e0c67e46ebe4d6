//! Names for a table: short, and different for different kernels.

use super::name;
use crate::base::text::is_word;
use std::collections::{BTreeMap, HashMap};

const WIDTH: usize = 40;
const CUT: &str = "..";

/// What stands for a kernel when its name is too long. A short name has the start of it, after `#`.
pub(crate) fn tag(symbol: &str) -> String {
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(symbol.as_bytes()))
}

/// `gemm<C<128>,half>` for `ns::gemm<cute::C<(unsigned int)128>, ns::half>`.
fn compact(name: &str) -> String {
    let mut short = String::with_capacity(name.len());
    let mut rest = name;
    while let Some(at) = rest.find([':', '(', ' ']) {
        short += &rest[..at];
        rest = &rest[at..];
        let skipped = if rest.starts_with("::") {
            short.truncate(short.trim_end_matches(is_word).len());
            2
        } else if rest.starts_with("(anonymous namespace)") {
            "(anonymous namespace)".len()
        } else if let Some(length) = cast_of_number(rest) {
            length
        } else {
            if !rest.starts_with(' ') || short.ends_with(is_word) {
                short += &rest[..1];
            }
            1
        };
        rest = &rest[skipped..];
    }
    short + rest
}

/// The length of `(unsigned int)`, if `text` starts with such a cast and then a number.
fn cast_of_number(text: &str) -> Option<usize> {
    let inside = text.strip_prefix('(')?;
    let after =
        inside.trim_start_matches(|c| is_word(c) || c == ' ' || c == ':').strip_prefix(')')?;
    after.starts_with(|c: char| c.is_ascii_digit() || c == '-').then_some(text.len() - after.len())
}

/// The length of the start that all of `names` share, back to the start of a word.
fn shared_start(names: &[&str]) -> usize {
    let first = names[0].as_bytes();
    let shared = |name: &&str| first.iter().zip(name.bytes()).take_while(|(a, b)| *a == b).count();
    let mut length = names.iter().map(shared).min().unwrap_or(0);
    while !names[0].is_char_boundary(length) {
        length -= 1;
    }
    names[0][..length].trim_end_matches(is_word).len()
}

/// `text`, cut to `width` characters.
fn cut(text: &str, width: usize) -> String {
    if text.chars().nth(width).is_none() {
        return text.to_owned();
    }
    let start: String = text.chars().take(width - CUT.len()).collect();
    start.trim_end_matches('.').to_owned() + CUT
}

/// The function's name, and its template arguments from `start` on, where they begin to differ.
fn abridged(bare: &str, compact: &str, start: usize) -> String {
    let Some((_, arguments)) = compact.split_once('<') else { return compact.to_owned() };
    let skipped = start.saturating_sub(compact.len() - arguments.len());
    let shown = match arguments.get(skipped..) {
        Some(rest) if skipped > CUT.len() => format!("{CUT}{rest}"),
        _ => arguments.to_owned(),
    };
    format!("{}<{}", cut(bare, WIDTH / 2 - 2), cut(&shown, WIDTH))
}

fn tagged(text: &str, symbol: &str, digits: usize) -> String {
    format!("{}#{}", cut(text, WIDTH - digits - 1), &tag(symbol)[..digits])
}

/// The short names of kernels that share their function's name.
fn for_namesakes(bare: &str, kernels: &[(&str, &str)]) -> Vec<String> {
    let compact_names: Vec<_> =
        kernels.iter().map(|(_, name)| compact(name::without_parameters(name))).collect();
    let mut counts = HashMap::<&str, usize>::new();
    for name in &compact_names {
        *counts.entry(name).or_default() += 1;
    }
    let is_long = |name: &&str| name.len() > WIDTH;
    let long: Vec<_> = compact_names.iter().map(String::as_str).filter(is_long).collect();
    let start = if long.len() > 1 { shared_start(&long) } else { 0 };

    let mut short_names = Vec::new();
    for ((symbol, full), own) in kernels.iter().zip(&compact_names) {
        // Overloads differ in their parameters, and other namesakes in their namespaces.
        let is_only_overload = || {
            let namesakes = kernels.iter().filter(|(_, other)| other == full);
            namesakes.count() == 1
        };
        short_names.push(if own.len() <= WIDTH && counts[&**own] == 1 {
            own.clone()
        } else if full.len() <= WIDTH && is_only_overload() {
            (*full).to_owned()
        } else {
            tagged(&abridged(bare, own, if own.len() > WIDTH { start } else { 0 }), symbol, 4)
        });
    }
    short_names
}

/// A short name for each symbol. `kernels` has symbols and full names, in any number of copies.
pub(crate) fn short_names<'a>(
    kernels: impl Iterator<Item = (&'a str, &'a str)>,
) -> HashMap<String, String> {
    let distinct: HashMap<_, _> = kernels.collect();
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (symbol, full) in distinct {
        groups.entry(name::bare(symbol)).or_default().push((symbol, full));
    }
    let mut owners = HashMap::<String, Vec<&str>>::new();
    for (bare, kernels) in groups {
        for ((symbol, _), short) in kernels.iter().zip(for_namesakes(bare, &kernels)) {
            owners.entry(short).or_default().push(symbol);
        }
    }
    let mut names = HashMap::new();
    for (short, symbols) in owners {
        for symbol in &symbols {
            // Among thousands of kernels, four digits of a tag do collide.
            let distinct = match symbols.len() {
                1 => short.clone(),
                _ => tagged(short.split('#').next().unwrap_or_default(), symbol, 12),
            };
            names.insert((*symbol).to_owned(), distinct);
        }
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::HashSet;

    fn shortened(symbols: &[String]) -> Vec<String> {
        let full: Vec<_> = symbols.iter().map(|symbol| name::readable(symbol)).collect();
        let names = short_names(symbols.iter().zip(&full).map(|(a, b)| (&**a, &**b)));
        symbols.iter().map(|symbol| names[symbol].clone()).collect()
    }

    #[test]
    fn a_name_keeps_only_what_tells_it_apart() {
        let symbols =
            ["_ZN2ns4gemmILj128ENS_4halfEEEvPf", "_Z1kPf", "_Z1kPi", "_ZN1a1fEv", "_ZN1b1fEv", "c"];
        assert_eq!(
            shortened(&symbols.map(String::from)),
            ["gemm<128,half>", "k(float*)", "k(int*)", "a::f()", "b::f()", "c"]
        );
    }

    #[test]
    fn thousands_of_long_names_stay_short_and_distinct() {
        let long = "a_rather_long_name_of_a_kernel_that_fills_a_column";
        let symbols: Vec<_> =
            (0..3000).map(|n| format!("_Z{}{long}ILi{n}EEvv", long.len())).collect();
        let names: HashSet<_> = shortened(&symbols).into_iter().collect();
        assert_eq!(names.len(), 3000);
        assert!(names.iter().all(|name| name.len() <= WIDTH && name.starts_with("a_rather")));
    }
}
