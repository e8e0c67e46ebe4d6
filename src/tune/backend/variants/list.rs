//! The files from which `each_variant` learns what to load: the cubins, and a list.
//!
//! The list is made of words that each end in a NUL. Whatever repeats has its count before it:
//!
//! ```text
//! variants { cubin, parameters { name, value }, kernels { symbol, names { name }, arguments { f4 } } }
//! ```

use super::compile::{CompiledVariant, VariantKernel};
use crate::{
    binary::{name, parameter::Kind},
    tune::{Trial, backend::Figures},
};
use serde_json::{Map, Value};

/// A variant that the probe is to get.
pub(super) struct Listed<'a> {
    pub trial: Trial,
    pub variant: &'a CompiledVariant,
    pub kernels: &'a [VariantKernel],
    pub params: Map<String, Value>,
    /// For each kernel, as is `may_run`. Only the probe knows which of them it wants.
    pub figures: Vec<Figures>,
    pub may_run: Vec<bool>,
}

fn words_of_kernel(kernel: &VariantKernel, may_run: bool) -> Vec<String> {
    let (symbol, full_name) = (&kernel.needs.symbol, &kernel.needs.name);
    let names = [name::bare(symbol), name::without_parameters(full_name), full_name, symbol];
    let mut words =
        vec![if may_run { kernel.symbol.clone() } else { String::new() }, names.len().to_string()];
    words.extend(names.map(String::from));
    words.push(kernel.parameters.len().to_string());
    for parameter in &kernel.parameters {
        let letter = match parameter.kind {
            Kind::Real => 'f',
            Kind::Integer => 'i',
            Kind::Bytes => 'b',
        };
        words.push(format!("{letter}{}", parameter.bytes));
    }
    words
}

/// The names and contents of the files.
pub(super) fn files(all: &[Listed<'_>]) -> Vec<(String, Vec<u8>)> {
    let mut files: Vec<(String, Vec<u8>)> = Vec::new();
    let mut words = vec![all.len().to_string()];
    for (index, listed) in all.iter().enumerate() {
        if index == 0 || !std::ptr::eq(all[index - 1].variant, listed.variant) {
            files.push((format!("{index}.cubin"), listed.variant.cubin.to_vec()));
        }
        words.extend([files[files.len() - 1].0.clone(), listed.params.len().to_string()]);
        for (name, value) in &listed.params {
            // As a C string, a value ends at its first NUL anyway.
            let text = value.as_str().and_then(|text| text.split('\0').next());
            words.extend([name.clone(), text.map_or_else(|| value.to_string(), String::from)]);
        }
        words.push(listed.kernels.len().to_string());
        for (kernel, may_run) in listed.kernels.iter().zip(&listed.may_run) {
            words.extend(words_of_kernel(kernel, *may_run));
        }
    }
    files.push(("variants".into(), (words.join("\0") + "\0").into_bytes()));
    files
}
