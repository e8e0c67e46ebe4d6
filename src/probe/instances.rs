//! Instances of kernel templates, as `--instantiate` asks for them.

use super::{Unit, param::Binding, points::Point, tested_macros::tested_macros};
use crate::{Code, Error, ParamType, base::error::Result, base::text};
use std::collections::BTreeSet;

pub(crate) const MARKER_START: &str = "cuprobe_instance_";

/// The templates to instantiate, with parameters' names in them: `gemm<BM, BN>`.
#[derive(Default)]
pub(crate) struct Instances {
    patterns: Vec<String>,
    /// The parameters that only the patterns use. They are no macros.
    arguments: BTreeSet<String>,
}

fn check_pattern(pattern: &str) -> Result<()> {
    let is_part = |c: char| c.is_ascii_alphanumeric() || "_ :<>(),.+-*/%&|^~!=?'".contains(c);
    let has_comment = pattern.contains("//") || pattern.contains("/*");
    let starts_as_name =
        pattern.trim().starts_with(|c: char| c.is_alphabetic() || "_:".contains(c));
    let is_balanced = pattern.matches('(').count() == pattern.matches(')').count()
        && pattern.matches('\'').count().is_multiple_of(2);
    if pattern.chars().all(is_part) && !has_comment && starts_as_name && is_balanced {
        return Ok(());
    }
    let message = format!("--instantiate {:?} does not name a kernel", text::excerpt(pattern));
    Err(Error::new(Code::BadParam, message).with_fix("write it like 'gemm<BM, 64, float>'"))
}

/// A value as a template's argument, where a string can only be the name of a type.
fn as_argument(binding: &Binding) -> Result<String> {
    let Some(name) = binding.value.as_str() else { return Ok(binding.code()) };
    if ParamType::Type.read(name).is_some() {
        return Ok(name.to_owned());
    }
    if binding.kind == ParamType::Code && !name.is_empty() {
        // A `>` in it must not close the list of arguments.
        return Ok(format!("({name})"));
    }
    let message =
        format!("{} is {:?}, which is no template argument", binding.name, text::excerpt(name));
    Err(Error::new(Code::BadParam, message)
        .with_fix("give a number, true or false, or the name of a type"))
}

impl Instances {
    pub(crate) fn new(unit: &Unit, patterns: &[String]) -> Result<Self> {
        let mut arguments = BTreeSet::new();
        for pattern in patterns {
            check_pattern(pattern)?;
            let words = text::words(pattern);
            arguments.extend(words.filter(|word| unit.points.has(word)).map(str::to_owned));
        }
        if !arguments.is_empty() {
            let tested = tested_macros(&unit.text, &unit.include_dirs);
            arguments.retain(|name| !tested.contains(name));
        }
        Ok(Self { patterns: patterns.to_vec(), arguments })
    }

    /// In the same source, what is a template's parameter for `other` cannot be a macro either.
    pub(crate) fn spare_arguments_of(&mut self, other: &Self) {
        self.arguments.extend(other.arguments.iter().cloned());
    }

    /// The words of the patterns, among which are the parameters that they use.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.patterns.iter().flat_map(|pattern| text::words(pattern))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.patterns.is_empty()
    }

    /// The parameters of `point` that are macros. Points that agree on these can share a compile.
    pub(crate) fn macros(&self, point: &Point) -> Point {
        point.iter().filter(|binding| !self.arguments.contains(&binding.name)).cloned().collect()
    }

    /// Each pattern with the values of `point`: `gemm<128, 64>`.
    pub(crate) fn at(&self, point: &Point) -> Result<Vec<String>> {
        let mut instances = Vec::new();
        for pattern in &self.patterns {
            let mut instance = String::new();
            for piece in pattern.split_inclusive(|c| !text::is_word(c)) {
                let word = piece.trim_end_matches(|c| !text::is_word(c));
                match point.iter().find(|binding| binding.name == word) {
                    Some(binding) => instance += &(as_argument(binding)? + &piece[word.len()..]),
                    None => instance += piece,
                }
            }
            if !instances.contains(&instance) {
                instances.push(instance);
            }
        }
        Ok(instances)
    }
}

/// The name by which both the PTX and the compiler's messages refer to an instance.
pub(crate) fn marker(number: usize) -> String {
    format!("{MARKER_START}{number}_")
}

/// Source that instantiates a kernel by taking its address, so that the PTX tells its symbol. It is
/// a template, since only from there do the compiler's errors lead back to this line. Its own
/// symbol spells out the types of the kernel's parameters.
pub(crate) fn definition(number: usize, instance: &str) -> String {
    let marker = marker(number);
    format!(
        "\n\n#line 1 \"{marker}\"\n\
        template <class> __global__ void {marker}(void **{marker}out) {{ *{marker}out = (void *){instance}; }} \
        template __global__ void {marker}<decltype({instance})>(void **);"
    )
}
