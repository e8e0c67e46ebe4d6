//! What a GPU's arithmetic units can do on paper.

use crate::{Device, model::arch::table};

/// A column of the architecture table that counts multiply-adds per SM and clock, and a factor.
#[derive(Clone, Copy)]
pub(crate) struct Rate(pub &'static str, pub f64);

pub(crate) const TENSOR: &str = "tensor_fp16_fma_per_sm";
pub(crate) const FP32: &str = "fp32_cores_per_sm";
pub(crate) const FP64: &str = "fp64_cores_per_sm";

/// A word in the names of models that are sold with slower units, and the rates that they lack.
const CUT_RATES: [(&str, &[&str]); 3] =
    [("H20", &[FP64, TENSOR]), ("H800", &[FP64]), ("CMP", &[FP32, FP64, TENSOR])];

fn is_cut(device: &Device, rate: &str) -> bool {
    let name = device.name.as_deref().unwrap_or_default();
    let is_model = |model: &str| name.split([' ', '-']).any(|word| word == model);
    CUT_RATES.iter().any(|(model, rates)| is_model(model) && rates.contains(&rate))
}

impl Rate {
    /// That of the fastest arithmetic in some PTX; `None` if the table has no column for it.
    pub(crate) fn of_code(ptx: &str) -> Option<Self> {
        let is_tensor = |word: &&str| word.contains("mma.") || word.contains("mma_async.");
        let tensor: Vec<_> = ptx.split_whitespace().filter(is_tensor).collect();
        let has = |part: &str| tensor.iter().any(|instruction| instruction.contains(part));
        if !tensor.is_empty() {
            let factor = [("e4m3", 2.0), ("e5m2", 2.0), ("tf32", 0.5), ("f16", 1.0)]
                .into_iter()
                .find(|(kind, _)| has(kind));
            return factor.filter(|_| !has(".sp")).map(|(_, factor)| Self(TENSOR, factor));
        }
        if ptx.contains("f16x2 ") && ptx.contains("fma.rn.") {
            return None;
        }
        let count = |kind: &str| {
            ["fma", "mul", "add"]
                .map(|it| {
                    ptx.matches(&format!("{it}.{kind}")).count()
                        + ptx.matches(&format!("{it}.rn.{kind}")).count()
                })
                .iter()
                .sum::<usize>()
        };
        match (count("f32") + count("ftz.f32"), count("f64")) {
            (0, 0) => None,
            (singles, doubles) => Some(Self(if singles >= doubles { FP32 } else { FP64 }, 1.0)),
        }
    }

    pub(crate) fn tflops(self, device: &Device, clock_mhz: f64) -> Option<f64> {
        let Self(column, factor) = self;
        let per_sm: f64 = table::row(device.compute_capability?, |row| row.get(column))??;
        let peak = 2.0 * factor * per_sm * f64::from(device.sm_count?) * clock_mhz / 1e6;
        (!is_cut(device, column)).then_some(peak)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_peak_is_that_of_the_kernel_s_own_arithmetic() {
        for (ptx, expected) in [
            ("fma.rn.f32 a; add.f32 b; mul.f64 c;", Some((FP32, 1.0))),
            ("fma.rn.f64 a;", Some((FP64, 1.0))),
            (
                "add.f32 a; mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 b;",
                Some((TENSOR, 1.0)),
            ),
            ("wgmma.mma_async.sync.aligned.m64n8k8.f32.tf32.tf32 a;", Some((TENSOR, 0.5))),
            ("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 a;", None),
            ("fma.rn.f16x2 a;", None),
            ("add.s32 a;", None),
        ] {
            assert_eq!(Rate::of_code(ptx).map(|rate| (rate.0, rate.1)), expected, "{ptx}");
        }
    }
}
