//! Kernels' names.

/// With `-rdc`, a static kernel's symbol has a prefix that names its file.
fn without_prefix(symbol: &str) -> &str {
    let numbered = symbol.strip_prefix("__nv_static_").and_then(|rest| rest.split_once('_'));
    numbered
        .and_then(|(length, rest)| rest.get(length.parse::<usize>().ok()? + 1..))
        .unwrap_or(symbol)
}

/// The function's own name, without its namespaces, template arguments or parameters.
pub(crate) fn bare(symbol: &str) -> &str {
    let symbol = without_prefix(symbol);
    let Some(mangled) = symbol.strip_prefix("_Z") else { return symbol };
    let (mut rest, mut name) = (mangled.trim_start_matches(['N', 'L']), symbol);
    while let Some(digits) = rest.find(|c: char| !c.is_ascii_digit())
        && let Some((part, after)) =
            rest[..digits].parse().ok().and_then(|length| rest[digits..].split_at_checked(length))
    {
        (name, rest) = (part, after.strip_prefix('L').unwrap_or(after));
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
    if let Some(mangled) = Some(without_prefix(symbol)).filter(|symbol| symbol.starts_with("_Z"))
        && let Ok(parsed) = cpp_demangle::Symbol::new(mangled)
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
