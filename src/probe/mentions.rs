//! What a source mentions, found by reading its text and that of its headers.

use super::{Unit, headers, tokens};

const CUDA_PREFIXES: [&str; 9] =
    ["cu", "cuda", "cublas", "cudnn", "cufft", "curand", "cusolver", "cusparse", "nccl"];
/// These calls say something true even with no GPU.
const CALLS_WITHOUT_GPU: [&str; 4] = ["GetDeviceCount", "DeviceGetCount", "GetVersion", "GetError"];

/// Whether `test` holds for the tokens of `source`.
fn has_tokens(source: &str, test: impl Fn(&[&str]) -> bool) -> bool {
    test(&tokens::split(&tokens::joined_lines(source)))
}

/// Whether the code of `source` could use the macro `name`. A comment or a string cannot.
pub(crate) fn in_code(source: &str, name: &str) -> bool {
    // `##` can join it from two parts, here or in a macro that is defined elsewhere.
    let is_pasted = |pair: &[&str]| match pair {
        [start, "##"] => name.starts_with(start),
        ["##", end] => name.ends_with(end),
        [part, _] => {
            part.len() > 1
                && ((part.ends_with('_') && name.starts_with(part))
                    || (part.starts_with('_') && name.ends_with(part)))
        }
        _ => false,
    };
    has_tokens(source, |all| all.contains(&name) || all.windows(2).any(is_pasted))
}

/// Whether a condition of the preprocessor tests it.
pub(crate) fn in_conditions(source: &str, name: &str) -> bool {
    let tests = |words: &[&str]| {
        words.first().is_some_and(|first| first.contains("if")) && words.contains(&name)
    };
    source.contains(name) && has_tokens(source, |all| tokens::directives(all).any(tests))
}

/// Whether a probe could read that parameter of a variant, as in `v.param("N")`.
pub(crate) fn as_variant_param(source: &str, name: &str) -> bool {
    let literal = format!("\"{name}\"");
    let takes_computed_name = |all: &[&str], at: usize| {
        let is_call = [".", "->"].contains(&all[at])
            && all.get(at + 1).is_some_and(|it| it.ends_with("param"));
        let argument = || all[at..].iter().skip_while(|token| **token != "(").nth(1);
        is_call && argument().is_some_and(|token| !token.starts_with('"'))
    };
    has_tokens(source, |all| {
        all.contains(&&*literal) || (0..all.len()).any(|at| takes_computed_name(all, at))
    })
}

/// Whether `word` is named like a function of CUDA or of one of its libraries.
pub(super) fn is_cuda_name(word: &str) -> bool {
    let mut rests = CUDA_PREFIXES.iter().filter_map(|prefix| word.strip_prefix(prefix));
    // cuComplex.h has arithmetic for the host too, such as `cuCadd`.
    let is_complex =
        word.contains("Complex") || (word.starts_with("cuC") && !word.starts_with("cuCtx"));
    rests.any(|rest| rest.starts_with(|c: char| c.is_ascii_uppercase())) && !is_complex
}

impl Unit {
    /// Whether `test` holds for its text, for a header that a plain `#include` names, or for a flag.
    pub(crate) fn has_text(&self, test: &dyn Fn(&str) -> bool) -> bool {
        let in_flags = self.flags.iter().map(|flag| flag.to_string_lossy());
        let mut found = in_flags.into_iter().any(|flag| test(flag.trim_start_matches("-D")));
        if !found && !test(&self.text) {
            let mut visit = |text: &str| found = found || test(text);
            headers::each_text_up_to(usize::MAX, &self.text, &self.include_dirs, &mut visit);
            return found;
        }
        true
    }

    /// Whether its own file launches a kernel or calls CUDA, so that it cannot be right with no GPU.
    pub(crate) fn needs_gpu(&self) -> bool {
        let is_call = |pair: &[&str]| {
            let works_without = CALLS_WITHOUT_GPU.iter().any(|part| pair[0].contains(part));
            pair[1] == "(" && is_cuda_name(pair[0]) && !works_without
        };
        has_tokens(&self.text, |all| all.contains(&"<<<") || all.windows(2).any(is_call))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_code_uses_a_macro() {
        let uses = |source| in_code(source, "TILE_M");
        assert_eq!(["x[TILE_M]", "#ifndef TILE_M", "#define T(a) TILE_##a"].map(uses), [true; 3]);
        assert_eq!(["#define T(a) a##_M", "CAT(TILE_, M)", "CAT(TILE, _M)"].map(uses), [true; 3]);
        assert_eq!(
            ["// TILE_M", "/* TILE_M */", "\"TILE_M\"", "TILE_MAX", "a##b"].map(uses),
            [false; 5]
        );
    }

    #[test]
    fn the_libraries_calls_are_cuda_s_and_complex_arithmetic_is_not() {
        assert_eq!(["cudaFree", "cuCtxCreate", "cublasSgemm"].map(is_cuda_name), [true; 3]);
        assert_eq!(["cuCreal", "cuDoubleComplex", "current"].map(is_cuda_name), [false; 3]);
    }

    #[test]
    fn a_library_uses_a_macro_only_in_a_condition() {
        assert!(in_conditions("#if A\n#elif defined(N)\n#endif", "N"));
        assert!(!in_conditions("template <int N> struct A;\n#define F(N) N\n#if B // N", "N"));
    }

    #[test]
    fn a_probe_uses_the_parameters_that_it_may_ask_for() {
        let uses = |source| as_variant_param(source, "N");
        assert_eq!(
            ["v.param(\"N\")", "v.param<float>(name)", "v->text_param(names[0])"].map(uses),
            [true; 3]
        );
        assert_eq!(["v.param<int>(\"M\")", "// v.param(\"N\")", "int N;"].map(uses), [false; 3]);
    }
}
