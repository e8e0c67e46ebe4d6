//! The figures that can be measured, and how samples become one.

use crate::{
    Capability, Code, Device, Error, Measurement,
    base::{error::Result, text},
    tune::{
        backend::harness::timing::{quantile, rounded},
        peak::{FP32, FP64, Rate, TENSOR},
    },
};
use serde_json::{Map, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
enum FigureUnit {
    GbPerS,
    Tflops,
    Cycles,
    Microseconds,
}

/// What limits a figure on paper.
#[derive(Clone, Copy)]
enum Peak {
    Unknown,
    MemoryBus,
    /// As a [`Rate`] has them.
    PerSm(&'static str, f64),
}

#[derive(Clone, Copy)]
pub(super) struct Figure {
    pub name: &'static str,
    pub probe: &'static str,
    unit: FigureUnit,
    peak: Peak,
}

const FIGURES: [Figure; 17] = {
    use {FigureUnit::*, Peak::*};
    const fn figure(
        name: &'static str,
        probe: &'static str,
        unit: FigureUnit,
        peak: Peak,
    ) -> Figure {
        Figure { name, probe, unit, peak }
    }
    [
        figure("memory_read", "measure_memory", GbPerS, MemoryBus),
        figure("memory_write", "measure_memory", GbPerS, MemoryBus),
        figure("memory_copy", "measure_memory", GbPerS, MemoryBus),
        figure("l2_read", "measure_memory", GbPerS, Unknown),
        figure("fp32", "measure_fma", Tflops, PerSm(FP32, 1.0)),
        figure("fp64", "measure_fma", Tflops, PerSm(FP64, 1.0)),
        figure("tensor_tf32", "measure_tensor", Tflops, PerSm(TENSOR, 0.5)),
        figure("tensor_fp16", "measure_tensor", Tflops, PerSm(TENSOR, 1.0)),
        figure("tensor_bf16", "measure_tensor", Tflops, PerSm(TENSOR, 1.0)),
        figure("tensor_fp8", "measure_tensor", Tflops, PerSm(TENSOR, 2.0)),
        figure("latency_shared", "measure_latency", Cycles, Unknown),
        figure("latency_l1", "measure_latency", Cycles, Unknown),
        figure("latency_l2", "measure_latency", Cycles, Unknown),
        figure("latency_memory", "measure_latency", Cycles, Unknown),
        figure("host_to_device", "measure_host", GbPerS, Unknown),
        figure("device_to_host", "measure_host", GbPerS, Unknown),
        figure("launch_overhead", "measure_host", Microseconds, Unknown),
    ]
};

/// The figures with these names or first words, such as `tensor`; with no names, all.
pub(super) fn select(names: &[&str]) -> Result<Vec<Figure>> {
    let fits = |figure: &Figure, name: &str| {
        let rest = figure.name.strip_prefix(&name.to_lowercase().replace('-', "_"));
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('_'))
    };
    if let Some(name) = names.iter().find(|name| !FIGURES.iter().any(|figure| fits(figure, name))) {
        let all = FIGURES.map(|figure| figure.name);
        return Err(Error::new(Code::BadParam, format!("there is no measurement {name:?}"))
            .with_fix(text::suggest(name, all, &format!("there are {}", all.join(", ")))));
    }
    let is_wanted =
        |figure: &Figure| names.is_empty() || names.iter().any(|name| fits(figure, name));
    Ok(FIGURES.into_iter().filter(is_wanted).collect())
}

/// The positive numbers of a list, sorted; `None` if there are none, or if one is anything else.
pub(super) fn sorted(list: Option<&Value>) -> Option<Vec<f64>> {
    let numbers = list?.as_array()?.iter().map(|one| one.as_f64().filter(|n| *n > 0.0));
    let mut numbers: Vec<f64> = numbers.collect::<Option<_>>()?;
    numbers.sort_by(f64::total_cmp);
    if numbers.is_empty() { None } else { Some(numbers) }
}

impl Figure {
    pub(super) fn without_value(self, note: &str) -> Measurement {
        let unit = match self.unit {
            FigureUnit::GbPerS => "GB/s",
            FigureUnit::Tflops => "TFLOP/s",
            FigureUnit::Cycles => "cycles",
            FigureUnit::Microseconds => "us",
        };
        Measurement {
            name: self.name.into(),
            unit: unit.into(),
            note: Some(note.into()),
            ..Measurement::default()
        }
    }

    fn peak(self, device: &Device, clock_mhz: Option<f64>) -> Option<f64> {
        match self.peak {
            Peak::Unknown => None,
            Peak::MemoryBus => device.memory_bandwidth_gb_per_s,
            Peak::PerSm(column, factor) => Rate(column, factor).tflops(device, clock_mhz?),
        }
    }

    fn faster_path(
        self,
        capability: Option<Capability>,
        method: Option<&str>,
    ) -> Option<&'static str> {
        if method != Some("mma.sync") {
            return None;
        }
        match capability?.major {
            9 => Some("wgmma"),
            10 | 11 => Some("tcgen05"),
            12 if self.name == "tensor_fp8" => Some("the block-scaled form"),
            13.. => Some("a newer instruction"),
            _ => None,
        }
    }

    /// Reads the figure out of its probe's values; `None` if they lack it.
    pub(super) fn read(self, values: &Map<String, Value>, device: &Device) -> Option<Measurement> {
        let about = |part: &str| values.get(&format!("{}.{part}", self.name));
        if let Some(why) = about("unsupported") {
            return Some(Measurement { unsupported: true, ..self.without_value(why.as_str()?) });
        }
        let samples = sorted(values.get(self.name))?;
        let median = quantile(&samples, 0.5);
        let work = about("work").and_then(Value::as_f64);
        let value = match self.unit {
            FigureUnit::GbPerS => work? / median / 1e6,
            FigureUnit::Tflops => work? / median / 1e9,
            FigureUnit::Cycles => median,
            FigureUnit::Microseconds => median * 1e3 / work?,
        };
        let clock_mhz = sorted(about("mhz")).map(|clocks| quantile(&clocks, 0.5));
        let method = about("method").and_then(Value::as_str);
        let faster = self.faster_path(device.compute_capability, method);
        let peak = self.peak(device, clock_mhz);
        let note = if peak.is_some_and(|peak| value > 1.02 * peak) {
            Some("it is above the peak, so one of the two is wrong".to_owned())
        } else {
            faster.map(|path| format!("mma.sync is not this card's fastest path: it has {path}"))
        };
        Some(Measurement {
            value: Some(rounded(value)),
            spread: Some(rounded((quantile(&samples, 0.75) - quantile(&samples, 0.25)) / median)),
            peak: peak.map(rounded),
            clock_mhz: clock_mhz.map(rounded),
            samples: samples.len() as u32,
            method: method.map(Into::into),
            note,
            ..self.without_value("")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn read(name: &str, capability: &str, values: &Value) -> Option<Measurement> {
        let device = Device {
            sm_count: Some(132),
            compute_capability: capability.parse().ok(),
            ..Device::default()
        };
        select(&[name]).unwrap()[0].read(values.as_object().unwrap(), &device)
    }

    #[test]
    fn samples_give_a_median_a_spread_and_the_peak_at_their_clock() {
        let values = json!({"tensor_bf16": [9, 2.2, 2, 1.8, 1], "tensor_bf16.work": 1.8e12,
            "tensor_bf16.mhz": [1830, 1000, 1980], "tensor_bf16.method": "mma.sync"});
        let hopper = read("tensor_bf16", "9.0", &values).unwrap();
        // NVIDIA gives 989.4 for an H100 SXM, at 1830 MHz.
        assert_eq!([hopper.value, hopper.spread, hopper.peak], [900.0, 0.2, 989.43].map(Some));
        assert!(hopper.note.unwrap().contains("wgmma"));
        let ada = read("tensor_bf16", "8.9", &values).unwrap();
        assert_eq!((ada.peak, ada.note), (None, None));
    }

    #[test]
    fn a_model_with_slower_units_is_not_given_the_full_chip_s_peaks() {
        for (name, expected) in [
            ("NVIDIA H200", "fp32 fp64 tensor_fp8"),
            ("NVIDIA H800 PCIe", "fp32 tensor_fp8"),
            ("NVIDIA H20", "fp32"),
            ("NVIDIA H20-3e MIG 1g.18gb", "fp32"),
        ] {
            let device = Device {
                name: Some(name.into()),
                sm_count: Some(78),
                compute_capability: Some(Capability::new(9, 0)),
                ..Device::default()
            };
            let mut figures = select(&["fp32", "fp64", "tensor_fp8"]).unwrap();
            figures.retain(|figure| figure.peak(&device, Some(1980.0)).is_some());
            assert_eq!(text::join(figures.iter().map(|figure| figure.name), " "), expected);
        }
    }

    #[test]
    fn a_figure_above_its_peak_says_so() {
        let note = |work: f64| {
            read("fp32", "9.0", &json!({"fp32": [1], "fp32.work": work, "fp32.mhz": [1980]}))
                .unwrap()
                .note
        };
        assert_eq!(note(66e9), None);
        assert!(note(132e9).unwrap().contains("above the peak"));
    }

    #[test]
    fn samples_that_cannot_be_times_give_no_figure() {
        for samples in [json!([]), json!([1, 0]), json!([1, null]), json!(1)] {
            assert_eq!(read("fp32", "9.0", &json!({"fp32": samples, "fp32.work": 1})), None);
        }
    }
}
