//! One measured figure of a GPU.

use crate::base::json::to_object;

/// What a card delivered of one thing.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Measurement {
    /// Such as `memory_read`.
    pub name: String,
    /// The median of the samples; `None` if it is unsupported or its probe failed.
    pub value: Option<f64>,
    /// `GB/s`, `TFLOP/s`, `cycles` or `us`.
    pub unit: String,
    /// The distance between the samples' quartiles, as a share of the median.
    pub spread: Option<f64>,
    /// The theoretical limit, where one is known. For arithmetic it is at `clock_mhz`.
    pub peak: Option<f64>,
    /// The SM clock, as counted on the GPU during the samples.
    pub clock_mhz: Option<f64>,
    /// How many samples were taken.
    pub samples: u32,
    /// Whether the card or the toolkit lacks it.
    pub unsupported: bool,
    /// The instruction or the launch that gave it.
    pub method: Option<String>,
    /// Why there is no value, or why it is not the card's best.
    pub note: Option<String>,
}

to_object!(Measurement {
    name,
    value,
    unit,
    spread,
    peak,
    clock_mhz,
    samples,
    unsupported,
    method,
    note
});

crate::base::json::from_object!(
    Measurement,
    or_default { name, value, unit, spread, peak, clock_mhz, samples, unsupported, method, note }
);
