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

/// What NVML says of a GPU, as far as it can tell.
#[derive(Default)]
struct Activity {
    processes: Option<u32>,
    throttle_reasons: Option<u32>,
}

fn ask_nvml(system: &System, access: &Access, device: &Device) -> Result<Activity> {
    let prober = Prober::for_driver(system, access, "activity")?;
    for record in run(system, &prober.program, device.uuid.as_slice())?.records {
        if let Record::Activity { processes, throttle_reasons } = record {
            return Ok(Activity { processes, throttle_reasons });
        }
    }
    Ok(Activity::default())
}

/// Warns of other processes and of throttling. Call it when none of our probes is on the GPU.
pub(super) fn check_others(system: &System, access: &Access, device: &Device) -> Result<()> {
    let activity = ask_nvml(system, access, device).unwrap_or_default();
    system.cancel.check()?;
    let gpu = device.label();
    match activity.processes {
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
    let reasons = activity.throttle_reasons.unwrap_or(0);
    let causes = SLOWDOWNS.iter().filter(|(bit, _)| reasons & bit != 0);
    let causes = join(causes.map(|(_, cause)| cause), " and ");
    if !causes.is_empty() {
        let message = format!("{gpu} is held back by {causes}");
        system.warn(Warning::new(Code::Throttled, message, "check its cooling and power"));
    }
    Ok(())
}

/// Warns of the figures that were taken well below the rated clock.
pub(super) fn check_clocks(system: &System, device: &Device, measurements: &[Measurement]) {
    let Some(rated) = device.clock_mhz else { return };
    let mut slow = Vec::new();
    for measurement in measurements {
        if let Some(mhz) = measurement.clock_mhz
            && mhz < 0.95 * f64::from(rated)
        {
            slow.push(format!("{} ({mhz:.0} MHz)", measurement.name));
        }
    }
    if !slow.is_empty() {
        let message =
            format!("{} ran below its {rated} MHz during {}", device.label(), slow.join(", "));
        let fix = "none is needed if only tensor work draws that much power";
        system.warn(Warning::new(Code::Throttled, message, fix));
    }
}
