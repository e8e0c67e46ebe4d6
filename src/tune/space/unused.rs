//! Refuses to sweep a name that nothing uses, such as a misspelt one. Every value of it would give
//! the same program, and noise would pick the best.

use crate::{
    Arch, Code, Device, Error, Target,
    base::{error::Result, text},
    compile::{Compiler, Product, probe},
    host::files,
    probe::{Unit, mentions},
    toolkit::variables,
};
use std::{collections::BTreeSet, path::PathBuf};

/// A source that gets the parameters as macros, and one of its targets.
pub(crate) struct SweptSource<'a> {
    pub unit: &'a Unit,
    pub arch: Arch,
    pub device: Option<&'a Device>,
}

impl SweptSource<'_> {
    /// The text alone misses a header that a macro names, or that the compiler finds by itself.
    fn has_header_that_uses(&self, compiler: &Compiler<'_>, name: &str) -> Result<bool> {
        let Self { unit, device, .. } = *self;
        let arch = compiler.nvcc.resolve(self.arch)?;
        for index in [0, unit.points.count() - 1] {
            let source = unit.render(&unit.points.get(index), arch, device);
            let job = probe::job(unit, source, Product::Object, &[Target::machine_code(arch)]);
            let inputs = compiler.inputs_of(&job)?;
            let any = |headers: &[PathBuf], uses: fn(&str, &str) -> bool| {
                let mut texts = headers.iter().filter_map(|path| files::head(path, u64::MAX));
                texts.any(|text| uses(&text, name))
            };
            if any(&inputs.own_headers, mentions::in_code)
                || any(&inputs.other_headers, mentions::in_conditions)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Whether the code of one of `sources` could use the macro `name`.
pub(crate) fn is_used(
    compiler: &Compiler<'_>,
    sources: &[SweptSource<'_>],
    name: &str,
) -> Result<bool> {
    let in_code = |text: &str| mentions::in_code(text, name);
    if sources.iter().any(|source| source.unit.has_text(&in_code))
        || variables::added_flags(&compiler.system.env).any(|flags| in_code(&flags))
    {
        return Ok(true);
    }
    for source in sources {
        if source.has_header_that_uses(compiler, name)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// `names` are swept, and no expression or probe uses them, so one of `sources` must.
pub(crate) fn check<'a>(
    compiler: &Compiler<'_>,
    sources: &[SweptSource<'_>],
    names: impl IntoIterator<Item = &'a str>,
) -> Result<()> {
    for name in names {
        if !is_used(compiler, sources, name)? {
            let words: BTreeSet<_> =
                sources.iter().flat_map(|source| text::words(&source.unit.text)).collect();
            let others = words.into_iter().filter(|word| *word != name);
            let message = format!("{name} is swept, but no source or expression uses it");
            let fix = text::suggest(name, others, "use it, or leave it out");
            return Err(Error::new(Code::BadParam, message).with_fix(fix));
        }
    }
    Ok(())
}
