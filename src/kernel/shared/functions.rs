//! Finds the functions that a text declares in the global namespace, by its tokens alone.
//!
//! In a variant's namespace such a function would hide a header's of the same name, and a header's
//! template would not find it. Either can change the code with no error.

use crate::{base::text, probe::tokens};
use std::collections::BTreeSet;

pub(super) fn declared_in(source: &str) -> BTreeSet<String> {
    let joined = tokens::joined_lines(source);
    let (mut names, mut statement) = (BTreeSet::new(), Vec::<&str>::new());
    // For each open bracket, whether what is in it is still in the global namespace.
    let mut open = Vec::new();
    let mut all = tokens::split(&joined).into_iter();
    while let Some(token) = all.next() {
        let is_global = open.iter().all(|is_transparent| *is_transparent);
        match token {
            "#" => drop(all.find(|token| *token == tokens::END_OF_DIRECTIVE)),
            "(" => {
                if let [.., before, name] = statement[..]
                    && is_global
                    && is_name(before, name, &statement)
                {
                    names.insert(name.to_owned());
                }
                open.push(false);
            }
            "{" => {
                open.push(matches!(statement[..], [.., "extern", _] | ["namespace"]));
                statement.clear();
            }
            ")" => drop(open.pop()),
            "}" | ";" => {
                open.truncate(open.len().saturating_sub(usize::from(token == "}")));
                statement.clear();
            }
            _ if is_global => statement.push(token),
            _ => {}
        }
    }
    names
}

/// Whether `name`, which a parenthesis follows, is that of a function that `statement` declares.
fn is_name(before: &str, name: &str, statement: &[&str]) -> bool {
    let is_initializer = statement.contains(&"=") && statement[0] != "template";
    let follows_type = before.chars().all(text::is_word) || ["*", "&", ">"].contains(&before);
    let is_keyword =
        name.starts_with("__") || ["decltype", "alignas", "noexcept", "sizeof"].contains(&name);
    follows_type && name.chars().all(text::is_word) && !is_keyword && !is_initializer
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_declarations_in_the_global_namespace_count() {
        let source = r#"#define F(x) int hidden(x);
            constexpr int N = max(1, 2);
            static_assert(sizeof(int) == 4, "");
            template <class T = int> __device__ T *first(T x) { return call(x); }
            extern "C" { __global__ void __launch_bounds__(N) second(int n); }
            namespace { float4 third(float4); }
            namespace lib { int inner(); }
            struct S { int method(); };
            int last();"#;
        assert_eq!(
            Vec::from_iter(super::declared_in(source)),
            ["first", "last", "second", "third"]
        );
    }
}
