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

/// The length of a private namespace's name such as `39_GLOBAL__N__2f724714_8_probe_cu_7ed56491`,
/// and that of the number before it. `before` ends with that number, and `name` starts after it.
fn private_namespace(before: &str, name: &str, mark: &str) -> Option<(usize, usize)> {
    let (_hash, rest) = name[mark.len()..].split_once('_')?;
    let (file_length, rest) = rest.split_once('_')?;
    let least = (name.len() - rest.len()).checked_add(file_length.parse().ok()?)?;
    // The name before may end in digits too, so this takes the fewest that can be meant.
    (2..=3).find_map(|digits| {
        let length: usize = before.get(before.len().checked_sub(digits)?..)?.parse().ok()?;
        (length > least && name.is_char_boundary(length)).then_some((length, digits))
    })
}

/// `symbol` without the hashes of its file's path and of a random number, which nvcc puts into
/// private names. An anonymous namespace is written as other compilers write it.
pub(crate) fn stable(symbol: &str) -> String {
    let mut symbol = without_prefix(symbol).to_owned();
    for (mark, plain) in [("_GLOBAL__N__", "12_GLOBAL__N_1"), ("_INTERNAL_", "9_INTERNAL")] {
        let mut done = 0;
        while let Some(at) = symbol[done..].find(mark).map(|at| done + at) {
            done = at + mark.len();
            if let Some((length, digits)) = private_namespace(&symbol[..at], &symbol[at..], mark) {
                symbol.replace_range(at - digits..at + length, plain);
                done = at - digits + plain.len();
            }
        }
    }
    symbol
}

/// `ns::gemm<128>` of `ns::gemm<128>(float*)`.
pub(crate) fn without_parameters(name: &str) -> &str {
    let mut depth = 0;
    for (at, byte) in name.bytes().enumerate().rev() {
        match byte {
            b')' => depth += 1,
            b'(' if depth == 1 => return &name[..at],
            b'(' => depth -= 1,
            _ if depth == 0 => break,
            _ => {}
        }
    }
    name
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
        && let Ok(parsed) = cpp_demangle::Symbol::new(stable(symbol))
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
    fn private_names_lose_their_hashes() {
        for (symbol, stable) in [
            ("_ZN39_GLOBAL__N__2f724714_8_probe_cu__Z2goPf1kEPf", "_ZN12_GLOBAL__N_11kEPf"),
            ("_ZN3ns236_GLOBAL__N__adb5f92d_4_i_cu_7ed564912anEv", "_ZN3ns212_GLOBAL__N_12anEv"),
            ("_Z1kIN34_INTERNAL_adb5f92d_4_i_cu_7ed564911SEEvv", "_Z1kIN9_INTERNAL1SEEvv"),
            ("__nv_static_25__adb5f92d_4_i_cu_7ed56491__Z2stPi", "_Z2stPi"),
            ("my_INTERNAL_a_1_b", "my_INTERNAL_a_1_b"),
        ] {
            assert_eq!(super::stable(symbol), stable);
        }
    }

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
