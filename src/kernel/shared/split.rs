//! Cuts the PTX of a shared compile into a file for each point, so that ptxas sees just what it
//! would see of that point alone.

use super::symbols;
use crate::{
    base::text,
    binary::{name, ptx_tokens::Tokens},
    probe::instances::MARKER_START,
};
use std::collections::{BTreeSet, HashMap};

/// These end with their line.
const LINE_DIRECTIVES: [&str; 4] = [".version", ".target", ".address_size", ".file"];
/// CUDA never inlines it, so its code does not depend on how many call it.
const FIXED_FUNCTION: &str = "__internal_trig_reduction_slowpath";

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Kernel,
    Function,
    /// A function without its body.
    Declaration,
    Variable,
    Other,
}

/// One thing at the top level of the file.
struct Item<'a> {
    kind: Kind,
    name: &'a str,
    text: &'a str,
    /// Its words that may name another item.
    mentions: BTreeSet<&'a str>,
}

fn next_item<'a>(ptx: &'a str, tokens: &mut Tokens<'a>) -> Option<Item<'a>> {
    let position = |tokens: &Tokens<'_>| ptx.len() - tokens.0.len();
    let mut word = str::from_utf8(tokens.next()?).ok()?;
    let start = position(tokens) - word.len();
    let mut item = Item { kind: Kind::Other, name: "", text: "", mentions: BTreeSet::new() };
    if LINE_DIRECTIVES.contains(&word) {
        item.text = ptx[start..].lines().next()?;
        tokens.0 = &ptx.as_bytes()[start + item.text.len()..];
        return Some(item);
    }
    let (mut depth, mut previous) = (0, "");
    loop {
        match word {
            ".entry" => item.kind = Kind::Kernel,
            ".func" => item.kind = Kind::Function,
            ".global" | ".const" | ".shared" if item.kind == Kind::Other && depth == 0 => {
                item.kind = Kind::Variable;
            }
            "(" | "{" => depth += 1,
            "}" if depth == 1 && item.kind != Kind::Variable => break,
            ")" | "}" => depth -= 1,
            // A `.pragma` in a function's header has a semicolon of its own.
            ";" if depth == 0 && (previous != ".pragma" || item.kind == Kind::Other) => {
                if matches!(item.kind, Kind::Function | Kind::Kernel) {
                    item.kind = Kind::Declaration;
                }
                break;
            }
            _ if !word.starts_with(|c: char| c.is_alphabetic() || "_$".contains(c)) => {}
            _ if depth == 0 && item.name.is_empty() => item.name = word,
            _ => drop(item.mentions.insert(word)),
        }
        (previous, word) = (word, str::from_utf8(tokens.next()?).ok()?);
    }
    item.text = &ptx[start..position(tokens)];
    Some(item)
}

/// Which part of the module is a point's.
pub(super) struct Part<'a> {
    /// The tag of its variant, if the variants have namespaces.
    pub variant: Option<&'a str>,
    /// Its own tag, if it has instances. Those are then its only kernels.
    pub point: Option<&'a str>,
    /// The symbols of the kernels in a compile alone, if the source has `extern "C"`.
    pub c_names_in: Option<&'a [String]>,
}

pub(super) struct Module<'a> {
    items: Vec<Item<'a>>,
    by_name: HashMap<&'a str, Vec<usize>>,
}

fn is_of_a_variant(symbol: &str) -> bool {
    symbol.contains("cuprobe_variant_")
}

impl Part<'_> {
    fn owns(&self, symbol: &str) -> bool {
        self.variant.is_none_or(|tag| symbol.contains(tag))
    }

    /// Whether a compile alone has this item even if no code uses it.
    fn starts_from(&self, item: &Item<'_>) -> bool {
        let is_visible = self.owns(item.name) || !is_of_a_variant(item.name);
        match (item.kind, self.point) {
            (Kind::Kernel, Some(tag)) => item.name.contains(tag),
            (Kind::Kernel, None) => is_visible,
            // The compiler's own strings and tables, and a function's statics, come with their user.
            (Kind::Variable, _) => {
                is_visible && !["$", "__", "_ZZ"].iter().any(|start| item.name.starts_with(start))
            }
            (Kind::Other, _) => true,
            (Kind::Function | Kind::Declaration, _) => false,
        }
    }

    /// Whether the other points can have had no effect on this item.
    fn is_undisturbed(&self, item: &Item<'_>) -> bool {
        match item.kind {
            // How a function is inlined and optimized depends on all of its callers.
            Kind::Function => {
                item.name.starts_with(FIXED_FUNCTION)
                    || (self.variant.is_some() && self.owns(item.name))
            }
            // Nothing says which variant instantiated a header's template. CUB always has this one.
            Kind::Kernel if self.point.is_none() && !self.owns(item.name) => {
                !name::readable(item.name).contains('<') || name::bare(item.name) == "EmptyKernel"
            }
            _ => self.owns(item.name) || !is_of_a_variant(item.name),
        }
    }

    /// What a compile alone calls the item; `None` if that cannot be told.
    fn name_alone(&self, item: &Item<'_>) -> Option<String> {
        let Some(tag) = self.variant.filter(|tag| item.name.contains(tag)) else {
            return Some(item.name.to_owned());
        };
        match item.kind {
            Kind::Variable if !item.name.starts_with("_ZZ") => {
                Some(symbols::variable_outside(item.name, tag))
            }
            Kind::Kernel if !item.name.contains(MARKER_START) => {
                let (outside, bare) =
                    (symbols::kernel_outside(item.name, tag)?, name::bare(item.name));
                let Some(alone) = self.c_names_in else { return Some(outside) };
                let twin = alone.iter().find(|symbol| name::bare(symbol) == bare)?;
                Some(if twin == bare { bare.to_owned() } else { outside })
            }
            _ => Some(item.name.to_owned()),
        }
    }
}

impl<'a> Module<'a> {
    /// `None` if the text is not PTX as nvcc writes it.
    pub(super) fn parse(ptx: &'a str) -> Option<Self> {
        let mut module = Self { items: Vec::new(), by_name: HashMap::new() };
        let mut tokens = Tokens(ptx.as_bytes());
        while tokens.clone().next().is_some() {
            let item = next_item(ptx, &mut tokens)?;
            module.by_name.entry(item.name).or_default().push(module.items.len());
            module.items.push(item);
        }
        Some(module)
    }

    fn items_of(&self, part: &Part<'_>) -> Vec<&Item<'a>> {
        let all = 0..self.items.len();
        let mut unread: Vec<_> = all.filter(|at| part.starts_from(&self.items[*at])).collect();
        let mut reached = BTreeSet::new();
        while let Some(at) = unread.pop() {
            if reached.insert(at) {
                let names = self.items[at].mentions.iter();
                unread.extend(names.filter_map(|name| self.by_name.get(name)).flatten());
            }
        }
        reached.into_iter().map(|at| &self.items[at]).collect()
    }

    /// The PTX of one point; `None` if that point needs a compile of its own.
    pub(super) fn ptx_of(&self, part: &Part<'_>) -> Option<String> {
        let items = self.items_of(part);
        if !items.iter().all(|item| part.is_undisturbed(item)) {
            return None;
        }
        let mut ptx = text::join(items.iter().map(|item| item.text), "\n") + "\n";
        let mut renamed = Vec::new();
        for item in &items {
            renamed.push((item.name, part.name_alone(item)?));
        }
        // One name may be the start of another. A kernel's is also that of its parameters.
        renamed.sort_by_key(|(inside, _)| std::cmp::Reverse(inside.len()));
        for (inside, outside) in renamed.iter().filter(|(inside, outside)| inside != outside) {
            ptx = ptx.replace(inside, outside);
        }
        Some(ptx)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TAG: &str = "cuprobe_variant_1_";

    fn cut(body: &str, c_names_in: Option<&[String]>) -> Option<String> {
        let ptx = format!(
            ".version 9.0\n.target sm_90\n// .entry not()\n.const .b8 common[1] = {{7}};
            .const .b8 _ZN18cuprobe_variant_0_1fE[4];\n.const .b8 _ZN18cuprobe_variant_1_1fE[8];
            .global .b8 $str[1] = {{0}};\n.global .b8 $str$1[1] = {{1}};
            .func (.param .b32 r) helper() {{ ret; }}
            .entry _ZN18cuprobe_variant_0_1kEPf(.param .u64 p) {{ mov %r, $str; }}
            .entry _ZN18cuprobe_variant_1_1kEPf(.param .u64 _ZN18cuprobe_variant_1_1kEPf_param_0)
            .pragma \"x\"; {{ {{ {body} }} }}"
        );
        Module::parse(&ptx)?.ptx_of(&Part { variant: Some(TAG), point: None, c_names_in })
    }

    #[test]
    fn a_point_gets_its_own_and_the_common_items_under_their_usual_names() {
        let ptx = cut("mov %r, $str$1;", None).unwrap();
        for kept in
            [".target sm_90", "common[1]", ".b8 f[8]", "$str$1[1]", "_Z1kPf(", "_Z1kPf_param_0"]
        {
            assert!(ptx.contains(kept), "{kept} in {ptx}");
        }
        for dropped in ["cuprobe_variant", "$str[1]", "helper", "[4]"] {
            assert!(!ptx.contains(dropped), "{dropped} in {ptx}");
        }
    }

    #[test]
    fn a_c_name_is_given_back_only_if_a_compile_alone_has_shown_it() {
        assert!(cut("", Some(&["k".to_owned()])).unwrap().contains(".entry k("));
        assert!(cut("", Some(&["_Z1kPd".to_owned()])).unwrap().contains(".entry _Z1kPf("));
        assert_eq!(cut("", Some(&["other".to_owned()])), None);
    }

    #[test]
    fn a_point_that_calls_a_function_which_others_may_call_is_not_cut_out() {
        assert_eq!(cut("call helper;", None), None);
    }
}
