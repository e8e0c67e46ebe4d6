//! A kernel's parameters, as its PTX declares them.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Real,
    /// An integer or a pointer.
    Integer,
    /// A struct, or anything that the compiler has declared as mere bits.
    Bytes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Parameter {
    pub kind: Kind,
    pub bytes: u32,
}

/// A type such as `.f32`, with its bits.
fn type_of(word: &str) -> Option<(Kind, u32)> {
    let (letter, bits) = word.strip_prefix('.')?.split_at_checked(1)?;
    let kind = match letter {
        "f" => Kind::Real,
        "u" | "s" => Kind::Integer,
        "b" => Kind::Bytes,
        _ => return None,
    };
    Some((kind, bits.parse().ok()?))
}

/// Of the words that follow a kernel's name, as in `( .param .align 4 .b8 p [ 12 ] )`.
pub(super) fn all_in(header: &[&str]) -> Vec<Parameter> {
    let parameter = |words: &[&str]| {
        let (kind, bits) = words.iter().find_map(|word| type_of(word))?;
        let length = words.iter().skip_while(|word| **word != "[").nth(1);
        let count: u32 = length.map_or(Some(1), |length| length.parse().ok())?;
        Some(Parameter { kind, bytes: bits / 8 * count })
    };
    header.split(|word| *word == ".param").skip(1).filter_map(parameter).collect()
}
