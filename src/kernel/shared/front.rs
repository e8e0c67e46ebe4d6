//! Runs nvcc's front end on a shared file, and says what it made of each point.

use super::{
    blame,
    family::{Family, SharedFile},
    layout,
    split::{Module, Part},
};
use crate::{
    base::error::Result,
    binary::ptx,
    compile::{Author, Built, Compiler, InputFile, Job, Outcome, Product, Rejection},
    kernel::{build::Build, instantiate},
    probe::points::Point,
};

/// What the front end made of some points.
#[derive(Default)]
pub(super) struct FrontEnd {
    /// The positions of those that it found fault with, each with its own messages.
    pub rejected: Vec<(usize, Rejection)>,
    /// The positions of those in `ptx`, each with its variant. Any others need a compile alone.
    pub built: Vec<(usize, Option<String>)>,
    pub ptx: String,
    /// The positions of those that failed together, with nothing to say which was at fault.
    pub suspects: Vec<usize>,
    diagnostics: String,
}

/// The compiles of one family of points.
#[derive(Clone, Copy)]
pub(super) struct Stages<'a, 'b> {
    pub build: &'a Build<'a>,
    pub compiler: &'a Compiler<'a>,
    pub family: &'b Family<'a>,
}

impl Stages<'_, '_> {
    /// Whether the `a` target, if there is one to compare with, gets other code from `points`.
    fn has_specific_code(&self, points: &[&Point], built: &Built) -> Result<bool> {
        let Some(arch) = self.build.specific_arch.filter(|_| built.may_differ) else {
            return Ok(false);
        };
        let digest = |built: &Built| ptx::digest(&String::from_utf8_lossy(&built.bytes));
        let job = self.family.file(self.compiler, arch, points)?.job;
        let outcome = self.compiler.compile_uncached(&job)?;
        Ok(!matches!(outcome, Outcome::Built(specific) if digest(&specific) == digest(built)))
    }

    /// A point with an error is taken out, and the others are compiled again.
    pub(super) fn front_end(&self, points: &[&Point]) -> Result<FrontEnd> {
        let mut front = FrontEnd::default();
        let mut left: Vec<usize> = (0..points.len()).collect();
        while !left.is_empty() {
            let some: Vec<_> = left.iter().map(|at| points[*at]).collect();
            let SharedFile { job, variants } =
                self.family.file(self.compiler, self.build.target.arch, &some)?;
            let Rejection { command, diagnostics } = match self.compiler.compile_uncached(&job)? {
                Outcome::Rejected(rejection) => rejection,
                // Only a compile alone can tell that a parameter has lost its value.
                Outcome::Built(built)
                    if !built.diagnostics.contains("redefined")
                        && !self.has_specific_code(&some, &built)? =>
                {
                    front.built = left.into_iter().zip(variants).collect();
                    front.ptx = String::from_utf8_lossy(&built.bytes).into_owned();
                    front.diagnostics = built.diagnostics;
                    break;
                }
                Outcome::Built(_) => break,
                Outcome::Unfinished(_) => {
                    front.suspects = left;
                    break;
                }
            };
            let mut blameless = Vec::new();
            for (number, at) in left.iter().enumerate() {
                let (variant, point) = (variants[number].as_deref(), layout::point_tag(number));
                let diagnostics =
                    blame::messages_of(&diagnostics, variant, &point, left.len() == 1);
                if blame::first_error(&diagnostics).is_some() {
                    front.rejected.push((*at, Rejection { command: command.clone(), diagnostics }));
                } else {
                    blameless.push(*at);
                }
            }
            if blameless.len() == left.len() {
                front.suspects = left;
                break;
            }
            left = blameless;
        }
        Ok(front)
    }

    /// Has ptxas assemble the point that is `number` in `front.built`; `None` if it needs a compile
    /// alone. `symbols` are those of the kernels in such a compile.
    pub(super) fn assemble(
        &self,
        (front, module): (&FrontEnd, &Module<'_>),
        number: usize,
        symbols: &[String],
    ) -> Result<Option<Outcome>> {
        let (variant, point) = (front.built[number].1.as_deref(), layout::point_tag(number));
        let part = Part {
            variant,
            point: (!self.build.source.instances.is_empty()).then_some(&point),
            c_names_in: self.family.has_c_names().then_some(symbols),
        };
        let (Some(ptx), Some(flags)) = (module.ptx_of(&part), &self.family.inputs.ptxas_flags)
        else {
            return Ok(None);
        };
        let file = InputFile::new("probe.ptx", instantiate::without_addresses(&ptx));
        let working_dir = self.build.source.unit.working_dir.as_deref();
        let job = Job {
            author: Author::User { source_dir: None, working_dir },
            flags: flags.clone(),
            ..Job::new(file, Product::AssembledCubin, &[])
        };
        Ok(match self.compiler.compile_uncached(&job)? {
            Outcome::Built(built) => {
                let warnings = blame::messages_of(&front.diagnostics, variant, &point, false);
                let diagnostics = warnings + &built.diagnostics;
                Some(Outcome::Built(Built { ptx, diagnostics, ..built }))
            }
            rejected @ Outcome::Rejected(_) => Some(rejected),
            Outcome::Unfinished(_) => None,
        })
    }
}
