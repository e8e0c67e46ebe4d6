//! The Rust file that embeds each source's product.

use crate::{
    Code, Error,
    base::{error::Result, text},
    compile::Product,
};
use std::path::{Path, PathBuf};

/// `2d-conv.cu` gives `_2D_CONV`.
fn name_of(source: &Path) -> Result<String> {
    let stem = source.file_stem().unwrap_or_default().to_string_lossy();
    let name = stem.replace(|c| !text::is_word(c), "_").to_uppercase();
    if name.chars().all(|c| c == '_') {
        let message = format!("the name of {} makes no Rust constant", text::quote(source));
        return Err(Error::new(Code::BadParam, message).with_fix("give it ASCII letters"));
    }
    Ok(if name.starts_with(|c: char| c.is_ascii_digit()) { format!("_{name}") } else { name })
}

/// The constant of each source.
pub(super) fn names(sources: &[PathBuf]) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for source in sources {
        let name = name_of(source)?;
        if let Some(earlier) = names.iter().position(|other| *other == name) {
            let [first, second] = [&sources[earlier], source].map(text::quote);
            let message = format!("{first} and {second} would both be the constant {name}");
            return Err(Error::new(Code::BadParam, message)
                .with_fix("rename or exclude one, or give it a call of its own"));
        }
        names.push(name);
    }
    Ok(names)
}

/// With no `products`, as on docs.rs, the constants are empty.
pub(super) fn render(names: &[String], products: &[PathBuf], kind: Product) -> String {
    let mut text = "// Written by cuprobe.\n".to_owned();
    for (at, name) in names.iter().enumerate() {
        // These paths are under `$OUT_DIR`, which Cargo only allows as UTF-8.
        let path = products.get(at).map(|path| format!("{:?}", path.to_string_lossy()));
        let definition = match (kind, path) {
            (Product::Ptx, Some(path)) => format!("&str = include_str!({path})"),
            (Product::Ptx, None) => "&str = \"\"".into(),
            // The driver reads a fatbin's headers in place, and `include_bytes` aligns nothing.
            (_, Some(path)) => format!(
                "&[u8] = {{\n    #[repr(C, align(16))]\n    struct Aligned<T: ?Sized>(T);\n    \
                const BYTES: &Aligned<[u8]> = &Aligned(*include_bytes!({path}));\n    &BYTES.0\n}}"
            ),
            (_, None) => "&[u8] = &[]".into(),
        };
        text += &format!(
            "/// The GPU code of one source.\n#[allow(dead_code)]\npub const {name}: {definition};\n"
        );
    }
    text
}
