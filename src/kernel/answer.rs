//! Makes the answer of all that was found: rows, failures, violations and warnings.

use super::{
    Finding,
    report::{Kernel, KernelFailure, Kernels},
    request::Request,
    row::Row,
    source::Source,
};
use crate::{
    Code, Device, Error, Warning,
    base::{error::Result, text},
    binary::{name, short_name},
    gpus::{Access, clusters},
    host::system::System,
};
use std::collections::BTreeSet;

/// So many of ptxas's warnings become ours. Each row has all of its own.
const MOST_DIAGNOSTICS: usize = 10;

/// Kernels, each with its GPU.
pub(super) type Rows<'a> = Vec<(Kernel, Option<&'a Device>)>;

/// Each finding's GPU, with its cluster capacity if any launch has clusters.
struct Devices(Vec<(Device, Device)>);

impl Devices {
    fn new(
        system: &System,
        access: &Access,
        request: &Request<'_>,
        findings: &[Finding],
    ) -> Result<Self> {
        let mut pairs: Vec<(Device, Device)> = Vec::new();
        let mut kernels = findings.iter().flat_map(|finding| &finding.outcome).flatten();
        if request.options.cluster.is_some() || kernels.any(|one| one.cluster.is_some()) {
            for device in findings.iter().filter_map(|finding| finding.target.device.as_ref()) {
                if pairs.iter().all(|(known, _)| known != device) {
                    let mut asked = device.clone();
                    clusters::add_capacities(system, access, std::slice::from_mut(&mut asked))?;
                    pairs.push((device.clone(), asked));
                }
            }
        }
        Ok(Self(pairs))
    }

    fn of<'a>(&'a self, finding: &'a Finding) -> Option<&'a Device> {
        let device = finding.target.device.as_ref()?;
        Some(self.0.iter().find(|(known, _)| known == device).map_or(device, |(_, asked)| asked))
    }
}

/// `a, b, c and 4 more`, of the kernels' own names.
fn some_names<'a>(symbols: impl Iterator<Item = &'a String>) -> Option<String> {
    const SHOWN: usize = 8;
    let names: BTreeSet<_> = symbols.map(|symbol| name::bare(symbol)).collect();
    let shown = text::excerpt(&text::join(names.iter().take(SHOWN), ", "));
    match names.len() {
        0 => None,
        1..=SHOWN => Some(shown),
        count => Some(format!("{shown} and {} more", count - SHOWN)),
    }
}

fn warn_of_rows(system: &System, kernels: &[Kernel]) {
    let bounded = |is_cause: fn(&Kernel) -> bool| {
        let rows = kernels.iter().filter(|one| one.launch.upper_bound && is_cause(one));
        some_names(rows.map(|one| &one.symbol))
    };
    if let Some(names) = bounded(|one| one.dynamic_smem_bytes.is_none()) {
        let message = format!(
            "the blocks and the grid are upper bounds where dynamic shared memory is unknown: {names}"
        );
        system.warn(Warning::new(
            Code::ApproximateValue,
            message,
            "give it with --dynamic-smem, even if it is 0",
        ));
    }
    if let Some(names) = bounded(|one| one.uses_tensor_memory) {
        let message = format!(
            "the blocks and the grid are upper bounds where tensor memory is allocated: {names}"
        );
        let fix = "an SM has 512 columns: divide that by the columns that a block takes";
        system.warn(Warning::new(Code::ApproximateValue, message, fix));
    }

    let mut said = Vec::new();
    for kernel in kernels {
        said.extend(kernel.diagnostics.iter().map(|message| (&kernel.short_name, message)));
    }
    said.sort();
    said.dedup();
    let fix = match said.len().checked_sub(MOST_DIAGNOSTICS) {
        Some(more @ 1..) => {
            format!("correct the kernel; --json and --csv have {more} more such warnings")
        }
        _ => "correct the kernel".to_owned(),
    };
    for (name, message) in said.into_iter().take(MOST_DIAGNOSTICS) {
        let message = format!("ptxas, of {name}: {}", text::excerpt(message));
        system.warn(Warning::new(Code::CompilerWarning, message, &fix));
    }
}

fn shorten_names(rows: &mut Rows<'_>) {
    let kernels = rows.iter().map(|(kernel, _)| (&*kernel.symbol, &*kernel.kernel));
    let names = short_name::short_names(kernels);
    for (kernel, _) in rows {
        kernel.short_name.clone_from(&names[&kernel.symbol]);
    }
}

fn check_filter(request: &Request<'_>, findings: &[Finding]) -> Result<()> {
    let kernels = || findings.iter().flat_map(|finding| &finding.outcome).flatten();
    if let Some(filter) = &request.options.filter
        && findings.iter().all(|finding| finding.outcome.is_ok())
        && !kernels().any(|kernel| request.passes_filter(kernel))
        && let Some(names) = some_names(kernels().map(|kernel| &kernel.symbol))
    {
        let bare: BTreeSet<_> = kernels().map(|kernel| name::bare(&kernel.symbol)).collect();
        return Err(Error::new(Code::BadParam, format!("no kernel has {filter:?} in its name"))
            .with_fix(text::suggest(filter, bare, &format!("there are {names}"))));
    }
    Ok(())
}

pub(crate) fn of(
    system: &System,
    access: &Access,
    request: &Request<'_>,
    findings: &[Finding],
) -> Result<Kernels> {
    check_filter(request, findings)?;
    let devices = Devices::new(system, access, request, findings)?;
    let mut answer = Kernels::default();
    let mut rows = Rows::new();
    for finding in findings {
        let (device, params) = (devices.of(finding), &finding.params);
        if let Err(error) = &finding.outcome {
            let (file, params, error) = (finding.file.clone(), params.clone(), error.clone());
            answer.failures.push(KernelFailure { file, params, arch: finding.arch, error });
        }
        for needs in finding.outcome.iter().flatten().filter(|needs| request.passes_filter(needs)) {
            rows.push((Row { system, request, finding, device, needs }.kernel()?, device));
        }
    }
    rows = request.expressions.choose_rows(system, rows, !answer.failures.is_empty())?;
    shorten_names(&mut rows);
    answer.violations = request.expressions.all_violations(&rows)?;
    for (kernel, _) in rows {
        answer.results.push(kernel);
    }
    warn_of_rows(system, &answer.results);
    Ok(answer)
}

fn no_kernel(source: &Source) -> Error {
    let text = &source.unit.text;
    let (what, fix) = if text.contains("__global__") && text.contains("template") {
        (
            "no kernel, only templates that are never instantiated",
            "name one, as in --instantiate 'name<128, float>'",
        )
    } else {
        ("no kernel", "name a file with a __global__ function, or a template with --instantiate")
    };
    Error::new(Code::BadParam, format!("{} has {what}", source.unit.name)).with_fix(fix)
}

/// The answer for a source that is asked about alone. Each of its points must have a kernel.
pub(crate) fn of_lone_source(
    system: &System,
    access: &Access,
    request: &Request<'_>,
    source: &Source,
    mut findings: Vec<Finding>,
) -> Result<Kernels> {
    for finding in findings.iter_mut().filter(|finding| finding.is_empty()) {
        finding.outcome = Err(no_kernel(source));
    }
    let answer = of(system, access, request, &findings)?;
    // With nothing else to show, a failure is the answer.
    let is_bad_file = |finding: &Finding| match &finding.outcome {
        Ok(_) => false,
        Err(error) => source.unit.points.count() == 1 || error.code() == Code::BadParam,
    };
    match answer.failures.first() {
        Some(first) if findings.iter().all(is_bad_file) => Err(first.error.clone()),
        _ => Ok(answer),
    }
}
