//! Warns of what keeps a card from showing its best.

use crate::{
    Code, Device, Measurement, Warning,
    base::{error::Result, text::join},
    exec::{records::Record, run::run},
    gpus::{Access, live::Prober},
    host::system::System,
};

/// NVML's bits for the causes that point at a fault. A power cap under load is normal.
const SLOWDOWNS: [(u32, &str); 4] = [
    (0x08, "a hardware slowdown"),
    (0x20, "heat"),
    (0x40, "overheating"),
    (0x80, "the power brake"),
];

/// Asks NVML, at a moment when none of our probes is on the GPU.
pub(super) fn check_others(system: &System, access: &Access, device: &Device) -> Result<()> {
    let uuid: Vec<_> = device.uuid.iter().cloned().collect();
    let reply = Prober::for_driver(system, access, "activity")
        .and_then(|prober| run(system, &prober.program, &uuid));
    system.cancel.check()?;
    let activity =
        reply.into_iter().flat_map(|reply| reply.records).find_map(|record| match record {
            Record::Activity { processes, throttle_reasons } => Some((processes, throttle_reasons)),
            _ => None,
        });
    let (processes, reasons) = activity.unwrap_or_default();
    let gpu = device.label();
    match processes {
        Some(0) => {}
        Some(_) => system.warn(Warning::new(
            Code::DeviceBusy,
            format!("other processes are using {gpu}, so its figures may be low"),
            "wait for those that nvidia-smi shows",
        )),
        None => system.warn(Warning::new(
            Code::ValueUnknown,
            format!("NVML cannot say whether other processes are using {gpu}"),
            "make sure that it is idle",
        )),
    }
    let causes = SLOWDOWNS.iter().filter(|(bit, _)| reasons.unwrap_or(0) & bit != 0);
    let causes = join(causes.map(|(_, cause)| cause), " and ");
    system.warn_all((!causes.is_empty()).then(|| {
        Warning::new(
            Code::Throttled,
            format!("{gpu} is held back by {causes}"),
            "check its cooling and power",
        )
    }));
    Ok(())
}

pub(super) fn check_clocks(system: &System, device: &Device, measurements: &[Measurement]) {
    let Some(rated) = device.clock_mhz else { return };
    let slow = measurements.iter().filter_map(|one| {
        let mhz = one.clock_mhz.filter(|mhz| *mhz < 0.95 * f64::from(rated))?;
        Some(format!("{} ({mhz:.0} MHz)", one.name))
    });
    let slow = join(slow, ", ");
    system.warn_all((!slow.is_empty()).then(|| {
        let message = format!("{} ran below its {rated} MHz during {slow}", device.label());
        Warning::new(
            Code::Throttled,
            message,
            "none is needed if only tensor work draws that much power",
        )
    }));
}
