//! Whether a logged line still says what a run would.

use super::{
    file::{InputDigests, Line},
    setup::{GpuModel, Setup},
};
use crate::{
    Arch, Code, Device, Error, ParamType, Run,
    base::error::Result,
    compile::{specific, tracker::JobInputs},
    gpus::slot::DeviceSlot,
    probe::{digest, points::Point},
    tune::{Trial, fingerprint::SourceFingerprint},
};
use std::{
    collections::HashMap,
    sync::{Arc, Mutex, OnceLock, PoisonError},
};

/// CUDA's statuses for a bad launch or a faulty kernel, which every run of the point would get.
const OWN_STATUSES: [i32; 19] =
    [1, 9, 13, 98, 200, 209, 218, 500, 700, 701, 710, 714, 715, 716, 717, 718, 719, 720, 912];

/// Whether a failure may be the machine's doing, as that of a full or lost GPU is.
pub(crate) fn may_pass(error: &Error, uses_gpu: bool) -> bool {
    match error.cuda() {
        Some(call) => !OWN_STATUSES.contains(&call.number),
        // A program that checks its own calls may end in any way.
        None => error.code() == Code::ProbeFailed && uses_gpu,
    }
}

pub(crate) fn is_unsettled(run: &Run, uses_gpu: bool) -> bool {
    run.error.as_ref().is_some_and(|error| may_pass(error, uses_gpu))
}

/// The parameters whose text is code only because it is read as `-D` would read it.
pub(super) fn code_params(point: &Point) -> Vec<String> {
    let code = point.iter().filter(|binding| binding.kind == ParamType::Code);
    let mut names: Vec<_> = code.map(|binding| binding.name.clone()).collect();
    names.sort();
    names
}

pub(crate) type InputsOf<'a> = &'a (dyn Fn(Trial) -> Result<Vec<Arc<JobInputs>>> + Sync);

/// The sweep that reads the log.
#[derive(Clone, Copy)]
pub(crate) struct Current<'a> {
    pub slots: &'a [DeviceSlot],
    /// For each slot.
    pub setups: &'a [Setup],
    pub sources: &'a SourceFingerprint<'a>,
    pub inputs_of: InputsOf<'a>,
    pub runs_variants: bool,
}

pub(super) struct Validity<'a> {
    pub current: Current<'a>,
    may_have_specific_code: OnceLock<bool>,
    /// Lines that read the same files stand or fall together, so the tools are asked once for them.
    verdicts: Mutex<HashMap<(usize, Option<InputDigests>), bool>>,
}

impl<'a> Validity<'a> {
    pub(super) fn new(current: Current<'a>) -> Self {
        Self { current, may_have_specific_code: OnceLock::new(), verdicts: Mutex::default() }
    }

    /// The target whose code `line` had. A line with no `inputs` is from a release that gave a GPU
    /// its plain target, and that is the code of the `a` target wherever the two do not differ.
    fn target_of(&self, line: &Line, wanted: Arch) -> Arch {
        let (Current { sources, runs_variants, .. }, logged) = (&self.current, &line.setup);
        if line.inputs.is_some() || logged.keeps_plain_target {
            return logged.target;
        }
        // That release compared the code of each variant, and took the `a` target where it differed.
        let may_differ = || {
            *self
                .may_have_specific_code
                .get_or_init(|| sources.has_text(&specific::is_mentioned_in))
        };
        if *runs_variants || (logged.target.specific() == wanted && !may_differ()) {
            return logged.target.specific();
        }
        logged.target
    }

    /// What `line` was made with, where that differs from the setup of this slot.
    pub(super) fn difference(&self, line: &Line, slot: usize) -> Option<String> {
        let setup = &self.current.setups[slot];
        setup.difference(&line.setup, self.target_of(line, setup.target))
    }

    /// The GPU whose constants a probe gets although it runs on none, as with `--gpu`.
    fn named_gpu(&self, slot: usize) -> Option<GpuModel> {
        let facts = self.current.slots[slot].facts.as_ref();
        facts.filter(|_| self.current.setups[slot].gpu.is_none()).map(GpuModel::of)
    }

    pub(super) fn input_digests(&self, trial: Trial) -> Result<InputDigests> {
        let inputs = (self.current.inputs_of)(trial)?;
        let mut own: Vec<_> = inputs.iter().map(|job| job.own_digest.to_string()).collect();
        own.extend(self.named_gpu(trial.slot).map(|gpu| serde_json::json!(gpu).to_string()));
        let tools: Vec<_> = inputs.iter().map(|job| job.tools_digest.to_string()).collect();
        Ok(InputDigests { own: digest::of_words(&own), tools: digest::of_words(&tools) })
    }

    /// Whether the setup alone vouches for a line that does not say what its compile read.
    fn setup_covers(&self, trial: Trial) -> Result<bool> {
        let Current { sources, setups, inputs_of, .. } = &self.current;
        let constants = Device::default().constants();
        let has_constant = |text: &str| {
            constants.iter().any(|(name, ..)| text.contains(&format!("CUPROBE_{name}")))
        };
        if setups[trial.slot].gpu.is_none() && sources.has_text(&has_constant) {
            return Ok(false);
        }
        let inputs = inputs_of(trial)?;
        Ok(inputs.iter().flat_map(|job| &job.own_headers).all(|header| sources.covers(header)))
    }

    /// Whether a compile of `trial` would now read what that of `line` did.
    pub(super) fn has_same_inputs(&self, line: &Line, trial: Trial) -> Result<bool> {
        let key = (trial.slot, line.inputs.clone());
        let mut verdicts = self.verdicts.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(verdict) = verdicts.get(&key) {
            return Ok(*verdict);
        }
        let verdict = match &line.inputs {
            Some(logged) => {
                let now = self.input_digests(trial)?;
                // A login node only reads a GPU's log, so its own compiler has no part in the results.
                let is_only_reading =
                    self.current.slots[trial.slot].gpu.is_err() && line.setup.gpu.is_some();
                now.own == logged.own && (is_only_reading || now.tools == logged.tools)
            }
            None => self.setup_covers(trial)?,
        };
        verdicts.insert(key, verdict);
        Ok(verdict)
    }

    /// Whether `line` failed to build for an instruction or a limit that this slot's target may allow.
    pub(super) fn failed_for_its_target(&self, line: &Line, slot: usize) -> bool {
        let Some(error) =
            line.run.error.as_ref().filter(|error| error.code() == Code::CompileFailed)
        else {
            return false;
        };
        let said = error.evidence().unwrap_or_default();
        !self.current.runs_variants
            && line.setup.target != self.current.setups[slot].target
            && ["ptxas", "not_supported"].iter().any(|mark| said.contains(mark))
    }
}
