//! Lays out the file in which variants share a compile:
//!
//! ```text
//! the source's includes, with the directives that lead up to them
//! namespace cuprobe_variant_0_ { the first variant's macros; the source }
//! namespace cuprobe_variant_1_ { the second variant's macros; the source }
//! ```
//!
//! Within a namespace, each header's guard keeps it from being read again.

use super::{
    flatten::{Flattener, TAG_PLACE, span},
    functions,
};
use crate::{
    base::text,
    probe::{Unit, points::Point, tokens},
};
use std::collections::BTreeSet;

/// A function of the source would hide CUDA's overloads of its name, were they not named beside it.
const OFTEN_OVERLOADED: [&str; 16] = [
    "abs",
    "atomicAdd",
    "atomicMax",
    "atomicMin",
    "exp",
    "expf",
    "fabs",
    "fabsf",
    "floorf",
    "fma",
    "fmaxf",
    "fminf",
    "make_float4",
    "max",
    "min",
    "sqrtf",
];

/// The namespace of a variant, and the start of its files' names in the compiler's messages.
pub(super) fn variant_tag(number: usize) -> String {
    format!("cuprobe_variant_{number}_")
}

/// The same for the instances of a point.
pub(super) fn point_tag(number: usize) -> String {
    format!("cuprobe_point_{number}_")
}

struct Directive {
    /// After the `#`.
    words: Vec<String>,
    /// The words of all the conditions that decide whether it counts.
    conditions: BTreeSet<String>,
    line: String,
}

impl Directive {
    fn kind(&self) -> &str {
        self.words.first().map_or("", String::as_str)
    }

    /// The macro that it defines or undefines.
    fn changed_macro(&self) -> Option<&str> {
        let name = self.words.get(1).filter(|_| ["define", "undef"].contains(&self.kind()))?;
        Some(name.trim_end_matches('('))
    }

    fn depends_on(&self, macros: &BTreeSet<String>) -> bool {
        let mut words = self.words.iter().skip(2).filter(|_| self.kind() == "define");
        !self.conditions.is_disjoint(macros) || words.any(|word| macros.contains(word))
    }
}

fn directives_of(text: &str) -> Vec<Directive> {
    let all = tokens::split(text);
    // Each `#if` has a number, under which the words of all its branches are gathered.
    let (mut tested, mut open) = (Vec::<Vec<&str>>::new(), Vec::new());
    let mut found = Vec::new();
    for words in tokens::directives(&all).filter(|words| !words.is_empty()) {
        if words[0].starts_with("if") {
            open.push(tested.len());
            tested.push(Vec::new());
        }
        if let Some(innermost) = open.last()
            && (words[0].starts_with("if") || words[0].starts_with("elif"))
        {
            tested[*innermost].extend(&words[1..]);
        }
        found.push((words, open.clone()));
        if words[0] == "endif" {
            open.pop();
        }
    }
    let directive = |(words, open): (&[&str], Vec<usize>)| Directive {
        words: words.iter().map(ToString::to_string).collect(),
        conditions: open.iter().flat_map(|at| &tested[*at]).map(ToString::to_string).collect(),
        line: format!("#{}\n", &text[span(text, words[0], words[words.len() - 1])]),
    };
    found.into_iter().map(directive).collect()
}

/// What `-D` defines. It has no line in the file.
fn definitions_in(flags: &[String]) -> Vec<Directive> {
    let values = flags
        .iter()
        .map(|flag| flag.trim_start_matches("--define-macro=").trim_start_matches("-D"));
    let lines = values
        .filter_map(|value| value.split_once('='))
        .map(|(name, body)| format!("#define {name} {body}\n"));
    let directives = directives_of(&lines.collect::<String>()).into_iter();
    directives.map(|directive| Directive { line: String::new(), ..directive }).collect()
}

/// `params`, and the macros that depend on one of them.
fn dependents(directives: &[Directive], params: BTreeSet<String>) -> BTreeSet<String> {
    let mut macros = params;
    loop {
        let count = macros.len();
        for directive in directives {
            if directive.depends_on(&macros) {
                macros.extend(directive.changed_macro().map(String::from));
            }
        }
        if macros.len() == count {
            return macros;
        }
    }
}

pub(super) struct Layout {
    /// One variant's text.
    flat: String,
    directives: Vec<Directive>,
    /// The parameters that are macros.
    params: BTreeSet<String>,
    /// Those that it declares in the global namespace.
    functions: BTreeSet<String>,
}

impl Layout {
    /// `None` if the source cannot stand beside copies of itself. `flags` are all that nvcc gets.
    pub(super) fn new(unit: &Unit, params: BTreeSet<String>, flags: &[String]) -> Option<Self> {
        let (flattener, mut varying) = (Flattener::new(unit), params.clone());
        let (flat, directives, functions) = loop {
            let flat = flattener.flatten(&varying)?;
            let mut directives = definitions_in(flags);
            directives.extend(directives_of(&flat));
            let functions = functions::declared_in(&flat);
            let more = &dependents(&directives, varying.clone()) | &functions;
            if more == varying {
                break (flat, directives, functions);
            }
            varying = more;
        };
        // Only a point's own compile shows whether a parameter loses its value.
        let undefines = |it: &Directive| {
            it.kind() == "undef" && it.changed_macro().is_some_and(|name| params.contains(name))
        };
        (!directives.iter().any(undefines)).then_some(Self { flat, directives, params, functions })
    }

    /// The parameters that decide which headers are included, or that bear on one of the macros
    /// that those have `tested`. Points share a compile only if they agree on these.
    pub(super) fn header_params(&self, tested: &BTreeSet<String>) -> BTreeSet<String> {
        let bears_on_headers = |name: &&String| {
            let macros = dependents(&self.directives, BTreeSet::from([(*name).clone()]));
            let mut includes = self.directives.iter().filter(|it| it.kind() == "include");
            !macros.is_disjoint(tested) || includes.any(|include| include.depends_on(&macros))
        };
        self.params.iter().filter(bears_on_headers).cloned().collect()
    }

    /// A condition with the words of all those that decide on an include.
    pub(super) fn include_conditions(&self) -> String {
        let includes = self.directives.iter().filter(|it| it.kind() == "include");
        format!("#if {}\n", text::join(includes.flat_map(|include| &include.conditions), " "))
    }

    /// Whether the source overloads a function of `header`, which its namespace would then hide.
    pub(super) fn hides_a_function_of(&self, header: &str) -> bool {
        let mut own =
            self.functions.iter().filter(|name| !OFTEN_OVERLOADED.contains(&name.as_str()));
        own.clone().any(|name| header.contains(&format!(" {name}("))) && {
            let theirs = functions::declared_in(header);
            own.any(|name| theirs.contains(name))
        }
    }

    pub(super) fn has_c_names(&self) -> bool {
        self.flat.contains("\"C++\"")
    }

    /// `text`, with none of the source's macros outlasting it.
    fn in_own_scope(&self, text: &str) -> String {
        let mut macros: BTreeSet<_> = self.params.iter().map(String::as_str).collect();
        macros.extend(self.directives.iter().filter_map(Directive::changed_macro));
        let for_each_macro = |pragma: &str| {
            text::join(macros.iter().map(|name| format!("#pragma {pragma}(\"{name}\")\n")), "")
        };
        format!("{}{text}\n\n{}", for_each_macro("push_macro"), for_each_macro("pop_macro"))
    }

    /// The start of the file, for the points that have the macros `common`.
    pub(super) fn includes(&self, common: &Point) -> String {
        let mut others = self.params.clone();
        others.retain(|name| common.iter().all(|binding| binding.name != *name));
        let varying = dependents(&self.directives, others);
        let mut lines: String = common.iter().map(|binding| binding.definition()).collect();
        for directive in self.directives.iter().filter(|it| !it.depends_on(&varying)) {
            if !["pragma", "error", "warning", "line"].contains(&directive.kind()) {
                lines += &directive.line;
            }
        }
        self.in_own_scope(&lines)
    }

    /// One variant: its `macros`, the source, and the definitions of its `instances`.
    pub(super) fn variant(&self, number: usize, macros: &str, instances: &str) -> String {
        let tag = variant_tag(number);
        let overloaded = OFTEN_OVERLOADED.iter().filter(|name| self.functions.contains(**name));
        let usings = text::join(overloaded.map(|name| format!("using ::{name};")), " ");
        let own = format!("{macros}{}{instances}", self.flat.replace(TAG_PLACE, &tag));
        format!("namespace {tag} {{ {usings}\n{}}}\n", self.in_own_scope(&own))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Probe, probe::param::Binding};

    fn names(names: &[&str]) -> BTreeSet<String> {
        names.iter().map(ToString::to_string).collect()
    }

    fn layout_of(probe: &Probe) -> Option<Layout> {
        Layout::new(&Unit::load(probe).unwrap(), names(&["A", "B"]), &["-DFROM_FLAG=(B*2)".into()])
    }

    fn directives(text: &str) -> Vec<&str> {
        text.lines().filter(|line| line.starts_with('#') && !line.contains("_macro")).collect()
    }

    #[test]
    fn the_includes_come_with_the_directives_that_no_parameter_bears_on() {
        let layout = layout_of(&Probe::text(
            "#define FAST 1\n#ifndef A\n#define A 4\n#endif\n#define TILE (A * \\\n 2)\n\
             #if TILE > 8\n#error large\n#endif\n#if FAST // why\n#include <a.h>\n#endif\nint x;",
        ));
        let layout = layout.unwrap();
        assert_eq!(
            directives(&layout.includes(&Point::new())),
            ["#define FAST 1", "#if FAST", "#include <a.h>", "#endif"]
        );
        assert!(layout.header_params(&names(&["FAST"])).is_empty());
        assert_eq!(layout.header_params(&names(&["TILE"])), names(&["A"]));
        assert_eq!(layout.header_params(&names(&["FROM_FLAG"])), names(&["B"]));
    }

    #[test]
    fn a_parameter_that_chooses_a_header_is_fixed_for_the_includes() {
        let text =
            "#define HALF (B == 16)\n#if 0\n#elif HALF\n#include <half.h>\n#endif\nint x[A];";
        let layout = layout_of(&Probe::text(text)).unwrap();
        assert_eq!(layout.header_params(&names(&[])), names(&["B"]));
        let includes = layout.includes(&vec![Binding::new("B", None, &16.into()).unwrap()]);
        assert_eq!(directives(&includes)[..2], ["#define B 16", "#define HALF (B == 16)"]);
        assert!(includes.contains("<half.h>"));
    }

    #[test]
    fn only_the_headers_that_lead_to_a_parameter_are_copied_for_each_variant() {
        let dir = tempfile::tempdir().unwrap();
        for (name, text) in [
            ("k.cu", "#define TILE A\n#include \"outer.h\"\nint after;"),
            ("outer.h", "#pragma once\n#include \"inner.h\"\n#include \"plain.h\"\n"),
            ("inner.h", "#pragma once\n#include \"outer.h\"\nint inner[TILE];"),
            ("plain.h", "#pragma once\nint plain; // not by A"),
        ] {
            std::fs::write(dir.path().join(name), text).unwrap();
        }
        let layout = layout_of(&Probe::file(dir.path().join("k.cu"))).unwrap();
        let variant = layout.variant(7, "", "");
        assert!(variant.contains("int inner[TILE];") && !variant.contains("int plain"));
        assert!(variant.contains("#line 2 \"cuprobe_variant_7_"), "{variant}");
        let includes = layout.includes(&Point::new());
        assert!(includes.contains("plain.h") && !includes.contains("inner.h"));
    }

    #[test]
    fn a_source_that_could_notice_its_copies_has_no_layout() {
        for text in ["int x = __COUNTER__;", "#pragma pack(1)", "#undef A", "#include HEADER"] {
            assert!(layout_of(&Probe::text(text)).is_none(), "{text}");
        }
        assert!(layout_of(&Probe::text("// __COUNTER__\n#pragma unroll")).is_some());
    }
}
