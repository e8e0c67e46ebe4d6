//! What a card really delivers. The probes print samples, and the statistics are done here.

mod activity;
pub(crate) mod figure;
mod page;

use crate::{
    Capability, Code, Device, Error, Event, Measurement, Probe, Warning,
    base::error::Result,
    compile::Compiler,
    gpus::{
        Access, inventory,
        select::{self, Selector},
        slot::DeviceSlot,
    },
    host::secrets::Secrets,
    host::{
        parallel::{self, Pool},
        reporter::Progress,
        system::System,
    },
    model::device::field::Field,
    probe::Unit,
    tune::backend::harness::timing,
    tune::backend::runner::Runner,
};
use figure::Figure;
use serde_json::{Map, Value};

/// The figures of one GPU.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Measurements {
    /// Whether every probe succeeded. A failure is among the warnings.
    pub ok: bool,
    /// The GPU.
    pub device: Device,
    /// Those that were asked for, in a fixed order.
    pub measurements: Vec<Measurement>,
    /// Taken along with `latency_memory`.
    pub latency_curve: Vec<LatencyPoint>,
    /// Throttling, other processes, and failures.
    pub warnings: Vec<Warning>,
}

/// The wait for a load, at one size of working set.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct LatencyPoint {
    /// The size of the working set.
    pub bytes: u64,
    /// The median wait.
    pub cycles: f64,
}

fn curve(values: &Map<String, Value>) -> impl Iterator<Item = LatencyPoint> {
    values.iter().filter_map(|(name, samples)| {
        let bytes = name.strip_prefix("curve_")?.parse().ok()?;
        let cycles = timing::rounded(timing::quantile(&figure::sorted(Some(samples))?, 0.5));
        Some(LatencyPoint { bytes, cycles })
    })
}

fn on_device(
    system: &System,
    access: &Access,
    device: &Device,
    figures: &[Figure],
) -> Result<Measurements> {
    let nvcc = access.tools.select(system)?;
    let own = device.arch.ok_or_else(|| {
        Error::new(Code::ValueUnknown, format!("the architecture of {} is unknown", device.label()))
            .with_fix("run `cuprobe doctor`")
    })?;
    let has_wgmma = own.capability() == Capability::new(9, 0);
    let fastest = if has_wgmma { nvcc.resolve(own.specific()).unwrap_or(own) } else { own };
    let slot = DeviceSlot::on(system, fastest, device.clone());

    let groups: Vec<_> = figures.chunk_by(|a, b| a.probe == b.probe).collect();
    let units = groups.iter().map(|group| Unit::load(&Probe::built_in(group[0].probe)));
    let units = units.collect::<Result<Vec<_>>>()?;
    let runner = |unit| Runner::new(Compiler::new(system, &nvcc), unit);
    let runners: Vec<_> = units.iter().map(|unit| (runner(unit), unit.points.get(0))).collect();
    system.tell(Event::Progress(&format!("preparing to measure {}", device.label())));
    let pool = Pool::new(system);
    let compiling = Progress::new(&system.reporter, "compiled", runners.len());
    let (programs, others) = parallel::both(
        || pool.try_map(&runners, |(runner, point)| compiling.after(runner.build(point, &slot))),
        || activity::check_others(system, access, device),
    );
    let programs = others.and(programs)?;

    let (mut measurements, mut latency_curve, mut faults) = (Vec::new(), Vec::new(), Vec::new());
    let measuring = Progress::new(&system.reporter, "measured", groups.len());
    for ((group, (runner, point)), program) in groups.iter().zip(&runners).zip(&programs) {
        let names: Vec<String> = group.iter().map(|figure| figure.name.into()).collect();
        system.tell(Event::Progress(&format!("measuring {}", names.join(", "))));
        let run = measuring.after(runner.run(point, &slot, program, &names))?.run;
        // A probe checks its results after it has reported their times.
        let read =
            group.iter().map(|figure| figure.read(&run.values, device)).collect::<Option<Vec<_>>>();
        let incomplete = || {
            Error::new(Code::BadOutput, "the probe's samples are missing or impossible")
                .with_fix("run `cuprobe doctor`")
        };
        let read = match run.error {
            Some(fault) => Err(fault),
            None => read.ok_or_else(incomplete),
        };
        match read {
            Ok(read) => {
                measurements.extend(read);
                latency_curve.extend(curve(&run.values));
            }
            Err(fault) => {
                let cause = crate::base::text::join(
                    [fault.message()].into_iter().chain(run.stderr.lines().last()),
                    ": ",
                );
                let warning = Warning { message: cause.clone(), ..fault.to_warning("") };
                measurements.extend(group.iter().map(|figure| figure.without_value(&cause)));
                faults.push((fault, warning));
            }
        }
    }
    if faults.len() == groups.len() {
        return Err(faults.remove(0).0);
    }
    let ok = faults.is_empty();
    system.warn_all(faults.into_iter().map(|(_, warning)| warning));
    activity::check_others(system, access, device)?;
    activity::check_clocks(system, device, &measurements);
    latency_curve.sort_by_key(|point| point.bytes);
    Ok(Measurements {
        ok,
        device: device.clone(),
        measurements,
        latency_curve,
        warnings: Vec::new(),
    })
}

pub(crate) fn measure(
    system: &System,
    access: &Access,
    selector: &Selector,
    names: &[&str],
) -> Result<Measurements> {
    let figures = figure::select(names)?;
    let devices = inventory::static_devices(system, access, selector)?;
    let device =
        select::representative(system, &devices.iter().collect::<Vec<_>>(), &Field::Named("name"))?;
    let measured = on_device(system, access, &device, &figures)?;
    // The page shows them.
    let warnings = Secrets::of(&system.env, &[]).mask_warnings(system.take_warnings());
    Ok(Measurements { warnings, ..measured })
}

/// Measures each GPU in turn. One that fails gets a warning.
pub(crate) fn add_measurements(
    system: &System,
    access: &Access,
    devices: &mut [Device],
) -> Result<()> {
    access.tools.select(system)?;
    for device in devices {
        match on_device(system, access, device, &figure::select(&[])?) {
            Ok(measured) => device.measurements = Some(measured.measurements),
            Err(fault) => {
                system.warn(fault.to_warning(&format!("{} was not measured", device.label())))
            }
        }
        system.cancel.check()?;
    }
    Ok(())
}
