//! A probe that has been read and checked, and how it becomes a file for nvcc.

use super::{
    HEADER, Origin, built_in, flags,
    headers::Reading,
    points::{self, Point, Points},
    template::{self, Template},
};
use crate::{
    Arch, Code, Declaration, Device, Error, ParamType, Probe,
    base::{error::Result, text},
    host::{env::absolute, files},
};
use encoding_rs::{Encoding, UTF_8};
use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

pub(super) const SIZE_LIMIT: u64 = 4 << 20;

/// ELF, a static archive, a fatbin, a zip and a Windows program.
const BUILT_FILE_STARTS: [&[u8]; 5] =
    [b"\x7fELF", b"!<arch>\n", b"\x50\xed\x55\xba", b"PK\x03\x04", b"MZ\x90\0"];

/// One translation unit: a probe with its text read, and its parameters and flags checked.
pub(crate) struct Unit {
    /// What the compiler's messages call it.
    pub name: String,
    /// What the compiler gets. A string literal in Latin-1 keeps its bytes.
    bytes: Vec<u8>,
    /// The same, for searching.
    pub text: String,
    /// Where its own includes are.
    pub dir: Option<PathBuf>,
    /// Where the compiler runs, if not in the caller's directory.
    pub working_dir: Option<PathBuf>,
    pub is_built_in: bool,
    pub points: Points,
    pub flags: Vec<OsString>,
    reading: Reading,
    pub include_dirs: Vec<PathBuf>,
    has_macros: bool,
}

fn read(path: &Path) -> Result<Vec<u8>> {
    files::read_up_to(path, SIZE_LIMIT + 1).map_err(|cause| {
        Error::new(Code::BadParam, format!("{}: {cause}", path.display()))
            .with_fix("name a .cu file; `cuprobe new` writes one")
    })
}

/// A byte-order mark cannot follow our macros, and gcc does not read UTF-16.
fn without_byte_order_mark(bytes: Vec<u8>) -> Vec<u8> {
    match Encoding::for_bom(&bytes) {
        None => bytes,
        Some((encoding, length)) if encoding == UTF_8 => bytes[length..].to_vec(),
        Some((encoding, _)) => encoding.decode(&bytes).0.as_bytes().to_vec(),
    }
}

impl Unit {
    pub(crate) fn load(probe: &Probe) -> Result<Self> {
        Self::load_up_to(probe, points::LIMIT)
    }

    /// For a caller that leaves out points, and so may start with more.
    pub(crate) fn load_up_to(probe: &Probe, most_points: usize) -> Result<Self> {
        Self::load_with(probe, &mut |declared| Points::new(declared, &probe.params, most_points))
    }

    /// For a caller that makes the points itself, from what the source declares.
    pub(crate) fn load_with(
        probe: &Probe,
        make_points: &mut dyn FnMut(&[Declaration]) -> Result<Points>,
    ) -> Result<Self> {
        let (name, bytes, dir) = match &probe.origin {
            Origin::File(path) => {
                let dir = absolute(path).parent().map(files::real);
                (probe.name(), read(path)?, dir.filter(|dir| !files::is_virtual(dir)))
            }
            Origin::Text(text) => (probe.name(), text.clone().into_bytes(), None),
            Origin::BuiltIn(name) => {
                let (file, text) = built_in::find(name)?;
                (file.into(), text.into(), None)
            }
        };
        if BUILT_FILE_STARTS.iter().any(|start| bytes.starts_with(start)) {
            return Err(Error::new(
                Code::BadParam,
                format!("{name} is a built file, not a source"),
            )
            .with_fix("name a .cu file; `cuprobe kernel` and `cuprobe inspect` read built files"));
        }
        if bytes.len() as u64 > SIZE_LIMIT {
            return Err(Error::new(Code::LimitExceeded, format!("{name} is larger than 4 MiB"))
                .with_fix("move the bulk of it into a header"));
        }
        let bytes = without_byte_order_mark(bytes);
        if bytes.iter().take(2).any(|byte| *byte == 0) {
            let message = format!("{name} is no text, or is UTF-16 with no byte-order mark");
            return Err(Error::new(Code::BadParam, message).with_fix("save it as UTF-8"));
        }
        let text = String::from_utf8_lossy(&bytes).into_owned();

        let declared =
            if probe.has_macros { Declaration::all_in(&text, &name)? } else { Vec::new() };
        flags::check(&probe.flags)?;
        let working_dir = probe.working_dir.clone().unwrap_or_default();
        let named_dirs =
            flags::include_dirs(&probe.flags).into_iter().map(|dir| working_dir.join(dir));
        let include_dirs: Vec<_> = dir.iter().cloned().chain(named_dirs).collect();
        Ok(Self {
            reading: Reading::of(&text, &include_dirs),
            include_dirs,
            working_dir: probe.working_dir.clone(),
            points: make_points(&declared)?,
            has_macros: probe.has_macros,
            flags: probe.flags.clone(),
            is_built_in: matches!(probe.origin, Origin::BuiltIn(_)),
            name,
            bytes,
            text,
            dir,
        })
    }

    /// With the GPU's constants only if it may use them. So a cache that was filled for a GPU of
    /// the catalog serves the real one.
    pub(crate) fn with_macros_if_used(self) -> Self {
        let uses_ours = self.has_text(&|text| text.contains("CUPROBE_") || text.contains(HEADER));
        Self { has_macros: self.has_macros && uses_ours, ..self }
    }

    /// The embedded headers that it gets. An author's `platform.h` must not be shadowed by ours.
    pub(crate) fn headers(&self) -> Vec<(&'static str, &'static str)> {
        let mut headers = if self.is_built_in { template::headers(&self.text) } else { Vec::new() };
        headers.push((HEADER, Probe::HEADER));
        headers
    }

    /// A preamble of macros, then the source unchanged.
    pub(crate) fn render(&self, point: &Point, arch: Arch, device: Option<&Device>) -> Vec<u8> {
        [self.preamble(arch, device).into_bytes(), self.at_point(point)].concat()
    }

    /// What is the same for every point.
    pub(crate) fn preamble(&self, arch: Arch, device: Option<&Device>) -> String {
        let mut preamble = String::new();
        if self.has_macros {
            preamble += &Template::arch_macros(arch);
            preamble += &device.map(Device::macros).unwrap_or_default();
            // Included after the parameters, the header would break on one that is named `value`.
            if self.reading.includes_our_header {
                preamble += &format!("#include <{HEADER}>\n");
            }
        }
        preamble
    }

    /// The point's macros.
    pub(crate) fn definitions(&self, point: &Point) -> String {
        let mut lines = String::new();
        for binding in point {
            // nvcc expands no macro in `#pragma unroll`, but takes a constant of the same name.
            if binding.kind == ParamType::Int && self.reading.in_unroll.contains(&binding.name) {
                lines += &format!("enum {{ {} = {} }};\n", binding.name, binding.code());
            }
            lines += &binding.definition();
        }
        lines
    }

    /// The point's macros, then the source unchanged.
    fn at_point(&self, point: &Point) -> Vec<u8> {
        let mut macros = self.definitions(point);
        macros += &format!("#line 1 {}\n", text::c_string(&self.name));
        [macros.as_bytes(), &self.bytes].concat()
    }

    /// If this is a built-in probe that reports devices, how it is built for the GPU that it sees.
    pub(crate) fn device_template(&self, point: &Point, arch: Arch) -> Option<Template> {
        let mut template = self.device_probe()?.template(arch);
        template.macros.extend(point.iter().map(|binding| binding.definition()));
        Some(template)
    }

    pub(crate) fn device_probe(&self) -> Option<&'static built_in::DeviceProbe> {
        if self.is_built_in { built_in::device_probe(&self.name) } else { None }
    }

    /// Whether the text looks as if it needs a GPU.
    pub(crate) fn mentions_cuda(&self) -> bool {
        self.is_built_in || self.reading.mentions_cuda
    }
}
