//! Gives a symbol the name that it has outside a variant's namespace.
//!
//! A mangled name refers to its own earlier parts by number, as `S_`, `S0_`, `S1_`. The namespace is
//! the first of those parts, so without it each other number is one less.

use crate::binary::name;

struct Rewriter<'a> {
    rest: &'a str,
    /// As it is mangled, with its length.
    namespace: &'a str,
}

fn previous_reference(reference: &str) -> Option<String> {
    let number = u32::from_str_radix(reference.strip_prefix('S')?.strip_suffix('_')?, 36).ok()?;
    let digit = |value: u32| char::from_digit(value, 36).map(|c| c.to_ascii_uppercase());
    Some(match number.checked_sub(1) {
        None => "S_".to_owned(),
        Some(less @ ..36) => format!("S{}_", digit(less)?),
        Some(less) => format!("S{}{}_", digit(less / 36)?, digit(less % 36)?),
    })
}

impl<'a> Rewriter<'a> {
    fn take(&mut self, length: usize) -> Option<&'a str> {
        let taken;
        (taken, self.rest) = self.rest.split_at_checked(length)?;
        Some(taken)
    }

    fn take_through(&mut self, end: char) -> Option<&'a str> {
        self.take(self.rest.find(end)? + 1)
    }

    fn skip(&mut self, start: &str) -> bool {
        self.rest.strip_prefix(start).inspect(|rest| self.rest = rest).is_some()
    }

    /// The parts up to the next `E`, which is taken too.
    fn parts(&mut self) -> Option<Vec<String>> {
        let mut parts = Vec::new();
        while !self.skip("E") {
            parts.push(self.part()?);
        }
        Some(parts)
    }

    /// `N`, scopes and a name, `E`. With no scope left, it loses those two letters.
    fn nested_name(&mut self) -> Option<String> {
        let was_in_namespace = self.skip(self.namespace) || self.skip("S_");
        let parts = self.parts()?;
        let names = parts.iter().filter(|part| !part.starts_with('I')).count();
        let inner = parts.concat();
        Some(if was_in_namespace && names == 1 { inner } else { format!("N{inner}E") })
    }

    fn part(&mut self) -> Option<String> {
        let mut letters = self.rest.chars();
        Some(match (letters.next()?, letters.next().unwrap_or(' ')) {
            ('0'..='9', _) => {
                let digits = self.rest.find(|c: char| !c.is_ascii_digit())?;
                self.take(digits + self.rest[..digits].parse::<usize>().ok()?)?.to_owned()
            }
            ('S', 'a'..='z') | ('D', _) => self.take(2)?.to_owned(),
            ('S', _) => previous_reference(self.take_through('_')?)?,
            ('T' | 'A', _) => self.take_through('_')?.to_owned(),
            ('N', _) => self.take(1).and_then(|_| self.nested_name())?,
            ('I' | 'J' | 'X' | 'F', _) => format!("{}{}E", self.take(1)?, self.parts()?.concat()),
            // A literal: its type, and then its digits.
            ('L', _) => format!("{}{}{}", self.take(1)?, self.part()?, self.take_through('E')?),
            _ => self.take(1)?.to_owned(),
        })
    }
}

/// The symbol of a kernel outside the namespace `tag`; `None` if that cannot be told for sure.
pub(super) fn kernel_outside(symbol: &str, tag: &str) -> Option<String> {
    let namespace = format!("{}{tag}", tag.len());
    let rest = symbol.strip_prefix("_Z")?;
    rest.strip_prefix('N')?.strip_prefix(&namespace)?;
    let (mut rewriter, mut outside) = (Rewriter { rest, namespace: &namespace }, "_Z".to_owned());
    while !rewriter.rest.is_empty() {
        outside += &rewriter.part()?;
    }
    let expected = name::readable(symbol).replace(&format!("{tag}::"), "");
    (name::readable(&outside) == expected).then_some(outside)
}

/// The same for a variable. One that is in no namespace is not mangled.
pub(super) fn variable_outside(symbol: &str, tag: &str) -> String {
    let outside = symbol.replace(&format!("{}{tag}", tag.len()), "");
    let bare = name::bare(&outside);
    if outside == format!("_ZN{}{bare}E", bare.len()) { bare.to_owned() } else { outside }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kernel_gets_the_symbol_that_gcc_gives_it_outside() {
        for (inside, outside) in [
            ("_ZN2cv6matmulEPfPKfS2_i", "_Z6matmulPfPKfS1_i"),
            ("_ZN2cv1kEPfS0_", "_Z1kPfS_"),
            ("_ZN2cv4gemmILi128ELb1EfEEvPT1_S2_", "_Z4gemmILi128ELb1EfEvPT1_S1_"),
            ("_ZN2cv2ns1kENS_6ParamsENS0_1TE", "_ZN2ns1kE6ParamsNS_1TE"),
            ("_ZN2cv1kILNS_4ModeE12EEEvNS_3VecIfEEPA16_i", "_Z1kIL4Mode12EEv3VecIfEPA16_i"),
        ] {
            assert_eq!(kernel_outside(inside, "cv").as_deref(), Some(outside));
        }
        assert_eq!(kernel_outside("_ZN3lib6KernelIN2cv1GEEEvv", "cv"), None);
    }

    #[test]
    fn references_count_down_in_base_36() {
        let previous =
            ["S0_", "S1_", "SB_", "S10_", "S11_"].map(|it| previous_reference(it).unwrap());
        assert_eq!(previous, ["S_", "S0_", "SA_", "SZ_", "S10_"]);
    }

    #[test]
    fn a_variable_is_mangled_only_within_a_namespace_of_the_source() {
        assert_eq!(variable_outside("_ZN2cv6filterE", "cv"), "filter");
        assert_eq!(variable_outside("_ZN2cv2ns6filterE", "cv"), "_ZN2ns6filterE");
    }
}
