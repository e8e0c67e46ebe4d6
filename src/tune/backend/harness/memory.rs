//! The arguments on the GPU. Each buffer lies between two guard bands, and has a pristine copy from
//! which it is restored and against which changes show.

use super::process::{Harness, Helper};
use crate::{
    Array, DataType, Fill,
    base::error::Result,
    tune::spec::problem::{Buffer, Contents, Problem},
};
use std::collections::BTreeMap;

/// On each side of a buffer. That is many rows of a large matrix.
pub(super) const GUARD_BYTES: u64 = 1 << 20;
/// The kernels read so many bytes at a time.
const CHUNK_BYTES: u64 = 16;
/// What a slot of a report holds if nothing was found.
pub(super) const NOTHING: u64 = u64::MAX;
pub(super) const REPORT_BYTES: u64 = 8 << 10;

fn with_guards(size: u64) -> u64 {
    size.div_ceil(CHUNK_BYTES).saturating_mul(CHUNK_BYTES).saturating_add(2 * GUARD_BYTES)
}

/// The least memory in which variants can be tried.
pub(crate) fn bytes_needed(problem: &Problem<'_>) -> u64 {
    let of_buffer = |(_, buffer): (usize, &Buffer)| {
        let expected = buffer.expect.as_ref().map_or(0, Array::size);
        with_guards(buffer.size()).saturating_mul(2).saturating_add(expected)
    };
    problem.buffers().map(of_buffer).fold(0, u64::saturating_add)
}

pub(super) struct Guarded {
    /// Where its front guard starts, as is `pristine`.
    pub live: u64,
    pub pristine: u64,
    pub size: u64,
    pub r#type: DataType,
}

impl Guarded {
    /// The address that the kernel gets.
    pub(super) fn data(&self) -> u64 {
        self.live + GUARD_BYTES
    }

    pub(super) fn len(&self) -> u64 {
        self.size / self.r#type.size()
    }
}

/// Where a launch first changed a buffer, as offsets from the start of its front guard.
#[derive(Clone, Copy)]
pub(super) struct Changes {
    pub in_data: Option<u64>,
    pub in_guards: Option<u64>,
}

pub(super) struct Memory {
    /// By the position of the argument.
    pub buffers: BTreeMap<usize, Guarded>,
    /// In the order of the problem's.
    pub constants: Vec<u64>,
    /// Where the harness's kernels write what they find.
    pub report: u64,
    /// The positions of the buffers that a launch may have changed.
    pub dirty: Vec<usize>,
    /// What no launch may change, by address: each block's size and checksum.
    kept: BTreeMap<u64, (u64, u64)>,
}

pub(super) fn allocate(harness: &mut Harness<'_>, size: u64) -> Result<u64> {
    harness.order("allocate", &[size.max(1)]);
    harness.value()
}

pub(super) fn upload(harness: &mut Harness<'_>, mut address: u64, array: &Array) -> Result<()> {
    array.each_chunk(&mut |chunk| {
        address += chunk.len() as u64;
        harness.upload(address - chunk.len() as u64, chunk)
    })
}

fn fill(
    harness: &mut Harness<'_>,
    address: u64,
    r#type: DataType,
    len: u64,
    seed: u64,
    range: [f64; 2],
) {
    harness.run(
        Helper::Fill,
        &[address, r#type as u64, len, seed, range[0].to_bits(), range[1].to_bits()],
    );
}

fn write(harness: &mut Harness<'_>, address: u64, buffer: &Buffer, seed: u64) -> Result<()> {
    let range = match &buffer.contents {
        Contents::Array(array) => return upload(harness, address, array),
        Contents::Fill(Fill::Random) => buffer.r#type.usual_range(),
        Contents::Fill(Fill::Between(low, high)) => [*low, *high],
        Contents::Fill(Fill::Value(value)) => {
            // One element, doubled until it fills the buffer.
            let (first, size) = (buffer.r#type.encode_real(*value), buffer.size());
            harness.upload(address, &first[..first.len().min(size as usize)])?;
            let mut done = first.len() as u64;
            while done < size {
                harness.order("copy", &[address + done, address, done.min(size - done)]);
                done *= 2;
            }
            return Ok(());
        }
    };
    fill(harness, address, buffer.r#type, buffer.len, seed, range);
    Ok(())
}

/// Guards hold harmless values of the buffer's type, so that a read past its end spoils nothing by
/// itself. They are random and not 0, so that nearly any write shows.
fn guarded(harness: &mut Harness<'_>, buffer: &Buffer, seed: u64) -> Result<Guarded> {
    let (total, r#type) = (with_guards(buffer.size()), buffer.r#type);
    let (live, pristine) = (allocate(harness, total)?, allocate(harness, total)?);
    let range = if r#type.is_real() { [0.25, 1.0] } else { [2.0, 128.0] };
    fill(harness, pristine, r#type, total / r#type.size(), !seed, range);
    write(harness, pristine + GUARD_BYTES, buffer, seed)?;
    Ok(Guarded { live, pristine, size: buffer.size(), r#type })
}

impl Memory {
    pub(super) fn new(harness: &mut Harness<'_>, problem: &Problem<'_>) -> Result<Self> {
        let (buffers, kept) = (BTreeMap::new(), BTreeMap::new());
        let report = allocate(harness, REPORT_BYTES)?;
        let mut memory = Self { buffers, constants: Vec::new(), report, dirty: Vec::new(), kept };
        for (at, buffer) in problem.buffers() {
            let guarded = guarded(harness, buffer, at as u64)?;
            memory.keep(harness, guarded.pristine, with_guards(guarded.size))?;
            memory.buffers.insert(at, guarded);
            memory.dirty.push(at);
        }
        for (at, (_, buffer)) in problem.constants.iter().enumerate() {
            let address = allocate(harness, buffer.size())?;
            write(harness, address, buffer, (problem.args.len() + at) as u64)?;
            memory.keep(harness, address, buffer.size())?;
            memory.constants.push(address);
        }
        Ok(memory)
    }

    /// Frees all of it.
    pub(super) fn release(self, harness: &mut Harness<'_>) {
        let live = self.buffers.values().map(|buffer| buffer.live);
        for address in live.chain(self.kept.keys().copied()).chain([self.report]) {
            harness.order("release", &[address]);
        }
    }

    fn checksum(&self, harness: &mut Harness<'_>, blocks: &[(u64, u64)]) -> Result<u64> {
        harness.order("set", &[self.report, 0, 8]);
        for (address, size) in blocks {
            harness.run(Helper::AddChecksum, &[*address, *size, self.report]);
        }
        harness.order("download", &[self.report, 8]);
        harness.value()
    }

    /// Watches over a block from now on, and frees it in the end. Gives its checksum.
    pub(super) fn keep(
        &mut self,
        harness: &mut Harness<'_>,
        address: u64,
        size: u64,
    ) -> Result<u64> {
        let checksum = self.checksum(harness, &[(address, size)])?;
        self.kept.insert(address, (size, checksum));
        Ok(checksum)
    }

    /// Frees a block that was kept.
    pub(super) fn discard(&mut self, harness: &mut Harness<'_>, address: u64) {
        if self.kept.remove(&address).is_some() {
            harness.order("release", &[address]);
        }
    }

    /// Whether a write that went past the guards has missed all that is kept.
    pub(super) fn is_intact(&self, harness: &mut Harness<'_>) -> Result<bool> {
        let blocks: Vec<_> =
            self.kept.iter().map(|(address, (size, _))| (*address, *size)).collect();
        let expected = self.kept.values().map(|(_, checksum)| *checksum).fold(0, u64::wrapping_add);
        Ok(self.checksum(harness, &blocks)? == expected)
    }

    pub(super) fn restore(&self, harness: &mut Harness<'_>) {
        for buffer in self.dirty.iter().map(|at| &self.buffers[at]) {
            harness.order("copy", &[buffer.live, buffer.pristine, with_guards(buffer.size)]);
        }
    }

    /// What the launches since the last restore have changed, for each buffer that they have.
    pub(super) fn changes(
        &mut self,
        harness: &mut Harness<'_>,
    ) -> Result<BTreeMap<usize, Changes>> {
        for Guarded { live, pristine, size, .. } in self.buffers.values() {
            let chunks = with_guards(*size) / CHUNK_BYTES;
            harness.order("set", &[self.report, 255, 24]);
            harness.run(
                Helper::FindChanges,
                &[*live, *pristine, chunks, GUARD_BYTES, GUARD_BYTES + size, self.report],
            );
            harness.order("download", &[self.report, 24]);
        }
        let (values, mut changes) = (harness.finish()?.values, BTreeMap::new());
        for (at, report) in self.buffers.keys().zip(values.as_chunks::<3>().0) {
            let [before, in_data, after] =
                report.map(|offset| Some(offset).filter(|it| *it != NOTHING));
            if before.or(in_data).or(after).is_some() {
                changes.insert(*at, Changes { in_data, in_guards: after.or(before) });
            }
        }
        self.dirty = changes.keys().copied().collect();
        Ok(changes)
    }
}
