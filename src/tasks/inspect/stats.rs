//! Adds up what the driver does with some modules, and words that.

use super::{
    gpus::Platform,
    load::{Loader, Outcome},
    report::Runs,
};
use crate::{
    Arch, Code, Target, Version,
    base::text::join,
    binary::built::file::{GpuFile, Module},
    binary::name,
    model::arch::table,
};
use std::collections::BTreeMap;

const KERNELS_NAMED: usize = 5;
/// Naming kernels is worth unpacking only images of at most this size.
const BYTES_FOR_NAMES: u64 = 8 << 20;

/// Some modules on one GPU.
#[derive(Clone, Default)]
pub(super) struct LoadStats {
    /// How many of the modules that define something had each outcome.
    with_code: BTreeMap<Outcome, usize>,
    /// The same for those that define nothing.
    without_code: BTreeMap<Outcome, usize>,
    pub needs_driver: Option<Version>,
    /// A few of those that do not load.
    pub failing_kernels: Vec<String>,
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

fn gpu_arch(platform: &Platform) -> Arch {
    platform.arch.capability().into()
}

impl LoadStats {
    /// Of `modules`, which are in `file`. To name kernels, it may unpack `room` more images.
    pub(super) fn of(
        platform: &Platform,
        file: &GpuFile<'_>,
        modules: &[&Module<'_>],
        room: &mut usize,
    ) -> Self {
        let (loader, mut stats) = (Loader::new(file, platform), Self::default());
        for module in modules {
            let load = loader.load(module);
            if module.is_empty {
                *stats.without_code.entry(load.outcome).or_default() += 1;
                continue;
            }
            *stats.with_code.entry(load.outcome).or_default() += 1;
            stats.needs_driver = stats.needs_driver.max(load.needs_driver);
            let wants_names =
                load.outcome.code().is_some() && stats.failing_kernels.len() < KERNELS_NAMED;
            let image =
                module.smallest_image().filter(|it| it.payload.unpacked_bytes <= BYTES_FOR_NAMES);
            if let Some(image) = image.filter(|_| wants_names && *room > 0) {
                *room -= 1;
                // The module fails either way, so a damaged image only costs its names.
                let symbols = image.contents().map(|it| it.kernels).unwrap_or_default();
                stats.name_kernels(symbols.iter().map(|symbol| name::bare(symbol)));
            }
        }
        stats
    }

    fn name_kernels<'a>(&mut self, kernels: impl Iterator<Item = &'a str>) {
        for kernel in kernels {
            if self.failing_kernels.len() < KERNELS_NAMED
                && !self.failing_kernels.iter().any(|it| it == kernel)
            {
                self.failing_kernels.push(kernel.to_owned());
            }
        }
    }

    pub(super) fn add(&mut self, other: &Self) {
        for (own, more) in
            [(&mut self.with_code, &other.with_code), (&mut self.without_code, &other.without_code)]
        {
            more.iter().for_each(|(outcome, count)| *own.entry(*outcome).or_default() += count);
        }
        self.needs_driver = self.needs_driver.max(other.needs_driver);
        self.name_kernels(other.failing_kernels.iter().map(String::as_str));
    }

    /// Less the modules that were not built for this GPU.
    pub(super) fn without_missing_images(&self) -> Self {
        let mut own = self.clone();
        if own.with_code.remove(&Outcome::NoImage).is_some() {
            own.failing_kernels.clear();
        }
        own
    }

    /// Whether some module was built for this very GPU, whether or not the driver takes it.
    pub(super) fn has_machine_code(&self) -> bool {
        count(&self.with_code, Outcome::Native) + count(&self.with_code, Outcome::DriverTooOld) > 0
    }

    /// Those that are native, compiled by the driver, missing, and missing but empty.
    pub(super) fn counts(&self) -> [usize; 4] {
        let all = |outcome| count(&self.with_code, outcome) + count(&self.without_code, outcome);
        [
            all(Outcome::Native),
            all(Outcome::Jit),
            count_failures(&self.with_code),
            count_failures(&self.without_code),
        ]
    }

    /// Why most of the modules fail that do, or else the lack of machine code.
    pub(super) fn cause(&self) -> Code {
        let commonest = failures(&self.with_code).into_iter().max_by_key(|(_, modules)| *modules);
        commonest.and_then(|(outcome, _)| outcome.code()).unwrap_or(Code::NoKernelImage)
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

    fn describe(&self, platform: &Platform, outcome: Outcome, modules: usize) -> String {
        let share = self.share(modules);
        match outcome {
            Outcome::Native => format!("machine code for {share}"),
            Outcome::Jit => format!("the driver compiles {share} from PTX"),
            Outcome::PtxTooNew => format!("the driver is too old for the PTX of {share}"),
            Outcome::DriverTooOld => format!("the driver is too old for {share} on this GPU"),
            Outcome::NoImage => format!("no image for {} in {share}", gpu_arch(platform)),
        }
    }

    pub(super) fn message(&self, platform: &Platform) -> String {
        let mut parts = Vec::new();
        for (&outcome, &modules) in &self.with_code {
            if outcome.code().is_some() || count_failures(&self.with_code) == 0 {
                parts.push(self.describe(platform, outcome, modules));
            }
        }
        if parts.is_empty() {
            return "no GPU code was found".to_owned();
        }
        if platform.driver.is_none()
            && let Some(needed) = self.needs_driver
        {
            parts.push(format!("it needs a driver for CUDA {needed} or later"));
        }
        join(parts, "; ")
    }

    /// With `wants_native`, code that the driver compiles needs a fix too.
    pub(super) fn fix(&self, platform: &Platform, wants_native: bool) -> Option<String> {
        let has = |outcome| count(&self.with_code, outcome) > 0;
        let build = add_target(gpu_arch(platform));
        let driver = self.needs_driver.map(|needed| format!("a driver for CUDA {needed} or later"));
        if self.with_code.is_empty() {
            return Some("name the program or library that holds the kernels".to_owned());
        }
        if has(Outcome::NoImage) && (has(Outcome::DriverTooOld) || has(Outcome::PtxTooNew)) {
            return Some(format!("{build}, and {}", driver?));
        }
        if has(Outcome::NoImage) || (has(Outcome::Jit) && wants_native) {
            return Some(build);
        }
        if has(Outcome::DriverTooOld) {
            return Some(format!("get {}", driver?));
        }
        if has(Outcome::PtxTooNew) {
            return Some(format!("get {}, or {build}", driver?));
        }
        if has(Outcome::Jit) && platform.driver.is_none() {
            return Some(format!("check that you have {}", driver?));
        }
        None
    }
}
