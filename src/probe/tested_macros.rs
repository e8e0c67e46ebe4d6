//! Which names a source's conditions test, found by reading the text.

use super::headers::each_text;
use crate::base::text;
use std::{
    collections::{BTreeSet, HashMap},
    path::PathBuf,
};

/// The names that the preprocessor's conditions test, directly or through other macros.
pub(super) fn tested_macros(source: &str, dirs: &[PathBuf]) -> BTreeSet<String> {
    in_texts(&|visit| each_text(source, dirs, visit))
}

/// Calls its argument with each of some texts.
type EachText<'a> = &'a dyn Fn(&mut dyn FnMut(&str));

/// The same for any texts.
pub(crate) fn in_texts(each_text: EachText<'_>) -> BTreeSet<String> {
    let mut pending = Vec::new();
    let mut bodies = HashMap::<String, Vec<String>>::new();
    each_text(&mut |text| {
        for line in text.replace("\\\r\n", " ").replace("\\\n", " ").lines() {
            let Some(directive) = line.trim_start().strip_prefix('#') else { continue };
            let without_comment = directive.split("//").next().unwrap_or_default();
            let mut words = text::words(without_comment).map(str::to_owned);
            match words.next().as_deref() {
                Some("if" | "ifdef" | "ifndef" | "elif" | "elifdef" | "elifndef") => {
                    pending.extend(words);
                }
                Some("define") => {
                    let name = words.next().unwrap_or_default();
                    let own = macro_parameters(without_comment, &name);
                    let free = words.filter(|word| !text::words(own).any(|own| own == word));
                    bodies.entry(name).or_default().extend(free);
                }
                _ => {}
            }
        }
    });
    let mut tested = BTreeSet::new();
    while let Some(name) = pending.pop() {
        pending.extend(bodies.remove(&name).unwrap_or_default());
        tested.insert(name);
    }
    tested
}

/// `a, b` in `define NAME(a, b) a + b`.
fn macro_parameters<'a>(directive: &'a str, name: &str) -> &'a str {
    let rest = directive.trim_start().trim_start_matches("define").trim_start();
    let list = rest.strip_prefix(name).and_then(|after| after.strip_prefix('('));
    list.and_then(|list| list.split(')').next()).unwrap_or_default()
}
