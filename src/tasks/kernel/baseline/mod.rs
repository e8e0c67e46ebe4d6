//! Compares an answer with an earlier one, which was saved as JSON.

mod pairing;

use crate::{
    Arch, BlockSource, Code, Error, Kernel, KernelChange, KernelOptions, Kernels, Version, Warning,
    base::{error::Result, json, text},
    binary::name,
    host::{files, system::System},
    kernel::names,
    probe::digest,
};
use pairing::{Identity, pair};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use std::{collections::BTreeSet, path::Path};

const MOST_BYTES: u64 = 1 << 30;
const COMPARED: [&str; 10] = [
    "arch",
    "registers",
    "static_smem_bytes",
    "dynamic_smem_bytes",
    "stack_bytes",
    "spill_bytes",
    "block",
    "blocks_per_sm",
    "occupancy",
    "upper_bound",
];

/// The figures that tell namesakes apart.
const TELLING: [&str; 4] = ["registers", "static_smem_bytes", "stack_bytes", "block"];

#[derive(Deserialize)]
pub(super) struct Baseline {
    results: Vec<OldKernel>,
    toolkit: Option<OldToolkit>,
    flags: Option<Vec<String>>,
    flags_digest: Option<String>,
}

#[derive(Deserialize)]
struct OldToolkit {
    version: Option<Version>,
}

/// The fields that are options here were not written by the first release.
#[derive(Deserialize)]
struct OldKernel {
    kernel: String,
    short_name: Option<String>,
    symbol: String,
    file: Option<String>,
    /// The GPU's.
    name: Option<String>,
    release: Option<Version>,
    params: Map<String, Value>,
    arch: Arch,
    /// A tool may have saved these counts as `256.0`.
    block: f64,
    blocks_per_sm: f64,
    occupancy: f64,
    /// Named only to keep this long list out of `others`.
    #[serde(default, rename = "block_sizes")]
    _block_sizes: serde::de::IgnoredAny,
    #[serde(flatten)]
    others: Map<String, Value>,
}

impl OldKernel {
    fn figure(&self, name: &str) -> Option<Value> {
        match name {
            "arch" => Some(json!(self.arch)),
            "block" => Some(json!(self.block as u32)),
            "blocks_per_sm" => Some(json!(self.blocks_per_sm as u32)),
            "occupancy" => Some(json!(self.occupancy)),
            _ => {
                let mut value = self.others.get(name)?.clone();
                json::restore_counts(&mut value, &[""]);
                Some(value)
            }
        }
    }
}

impl Baseline {
    pub(super) fn named_in(options: &KernelOptions) -> Result<Option<Self>> {
        options.baseline.as_deref().map(Self::read).transpose()
    }

    fn read(path: &Path) -> Result<Self> {
        let bad = |fault: String| {
            Error::new(Code::BadParam, format!("the baseline {}: {fault}", path.display()))
                .with_fix("write one with `cuprobe kernel --json`, and not to a file that the same command reads")
        };
        let bytes = files::read_up_to(path, MOST_BYTES).map_err(|cause| bad(cause.to_string()))?;
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        serde_json::from_str(&text)
            .map_err(|cause| bad(format!("it is no answer of `kernel`: {cause}")))
    }
}

/// What has got worse, in words.
fn regressions(old: &OldKernel, new: &Kernel) -> Vec<String> {
    let mut found = Vec::new();
    // A recommended size can move, so the blocks are compared at the baseline's size.
    let mut sizes =
        new.launch.block_sizes.iter().filter(|_| new.block_source == BlockSource::Recommended);
    let blocks = sizes
        .find(|size| f64::from(size.block) == old.block)
        .map_or(new.launch.blocks_per_sm, |size| size.blocks_per_sm);
    // The first release, which wrote no `block_source`, gave some upper bounds as facts.
    let was_exact =
        old.others.contains_key("block_source") && old.figure("upper_bound") == Some(false.into());
    if f64::from(blocks) < old.blocks_per_sm {
        found.push(format!("blocks per SM fell from {} to {blocks}", old.blocks_per_sm));
    } else if new.launch.occupancy < old.occupancy - 1e-9 {
        let [before, after] = [old.occupancy, new.launch.occupancy].map(|share| 100.0 * share);
        found.push(format!("occupancy fell from {before:.0}% to {after:.0}%"));
    } else if was_exact && new.launch.upper_bound {
        found.push(format!(
            "blocks per SM were {}, and now have only an upper bound",
            old.blocks_per_sm
        ));
    }
    let before = |name| old.figure(name).as_ref().and_then(Value::as_u64);
    if let (Some(before), Some(after)) = (before("spill_bytes"), new.spill_bytes)
        && u64::from(after) > before
    {
        found.push(format!("spills grew from {before} to {after} bytes"));
    }
    match (before("stack_bytes"), new.stack_bytes) {
        (Some(before), Some(after)) if u64::from(after) > before => {
            found.push(format!("the stack grew from {before} to {after} bytes"));
        }
        (Some(before), None) => {
            found.push(format!("the stack grew from {before} bytes to no known bound"))
        }
        _ => {}
    }
    found
}

fn change(kernel: &Kernel, field: &str, before: Value, after: Value) -> KernelChange {
    KernelChange {
        kernel: kernel.kernel.clone(),
        short_name: kernel.short_name.clone(),
        file: kernel.file.clone(),
        arch: kernel.launch.arch,
        params: kernel.params.clone(),
        field: field.into(),
        before,
        after,
    }
}

fn gone(old: &OldKernel) -> KernelChange {
    KernelChange {
        kernel: old.kernel.clone(),
        short_name: old.short_name.clone().unwrap_or_else(|| name::bare(&old.symbol).into()),
        file: old.file.clone().unwrap_or_default(),
        arch: old.arch,
        params: old.params.clone(),
        field: "present".into(),
        before: true.into(),
        after: false.into(),
    }
}

fn changes(old: &OldKernel, new: &Kernel) -> Vec<KernelChange> {
    let mut changes = Vec::new();
    for field in COMPARED {
        let (Some(before), Some(after)) = (old.figure(field), names::of_kernel(new, field)) else {
            continue;
        };
        // JSON's reader need not give back the last bit of a real number.
        let is_close =
            before.as_f64().zip(after.as_f64()).is_some_and(|(a, b)| (a - b).abs() < 1e-9);
        if before != after && !is_close {
            changes.push(change(new, field, before, after));
        }
    }
    changes
}

/// The toolkit's version or, for built files, the releases that built them.
fn made_with(
    toolkit: Option<Version>,
    releases: impl Iterator<Item = Option<Version>>,
) -> BTreeSet<Version> {
    toolkit.map_or_else(|| releases.flatten().collect(), |version| BTreeSet::from([version]))
}

fn warn_of_other_origin(system: &System, baseline: &Baseline, answer: &Kernels) {
    let warn = |message: String| {
        let fix = "figures can change for that alone; make the baseline again in the same way";
        system.warn(Warning::new(Code::BaselineDiffers, message, fix));
    };
    let mut toolkits = [
        baseline.toolkit.as_ref().and_then(|toolkit| toolkit.version),
        answer.toolkit.as_ref().and_then(|toolkit| toolkit.version),
    ];
    // A built file gives only its release, so that is all that can be compared with it.
    if toolkits.contains(&None) {
        toolkits = toolkits.map(|version| version.map(Version::release));
    }
    let before = made_with(toolkits[0], baseline.results.iter().map(|old| old.release));
    let now = made_with(toolkits[1], answer.results.iter().map(|new| new.release));
    if before.is_empty() {
        warn("the baseline does not say which toolkit made it".into());
    } else if before != now && !now.is_empty() {
        let [before, now] = [before, now].map(|versions| text::join(versions, " and "));
        warn(format!(
            "the baseline is from the toolkit {before}, and these figures are from {now}"
        ));
    }
    if let Some(flags) = &baseline.flags
        && baseline.flags_digest.clone().unwrap_or_else(|| digest::of_words(flags))
            != answer.flags_digest
    {
        warn(format!("the baseline was made with the flags {:?}", text::excerpt(&flags.join(" "))));
    }
}

/// Adds the changes and the violations that `baseline` shows, if there is one.
pub(super) fn compare(
    system: &System,
    baseline: Option<Baseline>,
    mut answer: Kernels,
) -> Result<Kernels> {
    let Some(baseline) = baseline else { return Ok(answer) };
    let old: Vec<_> = baseline
        .results
        .iter()
        .map(|old| Identity {
            name: &old.kernel,
            symbol: &old.symbol,
            file: old.file.as_deref().unwrap_or_default(),
            gpu: old.name.as_deref(),
            capability: old.arch.capability(),
            params: &old.params,
            figures: json!(TELLING.map(|name| old.figure(name))),
        })
        .collect();
    let new: Vec<_> = answer
        .results
        .iter()
        .map(|new| Identity {
            name: &new.kernel,
            symbol: &new.symbol,
            file: &new.file,
            gpu: new.launch.name.as_deref(),
            capability: new.launch.arch.capability(),
            params: &new.params,
            figures: json!(TELLING.map(|name| names::of_kernel(new, name))),
        })
        .collect();
    let partners = pair(&old, &new);
    let matched: BTreeSet<_> = partners.iter().flatten().collect();
    // Passing would say that nothing got worse, when nothing was compared.
    if matched.is_empty() && answer.failures.is_empty() {
        return Err(Error::new(
            Code::BadParam,
            "the baseline has none of these kernels, for these targets and points",
        )
        .with_fix("make it with the same files and options"));
    }
    warn_of_other_origin(system, &baseline, &answer);

    for (new, partner) in answer.results.iter().zip(&partners) {
        let Some(old) = partner.map(|at| &baseline.results[at]) else {
            answer.changes.push(change(new, "present", false.into(), true.into()));
            continue;
        };
        answer.changes.extend(changes(old, new));
        answer
            .violations
            .extend(regressions(old, new).into_iter().map(|message| new.violation(message)));
    }
    let left = baseline.results.iter().enumerate().filter(|(at, _)| !matched.contains(at));
    answer.changes.extend(left.map(|(_, old)| gone(old)));
    Ok(answer)
}
