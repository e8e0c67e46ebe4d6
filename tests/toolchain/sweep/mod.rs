//! Sweeps: choosing points, variants, the log, and the saved point.

mod formats;
mod interrupts;
mod log;
mod points;
mod stale;
mod tuned;
mod variants;

use crate::support::{sweep::*, *};
use std::fs;
