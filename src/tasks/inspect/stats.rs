//! Adds up what the driver does with each module, and words the verdict.

use super::{
    gpus::Platform,
    load::{Loader, Outcome},
    report::{Runs, Verdict},
};
use crate::{
    Arch, Target, Version,
    base::text::join,
    binary::built::file::{GpuFile, Module},
    binary::name,
    model::arch::table,
};
use std::collections::BTreeMap;

const KERNELS_NAMED: usize = 5;
/// Naming kernels is worth unpacking only so many images of a file, of at most this size.
const IMAGES_FOR_NAMES: usize = 8;
const BYTES_FOR_NAMES: u64 = 64 << 20;

/// The modules seen so far, on one GPU.
pub(super) struct LoadStats {
    pub platform: Platform,
    /// How many of the modules that define something had each outcome.
    with_code: BTreeMap<Outcome, usize>,
    /// The same for those that define nothing.
    without_code: BTreeMap<Outcome, usize>,
    needs_driver: Option<Version>,
    failing_files: Vec<String>,
    failing_kernels: Vec<String>,
}

fn count(outcomes: &BTreeMap<Outcome, usize>, outcome: Outcome) -> usize {
    outcomes.get(&outcome).copied().unwrap_or(0)
}

fn failures(outcomes: &BTreeMap<Outcome, usize>) -> Vec<(Outcome, usize)> {
    let failed = outcomes.iter().filter(|(outcome, _)| outcome.code().is_some());
    failed.map(|(outcome, modules)| (*outcome, *modules)).collect()
}

fn count_failures(outcomes: &BTreeMap<Outcome, usize>) -> usize {
    failures(outcomes).iter().map(|(_, modules)| modules).sum()
}

/// How to get machine code for `arch`.
fn add_target(arch: Arch) -> String {
    let flag = Target::machine_code(arch).gencode();
    let toolkits = match table::toolkit_span(arch) {
        Some((first, Some(last))) => format!(", in CUDA {first} to {last}"),
        Some((first, None)) => format!(", from CUDA {first} on"),
        None => String::new(),
    };
    format!("use a build for {arch} ({flag}{toolkits})")
}

impl LoadStats {
    pub(super) fn new(platform: Platform) -> Self {
        Self {
            platform,
            with_code: BTreeMap::new(),
            without_code: BTreeMap::new(),
            needs_driver: None,
            failing_files: Vec::new(),
            failing_kernels: Vec::new(),
        }
    }

    /// Counts the modules of a file, and gives those with code that do not load.
    pub(super) fn add<'a>(&mut self, path: &str, file: &'a GpuFile<'a>) -> Vec<&'a Module<'a>> {
        let loader = Loader::new(file, &self.platform);
        let mut failing = Vec::new();
        for module in &file.modules {
            let load = loader.load(module);
            if module.is_empty {
                *self.without_code.entry(load.outcome).or_default() += 1;
                continue;
            }
            *self.with_code.entry(load.outcome).or_default() += 1;
            self.needs_driver = self.needs_driver.max(load.needs_driver);
            if load.outcome.code().is_some() {
                failing.push(module);
            }
        }
        if !failing.is_empty() {
            self.failing_files.push(path.to_owned());
        }
        failing
    }

    pub(super) fn name_kernels(&mut self, failing: &[&Module<'_>]) {
        let images = failing.iter().filter_map(|module| module.smallest_image());
        let affordable = images.filter(|image| image.payload.unpacked_bytes <= BYTES_FOR_NAMES);
        for image in affordable.take(IMAGES_FOR_NAMES) {
            if self.failing_kernels.len() == KERNELS_NAMED {
                return;
            }
            // These modules fail either way, so a damaged image only costs its names.
            let Ok(contents) = image.contents() else { continue };
            for symbol in &contents.kernels {
                let kernel = name::bare(symbol).to_owned();
                if self.failing_kernels.len() < KERNELS_NAMED
                    && !self.failing_kernels.contains(&kernel)
                {
                    self.failing_kernels.push(kernel);
                }
            }
        }
    }

    pub(super) fn runs(&self) -> Runs {
        let native = count(&self.with_code, Outcome::Native);
        let jit = count(&self.with_code, Outcome::Jit);
        if native + jit == 0 {
            Runs::No
        } else if count_failures(&self.with_code) > 0 {
            Runs::Partly
        } else if jit > 0 {
            Runs::Jit
        } else {
            Runs::Native
        }
    }

    /// Such as `3 of 13 modules`.
    fn share(&self, modules: usize) -> String {
        let which = if self.without_code.is_empty() { "" } else { " with code" };
        match self.with_code.values().sum::<usize>() {
            1 => format!("the one module{which}"),
            all => format!("{modules} of {all} modules{which}"),
        }
    }

    fn describe(&self, outcome: Outcome, modules: usize) -> String {
        let share = self.share(modules);
        match outcome {
            Outcome::Native => format!("machine code for {share}"),
            Outcome::Jit => format!("the driver compiles {share} from PTX"),
            Outcome::PtxTooNew => format!("the driver is too old for the PTX of {share}"),
            Outcome::DriverTooOld => format!("the driver is too old for {share} on this GPU"),
            Outcome::NoImage => format!("no image for {} in {share}", self.gpu_arch()),
        }
    }

    fn gpu_arch(&self) -> Arch {
        self.platform.arch.capability().into()
    }

    fn message(&self) -> String {
        let mut parts = Vec::new();
        for (&outcome, &modules) in &self.with_code {
            if outcome.code().is_some() || count_failures(&self.with_code) == 0 {
                parts.push(self.describe(outcome, modules));
            }
        }
        if parts.is_empty() {
            return "no GPU code was found".to_owned();
        }
        if self.platform.driver.is_none()
            && let Some(needed) = self.needs_driver
        {
            parts.push(format!("it needs a driver for CUDA {needed} or later"));
        }
        join(parts, "; ")
    }

    fn fix(&self) -> Option<String> {
        let has = |outcome| count(&self.with_code, outcome) > 0;
        let build = add_target(self.gpu_arch());
        let driver = self.needs_driver.map(|needed| format!("a driver for CUDA {needed} or later"));
        if self.with_code.is_empty() {
            return Some("name the program or library that holds the kernels".to_owned());
        }
        if has(Outcome::NoImage) && (has(Outcome::DriverTooOld) || has(Outcome::PtxTooNew)) {
            return Some(format!("{build}, and {}", driver?));
        }
        if has(Outcome::NoImage) {
            return Some(build);
        }
        if has(Outcome::DriverTooOld) {
            return Some(format!("get {}", driver?));
        }
        if has(Outcome::PtxTooNew) {
            return Some(format!("get {}, or {build}", driver?));
        }
        if has(Outcome::Jit) && self.platform.driver.is_none() {
            return Some(format!("check that you have {}", driver?));
        }
        None
    }

    pub(super) fn into_verdict(self) -> Verdict {
        let runs = self.runs();
        let commonest = failures(&self.with_code).into_iter().max_by_key(|(_, modules)| *modules);
        let cause = match commonest {
            Some((outcome, _)) => Some(outcome),
            None if runs == Runs::No => Some(Outcome::NoImage),
            None => None,
        };
        let all = |outcome| count(&self.with_code, outcome) + count(&self.without_code, outcome);
        Verdict {
            runs,
            code: cause.and_then(Outcome::code),
            message: self.message(),
            fix: self.fix(),
            native: all(Outcome::Native),
            jit: all(Outcome::Jit),
            missing: count_failures(&self.with_code),
            empty: count_failures(&self.without_code),
            needs_driver: self.needs_driver,
            name: self.platform.name,
            arch: self.platform.arch,
            driver: self.platform.driver,
            failing_files: self.failing_files,
            failing_kernels: self.failing_kernels,
        }
    }
}
