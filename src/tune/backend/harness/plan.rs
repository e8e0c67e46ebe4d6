//! From a compiled variant to what the harness needs to launch it. None of this takes a GPU.

use crate::{
    Code, Error, Kernel,
    base::{error::Result, text},
    binary::{built::cubin, name},
    probe::points::at_point,
    tune::{
        backend::{
            Figures,
            variants::compile::{CompiledVariant, VariantCompiler, VariantKernel},
        },
        spec::{
            formula::Scope,
            launch::{LaunchRules, Shape},
            problem::Problem,
            signature::{self, Parameter, Passed},
        },
    },
};
use std::sync::Arc;
use xxhash_rust::xxh3::xxh3_128;

/// A variant with its launch.
pub(crate) struct Runnable {
    pub variant: Arc<CompiledVariant>,
    pub symbol: String,
    pub shape: Shape,
    pub parameters: Vec<Parameter>,
    pub passed: Vec<Passed>,
    /// The symbol of each of the problem's constants that it has.
    pub constants: Vec<Option<String>>,
    /// The same for variants with the same machine code, resources, launch and arguments.
    pub digest: u128,
}

pub(crate) enum Plan {
    /// It did not compile, or the GPU cannot run its launch.
    Failed(Error, Option<Figures>),
    RuledOut(Figures),
    Ready(Box<Runnable>, Figures),
}

/// A kernel, and how it is launched.
pub(crate) struct Launcher<'a> {
    pub rules: LaunchRules<'a>,
    /// The names that the source gives its parameters, if it plainly does.
    pub declared_names: Vec<String>,
    /// A reference need not have the constants of the tuned kernel.
    pub needs_constants: bool,
}

impl Launcher<'_> {
    fn constant_symbols(
        &self,
        variant: &CompiledVariant,
        problem: &Problem<'_>,
    ) -> Result<Vec<Option<String>>> {
        let (variables, mut symbols) = (cubin::variables(&variant.cubin), Vec::new());
        for (wanted, _) in &problem.constants {
            let is_wanted =
                |symbol: &&String| name::readable(symbol).replace("_INTERNAL::", "") == *wanted;
            let symbol = variables.iter().find(is_wanted).cloned();
            if symbol.is_none() && self.needs_constants {
                let names = variables.iter().map(|symbol| name::bare(symbol));
                return Err(Error::new(
                    Code::BadParam,
                    format!("the source has no variable {wanted:?}"),
                )
                .with_fix(text::suggest(
                    wanted,
                    names,
                    "name a __constant__ or __device__ variable",
                )));
            }
            symbols.push(symbol);
        }
        Ok(symbols)
    }

    fn runnable(
        &self,
        variant: &Arc<CompiledVariant>,
        kernel: &VariantKernel,
        shape: Shape,
        problem: &Problem<'_>,
        scope: Scope<'_>,
    ) -> Result<Runnable> {
        let parameters = Parameter::all_of(kernel, problem, &self.declared_names);
        let passed = signature::pass(problem, kernel, &parameters, scope)?;
        let (data, needs) = (xxh3_128(cubin::global_data(&variant.cubin)), &kernel.needs);
        let identity =
            (variant.code_digest(), data, needs.usage, needs.stack_bytes, shape, &passed);
        Ok(Runnable {
            digest: xxh3_128(format!("{identity:?}").as_bytes()),
            constants: self.constant_symbols(variant, problem)?,
            variant: Arc::clone(variant),
            symbol: kernel.symbol.clone(),
            shape,
            parameters,
            passed,
        })
    }

    /// `keeps` says whether the conditions hold for a kernel's figures. Fails for a mistake in the
    /// spec, which ends the tuning.
    pub(crate) fn plan(
        &self,
        (compiler, variant): (&VariantCompiler<'_>, &Arc<CompiledVariant>),
        problem: &Problem<'_>,
        scope: Scope<'_>,
        keeps: &dyn Fn(&Figures) -> Result<bool>,
    ) -> Result<Plan> {
        let kernel = match &variant.kernels {
            Ok(kernels) => &kernels[0],
            Err(error) => return Ok(Plan::Failed(error.clone(), None)),
        };
        let here = |error| at_point(error, scope.params);
        let shape = self.rules.without_grid(kernel, scope).map_err(here)?;
        let row: Kernel = compiler.row(variant.arch, kernel, Some(shape.into()))?;
        let figures = VariantCompiler::figures_of(&row);
        if !keeps(&figures)? {
            return Ok(Plan::RuledOut(figures));
        }
        Ok(match self.rules.with_grid(shape, kernel, &row, scope).map_err(here)? {
            Ok(shape) => {
                Plan::Ready(self.runnable(variant, kernel, shape, problem, scope)?.into(), figures)
            }
            Err(why) => {
                let error =
                    Error::new(Code::BadParam, format!("the launch does not fit the GPU: {why}"))
                        .with_fix("correct the launch, or leave the point out with `where`");
                Plan::Failed(error, Some(figures))
            }
        })
    }
}
