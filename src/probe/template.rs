//! The embedded probes, and how one is rendered for a device and an arch.

use crate::{Arch, Code, Error, Variant, base::error::Result};
use std::fmt::Display;

include!(concat!(env!("OUT_DIR"), "/probes.rs"));

/// How much of the toolkit a probe needs; each step up costs more time to compile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Needs {
    HostOnly,
    Runtime,
    Cuda,
}

#[derive(Clone, Debug)]
pub(crate) struct Template {
    pub name: &'static str,
    pub needs: Needs,
    pub arch: Option<Arch>,
    /// Lines of `#define`.
    pub(super) macros: String,
}

impl Template {
    pub(crate) fn new(name: &'static str, needs: Needs, arch: Option<Arch>) -> Self {
        Self { name, needs, arch, macros: String::new() }
    }

    pub(crate) fn define(mut self, name: &'static str, value: impl Display) -> Self {
        self.macros += &format!("#define {name} {value}\n");
        self
    }

    pub(crate) fn arch_macros(arch: Arch) -> String {
        let (value, is_specific) =
            (arch.macro_value(), u8::from(arch.variant() == Variant::Specific));
        format!(
            "#define CUPROBE_ARCH {value}\n#define CUPROBE_ARCH_NAME \"{arch}\"\n\
             #define CUPROBE_ARCH_SPECIFIC {is_specific}\n"
        )
    }

    /// A preamble of macros, then the file unchanged, so that errors point at its own lines.
    pub(crate) fn render(&self) -> String {
        let arch = self.arch.map(Self::arch_macros).unwrap_or_default();
        let preamble = &self.macros;
        let file = format!("{}.cu", self.name);
        let source = SOURCES.iter().find(|(name, _)| *name == file).map_or("", |(_, text)| text);
        format!("{arch}{preamble}#line 1 \"{file}\"\n{source}")
    }

    /// The program that the build script made of this probe.
    pub(crate) fn prebuilt(&self) -> Result<&'static [u8]> {
        let found = PREBUILT.iter().find(|(name, _)| *name == self.name);
        found.map_or(Err("it needs the toolkit"), |(_, program)| *program).map_err(|cause| {
            Error::new(
                Code::NotPrebuilt,
                format!("this cuprobe has no prebuilt {} probe", self.name),
            )
            .with_evidence(cause)
            .with_fix("install nvcc, or rebuild cuprobe where a C compiler for this system works")
        })
    }
}

/// The embedded headers that `source` includes, directly or not, by file name.
pub(crate) fn headers<'a>(source: &str) -> Vec<(&'a str, &'a str)> {
    let mut found = Vec::new();
    let mut unread = vec![source];
    while let Some(text) = unread.pop() {
        // Searching for one character is several times faster than for a string.
        let directives = text.split('#').skip(1);
        for name in directives.filter_map(|rest| rest.strip_prefix("include \"")?.split('"').next())
        {
            let header = SOURCES.iter().find(|header| header.0 == name && !found.contains(*header));
            found.extend(header);
            unread.extend(header.map(|header| header.1));
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rendering_leaves_the_file_unchanged_after_its_parameters() {
        let probe = Template::new("sm_count_runtime", Needs::Cuda, "90a".parse().ok());
        let expected = concat!(
            "#define CUPROBE_ARCH 900\n#define CUPROBE_ARCH_NAME \"sm_90a\"\n",
            "#define CUPROBE_ARCH_SPECIFIC 1\n",
            "#define CUPROBE_DEVICE 3\n#line 1 \"sm_count_runtime.cu\"\n",
            include_str!("../../probes/sm_count_runtime.cu")
        );
        assert_eq!(probe.define("CUPROBE_DEVICE", 3).render(), expected);
    }
}
