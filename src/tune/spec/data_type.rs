//! The types of scalars and of buffers' elements.

use crate::{
    Code, Error,
    base::{error::Result, text},
};
use half::{bf16, f16};
use serde_json::Value;
use std::{fmt, str::FromStr};

/// The type of a scalar or of a buffer's elements. It is parsed from its name in C++ or NumPy,
/// such as `float`, `float32`, `unsigned` or `uint8_t`.
// `probes/harness_kernels.cu` has these in the same order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the names say it all")]
pub enum DataType {
    Bool,
    Int8,
    Uint8,
    Int16,
    Uint16,
    Int32,
    Uint32,
    Int64,
    Uint64,
    Half,
    Bfloat16,
    Float,
    Double,
}

use DataType::*;

/// Each type's size, and its names. Messages use the first.
const TYPES: [(DataType, u64, &[&str]); 13] = [
    (Bool, 1, &["bool", "b1"]),
    (Int8, 1, &["int8", "char", "signed char", "i1"]),
    (Uint8, 1, &["uint8", "unsigned char", "byte", "bytes", "u1"]),
    (Int16, 2, &["int16", "short", "i2"]),
    (Uint16, 2, &["uint16", "unsigned short", "u2"]),
    (Int32, 4, &["int", "int32", "i4"]),
    (Uint32, 4, &["unsigned", "uint32", "unsigned int", "u4"]),
    (Int64, 8, &["int64", "long long", "long", "i8"]),
    (Uint64, 8, &["uint64", "unsigned long long", "unsigned long", "size", "u8"]),
    (Half, 2, &["half", "float16", "__half", "f2"]),
    (Bfloat16, 2, &["bfloat16", "__nv_bfloat16", "nv_bfloat16", "bf16"]),
    (Float, 4, &["float", "float32", "f4"]),
    (Double, 8, &["double", "float64", "f8"]),
];

impl FromStr for DataType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        // In NumPy's codes the digit counts bytes, where a reader of Rust would take it for bits.
        let is_code = name.len() == 2;
        Self::named(name.trim().trim_end_matches("_t")).filter(|_| !is_code).ok_or_else(|| {
            let names = TYPES.map(|(_, _, names)| names[0]);
            Error::new(Code::BadParam, format!("there is no type {:?}", text::excerpt(name)))
                .with_fix(text::suggest(name, names, &format!("there are {}", names.join(", "))))
        })
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(TYPES[*self as usize].2[0])
    }
}

impl DataType {
    /// By any of its names, or by NumPy's code for it.
    pub(crate) fn named(name: &str) -> Option<Self> {
        TYPES.iter().find(|(_, _, names)| names.contains(&name)).map(|(own, ..)| *own)
    }

    /// The bytes of one value.
    pub fn size(self) -> u64 {
        TYPES[self as usize].1
    }

    pub(crate) fn is_real(self) -> bool {
        matches!(self, Half | Bfloat16 | Float | Double)
    }

    fn is_signed(self) -> bool {
        matches!(self, Int8 | Int16 | Int32 | Int64)
    }

    /// Whether the same bits serve as either: integers of one size do.
    pub(crate) fn is_like(self, other: Self) -> bool {
        self == other || (self.size() == other.size() && !self.is_real() && !other.is_real())
    }

    /// What another order of a long sum, or a fast intrinsic, may cost in accuracy.
    pub(crate) fn usual_rtol(self) -> f64 {
        match self {
            Half => 4e-3,
            Bfloat16 => 3e-2,
            Float => 1e-4,
            Double => 1e-9,
            _ => 0.0,
        }
    }

    /// From where up to where random values lie, unless the spec says.
    pub(crate) fn usual_range(self) -> [f64; 2] {
        match self {
            Bool => [0.0, 2.0],
            _ if self.is_real() => [-1.0, 1.0],
            _ => [0.0, 100.0],
        }
    }

    /// The least whole number that it holds, and one more than the greatest.
    fn whole_range(self) -> [i128; 2] {
        let count = if self == Bool { 2 } else { 1i128 << (8 * self.size()) };
        if self.is_signed() { [-count / 2, count / 2] } else { [0, count] }
    }

    /// The nearest value that it has, or for an integer the lowest bits.
    pub(crate) fn encode_real(self, real: f64) -> Vec<u8> {
        match self {
            Half => f16::from_f64(real).to_le_bytes().to_vec(),
            Bfloat16 => bf16::from_f64(real).to_le_bytes().to_vec(),
            Float => (real as f32).to_le_bytes().to_vec(),
            Double => real.to_le_bytes().to_vec(),
            _ => (real as i128).to_le_bytes()[..self.size() as usize].to_vec(),
        }
    }

    /// `None` if it does not hold that value.
    pub(crate) fn encode(self, value: &Value) -> Option<Vec<u8>> {
        let real = value.as_f64().or(value.as_bool().map(f64::from))?;
        if self.is_real() {
            let bytes = self.encode_real(real);
            return (bytes != self.encode_real(f64::INFINITY.copysign(real))).then_some(bytes);
        }
        let exact = value.as_number().and_then(serde_json::Number::as_i128);
        let whole = exact.or((real.fract() == 0.0).then_some(real as i128))?;
        let [least, end] = self.whole_range();
        (least..end).contains(&whole).then(|| whole.to_le_bytes()[..self.size() as usize].to_vec())
    }

    /// The value that has these bits.
    pub(crate) fn show(self, bits: u64) -> String {
        let unused = 64 - 8 * self.size();
        match self {
            Half => format!("{:?}", f16::from_bits(bits as u16).to_f32()),
            Bfloat16 => format!("{:?}", bf16::from_bits(bits as u16).to_f32()),
            Float => format!("{:?}", f32::from_bits(bits as u32)),
            Double => format!("{:?}", f64::from_bits(bits)),
            _ if self.is_signed() => ((bits << unused) as i64 >> unused).to_string(),
            _ => bits.to_string(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_value_is_encoded_only_if_the_type_holds_it() {
        for (name, value, expected) in [
            ("int", json!(-2), Some(vec![254, 255, 255, 255])),
            ("int", json!(4.0), Some(vec![4, 0, 0, 0])),
            ("int", json!(2.5), None),
            ("int", json!(1u64 << 31), None),
            ("unsigned", json!(-1), None),
            ("size_t", json!(u64::MAX), Some(vec![255; 8])),
            ("bool", json!(2), None),
            ("half", json!(1), Some(vec![0, 0x3c])),
            ("half", json!(1e5), None),
            ("bfloat16", json!(-2), Some(vec![0, 0xc0])),
            ("float32", json!("1"), None),
        ] {
            assert_eq!(
                name.parse::<DataType>().unwrap().encode(&value),
                expected,
                "{name} {value}"
            );
        }
    }

    #[test]
    fn bits_are_shown_as_their_value() {
        assert_eq!([Int8.show(0xfe), Uint8.show(0xfe), Half.show(0x3e00)], ["-2", "254", "1.5"]);
        assert!(TYPES.iter().enumerate().all(|(at, (own, ..))| *own as usize == at));
        assert!("u8".parse::<DataType>().is_err());
    }
}
