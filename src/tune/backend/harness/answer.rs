//! The output that a variant is held against, and the errors of one that differs.

use super::{
    memory::{self, Changes, GUARD_BYTES, Guarded, Memory, NOTHING, REPORT_BYTES},
    process::{Harness, Helper},
};
use crate::{
    Code, DataType, Error, TuneSpec,
    base::error::Result,
    tune::spec::{problem::Problem, signature::Parameter},
};
use std::collections::BTreeMap;

/// So many elements are enough to tell how large most are.
const MOST_SAMPLES: u64 = 1 << 18;
const EXPONENT_BIAS: i32 = 1023;

/// What one buffer should hold.
struct Wanted {
    address: u64,
    r#type: DataType,
    rtol: f64,
    atol: f64,
    /// Whether that is just what it held before the launch.
    is_unchanged: bool,
    has_only_nans: bool,
}

#[derive(Default)]
pub(super) struct Answer {
    /// By the position of the argument.
    wanted: BTreeMap<usize, Wanted>,
    /// Of the outputs that it has taken from a launch.
    pub checksum: u64,
}

/// The usual size of values with these counts by exponent. It goes by the lower quartile of those
/// that are finite and not 0, so that a few huge ones, such as masks, do not hide errors in the rest.
fn usual_size(bins: &[u32]) -> f64 {
    let finite = &bins[1..bins.len() - 1];
    let (total, mut seen) = (finite.iter().sum::<u32>(), 0);
    let quartile = finite.iter().position(|count| {
        seen += count;
        seen > total / 4
    });
    quartile.map_or(0.0, |at| 4.0 * libm::scalbn(1.0, at as i32 + 1 - EXPONENT_BIAS))
}

fn count_exponents(
    harness: &mut Harness<'_>,
    report: u64,
    address: u64,
    r#type: DataType,
    len: u64,
) -> Result<Vec<u32>> {
    // An odd step meets every column of a matrix whose width is a power of two.
    let step = (len / MOST_SAMPLES) | 1;
    harness.order("set", &[report, 0, REPORT_BYTES]);
    harness.run(Helper::CountExponents, &[address, r#type as u64, len, step, report]);
    let mut bins = Vec::new();
    // All of them might not fit into one answer.
    for half in [0, REPORT_BYTES / 2] {
        harness.order("download", &[report + half, REPORT_BYTES / 2]);
        bins.extend(
            harness.finish()?.values.iter().flat_map(|pair| [*pair as u32, (pair >> 32) as u32]),
        );
    }
    Ok(bins)
}

impl Wanted {
    fn new(
        harness: &mut Harness<'_>,
        report: u64,
        spec: &TuneSpec,
        buffer: &Guarded,
        address: u64,
        r#type: DataType,
    ) -> Result<Self> {
        let bins = count_exponents(harness, report, address, r#type, buffer.len())?;
        let has_only_nans =
            buffer.len() > 0 && bins[..bins.len() - 1].iter().all(|count| *count == 0);
        // A tolerance is meant for reals. An index or a count that is off by one is wrong.
        let (rtol, atol) = if buffer.r#type.is_real() {
            let rtol = spec.rtol.unwrap_or(buffer.r#type.usual_rtol().max(r#type.usual_rtol()));
            let least_step = if buffer.r#type == DataType::Half { 6e-8 } else { 0.0 };
            (rtol, spec.atol.unwrap_or(rtol * usual_size(&bins) + least_step))
        } else {
            (0.0, 0.0)
        };
        Ok(Self { address, r#type, rtol, atol, is_unchanged: false, has_only_nans })
    }
}

fn element(
    harness: &mut Harness<'_>,
    address: u64,
    r#type: DataType,
    index: u64,
) -> Result<String> {
    harness.order("download", &[address + index * r#type.size(), r#type.size()]);
    Ok(r#type.show(harness.value()?))
}

/// The error of a launch that made these `changes`, if it wrote where it must not.
pub(super) fn out_of_bounds(
    harness: &mut Harness<'_>,
    memory: &Memory,
    changes: &BTreeMap<usize, Changes>,
    parameters: &[Parameter],
) -> Result<Option<Error>> {
    for (at, Changes { in_data, in_guards }) in changes {
        let (buffer, parameter) = (&memory.buffers[at], &parameters[*at]);
        let Some(offset) = in_guards.or(in_data.filter(|_| parameter.is_read_only())) else {
            continue;
        };
        let (r#type, name) = (buffer.r#type, &parameter.name);
        let index = offset / r#type.size();
        let now = element(harness, buffer.live, r#type, index)?;
        let before = element(harness, buffer.pristine, r#type, index)?;
        let why = match in_guards {
            Some(_) => format!("{name} has only {} elements", buffer.len()),
            None => format!("{name} is const"),
        };
        let index = index as i64 - (GUARD_BYTES / r#type.size()) as i64;
        let message = format!("it changed {name}[{index}] from {before} to {now}, and {why}");
        let fix = "correct the kernel's bounds or the buffer's length, or leave the point out with `where`";
        return Ok(Some(Error::new(Code::OutOfBounds, message).with_fix(fix)));
    }
    Ok(None)
}

impl Answer {
    /// The outputs that the problem expects, which may be none.
    pub(super) fn expected(
        harness: &mut Harness<'_>,
        memory: &mut Memory,
        problem: &Problem<'_>,
    ) -> Result<Self> {
        let mut answer = Self::default();
        for (at, buffer) in problem.buffers() {
            let Some(array) = &buffer.expect else { continue };
            let address = memory::allocate(harness, array.size())?;
            memory::upload(harness, address, array)?;
            memory.keep(harness, address, array.size())?;
            let wanted = Wanted::new(
                harness,
                memory.report,
                problem.spec,
                &memory.buffers[&at],
                address,
                array.r#type,
            )?;
            answer.wanted.insert(at, wanted);
        }
        Ok(answer)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.wanted.is_empty()
    }

    /// Adds what the last launch left in each buffer that is to be checked and has no answer yet.
    pub(super) fn take_outputs(
        &mut self,
        harness: &mut Harness<'_>,
        memory: &mut Memory,
        problem: &Problem<'_>,
    ) -> Result<()> {
        for (at, _) in problem.buffers().filter(|(_, buffer)| !buffer.is_scratch) {
            if self.wanted.contains_key(&at) {
                continue;
            }
            let Guarded { live, pristine, size, r#type } = memory.buffers[&at];
            let wanted = if memory.dirty.contains(&at) {
                let address = memory::allocate(harness, size)?;
                harness.order("copy", &[address, live + GUARD_BYTES, size]);
                self.checksum =
                    self.checksum.rotate_left(1) ^ memory.keep(harness, address, size)?;
                Wanted::new(
                    harness,
                    memory.report,
                    problem.spec,
                    &memory.buffers[&at],
                    address,
                    r#type,
                )?
            } else {
                let address = pristine + GUARD_BYTES;
                Wanted {
                    address,
                    r#type,
                    rtol: 0.0,
                    atol: 0.0,
                    is_unchanged: true,
                    has_only_nans: false,
                }
            };
            self.wanted.insert(at, wanted);
        }
        Ok(())
    }

    /// The error of a kernel that gave this answer, if that would agree with itself whatever it did.
    pub(super) fn emptiness(&self) -> Option<Error> {
        let mut outputs = self.wanted.values().filter(|wanted| !wanted.is_unchanged).peekable();
        let (message, fix) = if outputs.peek().is_none() {
            (
                "it changes none of the buffers that are checked",
                "check the launch, the scalars and the inputs",
            )
        } else if outputs.all(|wanted| wanted.has_only_nans) {
            (
                "its output is all NaN or infinite",
                "give inputs that suit the kernel, as with `range`, or look for a read of shared memory that it has not written",
            )
        } else {
            return None;
        };
        Some(Error::new(Code::WrongResult, message).with_fix(fix))
    }

    pub(super) fn discard(self, harness: &mut Harness<'_>, memory: &mut Memory) {
        for wanted in self.wanted.values().filter(|wanted| !wanted.is_unchanged) {
            memory.discard(harness, wanted.address);
        }
    }

    /// Where the buffers first hold something else: the argument, the index, and how many differ there.
    pub(super) fn difference(
        &self,
        harness: &mut Harness<'_>,
        memory: &Memory,
    ) -> Result<Option<(usize, u64, u64)>> {
        for (at, wanted) in &self.wanted {
            if wanted.is_unchanged && !memory.dirty.contains(at) {
                continue;
            }
            let buffer = &memory.buffers[at];
            let both = [buffer.data(), buffer.r#type as u64, wanted.address, wanted.r#type as u64];
            let rest = [buffer.len(), wanted.rtol.to_bits(), wanted.atol.to_bits(), memory.report];
            harness.order("set", &[memory.report, 255, 16]);
            harness.run(Helper::Compare, &[both, rest].concat());
            harness.order("download", &[memory.report, 16]);
            if let [index, others] = harness.finish()?.values[..]
                && index != NOTHING
            {
                return Ok(Some((*at, index, others + 1)));
            }
        }
        Ok(None)
    }

    /// The error of the last launch, if its output is another. `source` says whose answer this is.
    pub(super) fn mismatch(
        &self,
        harness: &mut Harness<'_>,
        memory: &Memory,
        parameters: &[Parameter],
        source: &str,
    ) -> Result<Option<Error>> {
        let Some((at, index, count)) = self.difference(harness, memory)? else { return Ok(None) };
        let (buffer, wanted) = (&memory.buffers[&at], &self.wanted[&at]);
        let got = element(harness, buffer.data(), buffer.r#type, index)?;
        let right = element(harness, wanted.address, wanted.r#type, index)?;
        let (name, len) = (&parameters[at].name, buffer.len());
        let message = format!(
            "{name}[{index}] is {got}, and {source} {right}; {count} of {len} elements differ"
        );
        let mut fix = "correct the kernel, or leave the point out with `where`".to_owned();
        if got == "NaN" {
            fix += "; a NaN may come from shared memory that it has not written";
        } else if buffer.r#type.is_real() && !wanted.is_unchanged {
            let Wanted { rtol, atol, .. } = wanted;
            fix += &format!(
                "; if that is only rounding, raise rtol ({rtol:.1e}) or atol ({atol:.1e})"
            );
        }
        Ok(Some(Error::new(Code::WrongResult, message).with_fix(fix)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn size_of(values: &[f64]) -> f64 {
        let mut bins = vec![0; 2048];
        values.iter().for_each(|value| bins[(value.to_bits() >> 52 & 2047) as usize] += 1);
        usual_size(&bins)
    }

    #[test]
    fn zeros_masks_and_infinities_do_not_change_the_usual_size() {
        assert_eq!(size_of(&[0.3, -0.4, 0.9, 1.5]), 1.0);
        assert_eq!(size_of(&[0.3, -0.4, 0.0, 0.0, 0.0, -1e30, -1e30, -1e30, f64::INFINITY]), 1.0);
        assert_eq!(size_of(&[0.0, f64::NAN]), 0.0);
    }
}
