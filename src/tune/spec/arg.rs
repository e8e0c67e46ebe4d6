//! A kernel's arguments, as a spec gives them.

use crate::{Array, DataType, Formula};
use std::path::PathBuf;

/// A scalar, a struct or a buffer. Each field is the key of an argument in a spec file.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Arg {
    /// What messages call it. By default that is the parameter's name.
    pub name: Option<String>,
    /// A scalar without one takes its parameter's, and a buffer that of its data.
    pub r#type: Option<DataType>,
    /// A scalar's value. It can depend on the point.
    pub value: Option<Formula>,
    /// The bytes of a struct that is passed by value.
    pub bytes: Option<Data>,
    /// A buffer's number of elements, unless its data says. It can depend on the size.
    pub len: Option<Formula>,
    /// What a buffer without data holds. By default that is random.
    pub fill: Option<Fill>,
    /// What a buffer holds. In a spec file this is `file`.
    pub data: Option<Data>,
    /// What a buffer must hold after a launch.
    pub expect: Option<Data>,
    /// Leaves a buffer unchecked, as for partial sums that differ by variant. In a spec file this
    /// is `check = false`.
    pub is_scratch: bool,
    /// Its line in a spec file.
    pub(crate) place: Option<String>,
}

/// What a buffer is filled with.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Fill {
    /// Reals from −1 up to 1, or integers from 0 to 99. They are the same in each run.
    Random,
    /// The same, from the first number up to the second, which is left out.
    Between(f64, f64),
    /// This value in each element.
    Value(f64),
}

/// The contents of a buffer or a struct.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Data {
    /// A `.npy` file. In its name, `{n}` stands for the size's `n`.
    File(PathBuf),
    /// One array for all sizes, or one for each.
    Arrays(Vec<Array>),
}

impl From<Array> for Data {
    fn from(array: Array) -> Self {
        Self::Arrays(vec![array])
    }
}

impl Arg {
    /// A scalar of its parameter's type.
    pub fn scalar(value: impl Into<Formula>) -> Self {
        Self { value: Some(value.into()), ..Self::default() }
    }

    /// A buffer of random values.
    pub fn buffer(r#type: DataType, len: impl Into<Formula>) -> Self {
        Self { r#type: Some(r#type), len: Some(len.into()), ..Self::default() }
    }

    /// A buffer with these contents.
    pub fn data(data: impl Into<Data>) -> Self {
        Self { data: Some(data.into()), ..Self::default() }
    }
}
