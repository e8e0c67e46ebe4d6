//! Several points of one source in one file, each in a namespace of its own.
//!
//! Three quarters of a small kernel's compile go into CUDA's own headers, which such a file reads once.

use super::{Unit, points::Point};
use crate::{Arch, Device, base::text};
use std::collections::BTreeSet;

const PREFIX: &str = "cuprobe_variant_";

/// With one of these words, a copy could tell that it is not alone.
const TELLING_WORDS: [&str; 8] = [
    "include",
    "include_next",
    "import",
    "_Pragma",
    "__COUNTER__",
    "__func__",
    "__FUNCTION__",
    "__PRETTY_FUNCTION__",
];

/// The words of each preprocessor directive.
fn directives(source: &str) -> impl Iterator<Item = Vec<&str>> {
    let lines = source.lines().filter_map(|line| line.trim_start().strip_prefix('#'));
    lines.map(|line| text::words(line).collect())
}

/// Of a kernel's `name` in such a file, the number of its point and the name that it has alone.
pub(crate) fn split_name(name: &str) -> Option<(usize, String)> {
    let after = name.split_once(PREFIX)?.1;
    let number = after.split(|c: char| !c.is_ascii_digit()).next()?;
    let own =
        name.replace(&format!("{PREFIX}{number}::"), "").replace(&format!("_{PREFIX}{number}"), "");
    Some((number.parse().ok()?, own))
}

impl Unit {
    /// Whether nothing in the text could pass from one copy to the next.
    pub(crate) fn can_stand_side_by_side(&self) -> bool {
        let lasts =
            |words: Vec<&str>| words.first() == Some(&"pragma") && words.get(1) != Some(&"unroll");
        !text::words(&self.text).any(|word| TELLING_WORDS.contains(&word))
            && !directives(&self.text).any(lasts)
            // Only a point's own compile shows whether it loses its value.
            && !self.undefines_a_param()
    }

    /// The file. `c_names` are the `extern "C"` kernels, which a namespace does not keep apart.
    pub(crate) fn render_side_by_side(
        &self,
        points: &[Point],
        c_names: &[&str],
        arch: Arch,
        device: Option<&Device>,
    ) -> Vec<u8> {
        let mut macros: BTreeSet<&str> = c_names.iter().copied().collect();
        macros.extend(points[0].iter().map(|binding| binding.name.as_str()));
        for words in directives(&self.text) {
            if let ["define" | "undef", name, ..] = words[..] {
                macros.insert(name);
            }
        }
        let for_each_macro = |pragma: &str| {
            text::join(macros.iter().map(|name| format!("#pragma {pragma}(\"{name}\")\n")), "")
        };
        let (push, pop) = (for_each_macro("push_macro"), for_each_macro("pop_macro"));

        let mut file = self.preamble(arch, device).into_bytes();
        for (number, point) in points.iter().enumerate() {
            let mut start = format!("namespace {PREFIX}{number} {{\n{push}");
            start.extend(
                c_names.iter().map(|name| format!("#define {name} {name}_{PREFIX}{number}\n")),
            );
            file.extend(start.bytes());
            file.extend(self.at_point(point));
            file.extend(format!("\n\n{pop}}}\n").bytes());
        }
        file
    }
}
