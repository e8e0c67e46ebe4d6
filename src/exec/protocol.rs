//! Reads a probe's reply out of whatever else reached its stdout.
//!
//! Preloaded libraries write there too, so each record is a marked line of JSON. A closing count
//! makes a cut-off reply an error.

use super::records::{DriverRecord, Failure, Record};
use crate::{
    Code, Error,
    base::{error::Result, text},
};

pub(crate) const MARKER: &str = "@cuprobe ";

/// A whole reply: its closing record has been seen and agrees with the number of others.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Reply {
    pub records: Vec<Record>,
}

fn bad_output(message: impl Into<String>) -> Error {
    Error::new(Code::BadOutput, message)
        .with_fix("look for a library in LD_PRELOAD that ends the program or takes over its output")
}

pub(super) fn has_records(stdout: &str) -> bool {
    stdout.contains(MARKER)
}

impl Reply {
    pub(crate) fn parse(stdout: &str) -> Result<Self> {
        // A launcher may put a label before each line.
        let mut lines = stdout.lines().filter_map(|line| Some(line.split_once(MARKER)?.1));
        let mut records = Vec::new();
        while let Some(line) = lines.next() {
            let record = Record::parse(line).map_err(|cause| {
                let message = format!("a record in the probe's reply is unreadable: {cause}");
                bad_output(message).with_evidence(text::excerpt(line))
            })?;
            if let Record::End { records: sent } = record {
                if sent != records.len() || lines.next().is_some() {
                    return Err(bad_output("the probe's reply has lost or gained records")
                        .with_fix("if there is a launcher, have it start exactly one task"));
                }
                return Ok(Self { records });
            }
            records.push(record);
        }
        Err(bad_output(format!(
            "the probe's reply stops after {} records, with no end",
            records.len()
        )))
    }

    pub(crate) fn failures(&self) -> impl Iterator<Item = &Failure> {
        self.records.iter().filter_map(|record| match record {
            Record::Failure(failure) => Some(failure),
            _ => None,
        })
    }

    pub(crate) fn driver(&self) -> Option<&DriverRecord> {
        self.records.iter().find_map(|record| match record {
            Record::Driver(driver) => Some(driver),
            _ => None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use fastrand::Rng;

    /// Some counts, and the lines in which a probe would report them.
    fn reply(rng: &mut Rng) -> (Vec<Record>, Vec<String>) {
        let values: Vec<_> = (0..rng.usize(1..6)).map(|_| rng.i64(1..1000)).collect();
        let line = |value| format!("\n@cuprobe {{\"record\":\"sm_count\",\"value\":{value}}}\n");
        let end = format!("\n@cuprobe {{\"record\":\"end\",\"records\":{}}}\n", values.len());
        let records = values.iter().map(|&value| Record::SmCount { value }).collect();
        (records, values.iter().map(line).chain([end]).collect())
    }

    #[test]
    fn stray_output_changes_nothing() {
        let mut rng = Rng::with_seed(6);
        for _ in 0..2000 {
            let (records, lines) = reply(&mut rng);
            let mut bytes = Vec::new();
            for line in lines {
                bytes.extend((0..rng.usize(..40)).map(|_| rng.u8(..)));
                bytes.extend(
                    line.replace('\n', rng.choice(["\n", "\r\n", "\n0: "]).unwrap()).bytes(),
                );
            }
            assert_eq!(Reply::parse(&String::from_utf8_lossy(&bytes)).unwrap().records, records);
        }
    }

    #[test]
    fn a_reply_cut_anywhere_is_an_error() {
        let mut rng = Rng::with_seed(7);
        for _ in 0..50 {
            let whole = reply(&mut rng).1.concat();
            for length in 0..whole.trim_end().len() {
                assert_eq!(Reply::parse(&whole[..length]).unwrap_err().code(), Code::BadOutput);
            }
        }
    }

    #[test]
    fn a_lost_or_repeated_line_is_an_error() {
        let mut rng = Rng::with_seed(8);
        for _ in 0..2000 {
            let (_, mut lines) = reply(&mut rng);
            let index = rng.usize(..lines.len());
            if rng.bool() {
                lines.remove(index);
            } else {
                lines.insert(rng.usize(..=lines.len()), lines[index].clone());
            }
            assert_eq!(Reply::parse(&lines.concat()).unwrap_err().code(), Code::BadOutput);
        }
    }
}
