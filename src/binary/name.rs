//! Kernels' names.

/// With `-rdc`, a static kernel's symbol has a prefix that names its file.
fn without_prefix(symbol: &str) -> &str {
    if let Some(numbered) = symbol.strip_prefix("__nv_static_")
        && let Some((length, rest)) = numbered.split_once('_')
        && let Ok(length) = length.parse::<usize>()
        && let Some(own) = rest.get(length + 1..)
    {
        return own;
    }
    symbol
}

/// Splits a mangled identifier, such as `5saxpy`, off the start of `mangled`.
fn split_identifier(mangled: &str) -> Option<(&str, &str)> {
    let digits = mangled.find(|c: char| !c.is_ascii_digit())?;
    let length = mangled[..digits].parse().ok()?;
    mangled[digits..].split_at_checked(length)
}

/// The function's own name, without its namespaces, template arguments or parameters.
pub(crate) fn bare(symbol: &str) -> &str {
    let symbol = without_prefix(symbol);
    let Some(mangled) = symbol.strip_prefix("_Z") else { return symbol };
    let mut name = symbol;
    let mut rest = mangled.trim_start_matches(['N', 'L']);
    while let Some((identifier, after)) = split_identifier(rest) {
        name = identifier;
        rest = after.strip_prefix('L').unwrap_or(after);
        // Outside a namespace, what follows the name is a parameter's type.
        if !mangled.starts_with('N') {
            break;
        }
    }
    name
}

/// The name as C++ writes it or, without the feature `full`, the bare name.
pub(crate) fn readable(symbol: &str) -> String {
    #[cfg(feature = "full")]
    if without_prefix(symbol).starts_with("_Z")
        && let Ok(parsed) = cpp_demangle::Symbol::new(without_prefix(symbol))
        && let Ok(name) =
            parsed.demangle_with_options(&cpp_demangle::DemangleOptions::new().no_return_type())
    {
        return name;
    }
    bare(symbol).to_owned()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_bare_name_is_the_function_s_own() {
        for (symbol, name) in [
            ("f", "f"),
            ("_Z5saxpy6Params", "saxpy"),
            ("_ZN2ns1kILi100EEEvPfi", "k"),
            ("_ZN2nsL3fooE6Params", "foo"),
            ("_ZN12_GLOBAL__N_14fillEPf", "fill"),
            ("__nv_static_25__479c501e_4_a_cu_09d379b9__Z2clPf", "cl"),
            ("_Z99x", "_Z99x"),
        ] {
            assert_eq!(super::bare(symbol), name);
        }
    }
}
