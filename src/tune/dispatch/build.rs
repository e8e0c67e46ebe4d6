//! Compiles a winner again, as it was compiled when it was tuned.

use crate::{
    Code, Device, Error, Probe,
    base::{error::Result, text},
    binary::{name, ptx::Ptx},
    compile::Compiler,
    host::env::absolute,
    kernel::{build::Build, source::Source, targets::KernelTarget},
    plan::tuned::{
        file::{Entry, bad, beside, code_flags},
        launch::TunedLaunch,
    },
    probe::{Unit, digest, instances::Instances, points::Points},
};
use serde_json::Value;
use std::{path::Path, sync::Arc};

pub(super) struct Built {
    pub cubin: Vec<u8>,
    pub symbol: String,
    /// The symbol of each of its constants.
    pub constants: Vec<String>,
}

pub(super) struct Rebuild<'a> {
    pub compiler: &'a Compiler<'a>,
    /// The tuned file.
    pub path: &'a Path,
    /// The caller's, for what the file cannot hold: the values of macros, and this machine's paths.
    pub flags: &'a [String],
}

impl Rebuild<'_> {
    fn flags_of(&self, entry: &Entry, launch: &TunedLaunch) -> Result<Vec<String>> {
        let env = &self.compiler.system.env;
        let added = code_flags(env, &[]);
        let given = [self.flags, &added].concat();
        let unmasked = |word: String| {
            let start = word.strip_suffix("VALUE").filter(|start| start.ends_with('='));
            let own = start.and_then(|start| given.iter().find(|flag| flag.starts_with(start)));
            own.cloned().unwrap_or(word)
        };
        let masked = entry.flags.as_deref().unwrap_or_default();
        let mut flags: Vec<_> = shlex::split(masked).into_iter().flatten().map(unmasked).collect();
        let digest = Some(digest::of_words(&flags));
        if digest != entry.flags_digest {
            let message = format!("{} was tuned with {}", entry.label(), text::printable(masked));
            return Err(Error::new(Code::BadParam, message + ", and the file keeps no macro's value")
                .with_fix("give those flags again with the same values, or tune with a parameter that has one value"));
        }
        if flags.ends_with(&added) {
            flags.truncate(flags.len() - added.len());
        }
        let own_code = code_flags(env, self.flags);
        let own_dirs = self.flags.iter().filter(|flag| !own_code.contains(flag));
        if let Some(other) =
            self.flags.iter().find(|it| own_code.contains(it) && !flags.contains(it))
        {
            let message =
                format!("{} was not tuned with {}", entry.label(), text::printable(other));
            return Err(
                Error::new(Code::BadParam, message).with_fix("leave it out, or tune with it")
            );
        }
        let dirs = entry.include_dirs(self.path).into_iter().map(absolute);
        let dirs = dirs.chain(launch.other_include_dirs.iter().map(Into::into));
        flags.extend(own_dirs.cloned().chain(dirs.map(|dir| format!("-I{}", dir.display()))));
        Ok(flags)
    }

    fn unit_of(&self, entry: &Entry, launch: &TunedLaunch, points: Points) -> Result<Unit> {
        let mut probe = match (&entry.source, &launch.text) {
            (Some(source), _) => Probe::file(beside(self.path, source)),
            (None, Some(text)) => Probe::text(text),
            (None, None) => return Err(bad(self.path, "an entry has no source")),
        };
        probe = probe.flags(self.flags_of(entry, launch)?);
        let dir = launch.working_dir.as_ref().map(|dir| absolute(beside(self.path, dir)));
        if let Some(dir) = dir.filter(|dir| dir.is_dir()) {
            probe = probe.in_dir(&dir);
        }
        let mut points = Some(points);
        let unit = Unit::load_with(&probe, &mut |_| Ok(points.take().unwrap_or_default()))?;
        Ok(unit.with_macros_if_used())
    }

    pub(super) fn build(&self, entry: &Entry, launch: &TunedLaunch) -> Result<Built> {
        let point = entry.point().map_err(|error| bad(self.path, error.message()))?;
        let unit = self.unit_of(entry, launch, Points::only(&point))?;
        let mut facts = launch.names.clone();
        facts.retain(|name, _| Device::FACTS.contains(&&**name));
        // To an expression it is a number.
        facts.insert("compute_capability".into(), launch.target.capability().to_string().into());
        let device =
            serde_json::from_value(Value::from(facts)).map_err(|cause| bad(self.path, cause))?;
        let target =
            Arc::new(KernelTarget::fixed(self.compiler.nvcc.resolve(launch.target)?, Some(device)));
        let instances = Instances::new(&unit, std::slice::from_ref(&launch.instance))?;
        let source = Source { input: 0, unit, instances, targets: Vec::new(), gate: None };
        let build = Build::new(&source, &target, self.compiler.nvcc);
        let mut compiled = build.compile_and_compare(self.compiler, &[point])?;
        let kernels = compiled.outcomes.remove(0).remove(0)?;

        let changed = |what: &str| {
            Error::new(Code::SourceChanged, format!("{} no longer has {what}", entry.label()))
                .with_fix("tune it again with --save")
        };
        let ptx = Ptx::parse(&compiled.code.ptx);
        let is_own = |symbol: &str| kernels.iter().any(|it| it.symbol == name::stable(symbol));
        let own = ptx.signatures().find(|(symbol, _)| is_own(symbol));
        let sizes = || launch.args.iter().map(|arg| arg.bytes);
        let (symbol, _) = own
            .filter(|(_, parameters)| parameters.iter().map(|it| it.bytes).eq(sizes()))
            .ok_or_else(|| changed("the parameters that it was tuned with"))?;
        let constant = |wanted: &String| {
            let mut words =
                text::words(&compiled.code.ptx).filter(|it| it.contains(name::bare(wanted)));
            let own = words.find(|word| name::stable(word) == *wanted);
            own.map(String::from).ok_or_else(|| changed(&text::printable(name::bare(wanted))))
        };
        let constants = launch.constant_symbols.iter().map(constant).collect::<Result<_>>()?;
        Ok(Built { symbol: symbol.to_owned(), constants, cubin: compiled.code.cubin })
    }
}
