//! The points that can share a compile, and the jobs for any of them.

use super::layout::{self, Layout};
use crate::{
    Arch,
    base::error::Result,
    compile::{Compiler, Job, Product, in_parts::CommonInputs},
    host::files,
    kernel::build::Build,
    probe::{instances, points::Point, tested_macros},
};
use std::{
    collections::BTreeSet,
    sync::{Arc, OnceLock},
};

/// What is the same for all the points that agree on some macros.
pub(super) struct Family<'a> {
    build: &'a Build<'a>,
    /// `None` if they agree on all macros, and differ only in their instances.
    layout: Option<Arc<Layout>>,
    common: Point,
    pub inputs: CommonInputs,
    headers: OnceLock<Headers>,
    /// The first of its points that was asked about.
    pub first_point: OnceLock<Point>,
}

pub(super) struct Headers {
    /// The parameters that bear on them.
    pub params: BTreeSet<String>,
    /// Whether the source overloads one of their functions.
    pub is_overloaded: bool,
}

/// The file for some points.
pub(super) struct SharedFile<'a> {
    pub job: Job<'a>,
    /// Each point's variant, if there are namespaces.
    pub variants: Vec<Option<String>>,
}

fn job_of<'a>(
    build: &Build<'a>,
    compiler: &'a Compiler<'a>,
    arch: Arch,
    (layout, common): (Option<&Layout>, &Point),
    rest: &str,
    product: Product,
) -> Job<'a> {
    let mut job = build.source_compiler(compiler, arch).job(common, rest, product);
    if let Some(layout) = layout {
        let preamble = build.source.unit.preamble(arch, build.target.device.as_ref());
        let parts =
            [&build.target.arch_list_definition(), &preamble, &layout.includes(common), rest];
        job.files[0].bytes = parts.concat().into_bytes();
    }
    job
}

impl<'a> Family<'a> {
    pub(super) fn new(
        build: &'a Build<'a>,
        compiler: &'a Compiler<'a>,
        layout: Option<Arc<Layout>>,
        common: Point,
    ) -> Result<Self> {
        let start = (layout.as_deref(), &common);
        let job = job_of(build, compiler, build.target.arch, start, "", Product::Cubin);
        let (headers, first_point) = (OnceLock::new(), OnceLock::new());
        let inputs = compiler.common_inputs(&job)?;
        Ok(Self { build, layout, common, inputs, headers, first_point })
    }

    /// What its headers mean for the layout. They are read once.
    pub(super) fn headers(&self, layout: &Layout) -> &Headers {
        self.headers.get_or_init(|| {
            let paths = self.inputs.read.own_headers.iter().chain(&self.inputs.read.other_headers);
            let mut texts: Vec<_> = paths.filter_map(|path| files::head(path, u64::MAX)).collect();
            let is_overloaded = texts.iter().any(|text| layout.hides_a_function_of(text));
            texts.push(layout.include_conditions());
            let tested =
                tested_macros::in_texts(&|visit| texts.iter().for_each(|text| visit(text)));
            Headers { params: layout.header_params(&tested), is_overloaded }
        })
    }

    pub(super) fn has_c_names(&self) -> bool {
        self.layout.as_deref().is_some_and(Layout::has_c_names)
    }

    fn instances_of(&self, number: usize, point: &Point) -> Result<String> {
        let (tag, all) = (layout::point_tag(number), self.build.source.instances.at(point)?);
        let definitions = all.iter().enumerate().map(|(at, one)| instances::definition(at, one));
        let tagged =
            definitions.collect::<String>().replace("#line 1 \"", &format!("#line 1 \"{tag}"));
        Ok(format!("\n\nnamespace {tag} {{{tagged}\n}}\n"))
    }

    /// The job for the PTX of `points`. Those with the same macros are one variant.
    pub(super) fn file(
        &self,
        compiler: &'a Compiler<'a>,
        arch: Arch,
        points: &[&Point],
    ) -> Result<SharedFile<'a>> {
        let source = self.build.source;
        let (mut texts, mut variants) = (Vec::<(String, String)>::new(), Vec::new());
        for (number, point) in points.iter().enumerate() {
            let macros = source.unit.definitions(&source.instances.macros(point));
            let at = texts.iter().position(|(known, _)| *known == macros).unwrap_or(texts.len());
            if at == texts.len() {
                texts.push((macros, String::new()));
            }
            texts[at].1 += &self.instances_of(number, point)?;
            variants.push(self.layout.as_ref().map(|_| layout::variant_tag(at)));
        }
        let variant = |(at, (macros, instances)): (usize, &(String, String))| match &self.layout {
            Some(layout) => layout.variant(at, macros, instances),
            None => instances.clone(),
        };
        let rest: String = texts.iter().enumerate().map(variant).collect();
        let start = (self.layout.as_deref(), &self.common);
        Ok(SharedFile {
            job: job_of(self.build, compiler, arch, start, &rest, Product::Ptx),
            variants,
        })
    }
}
