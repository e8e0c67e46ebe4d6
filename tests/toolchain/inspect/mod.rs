//! `inspect`, on what the real nvcc builds.

mod bad_input;
mod containers;
#[path = "../../oracle/cuobjdump.rs"]
mod cuobjdump;
mod packages;
mod tile;
mod verdicts;

use crate::support::{
    inspect::{each, *},
    *,
};
use serde_json::Value;
use std::fs;
