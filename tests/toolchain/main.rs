//! Tests with a real nvcc, which pip installs under `target/`, and a simulated driver.

#![allow(clippy::disallowed_methods, reason = "the tests read their settings from variables")]

#[path = "../support/mod.rs"]
mod support;

mod binary_cache;
mod build_script;
mod builds;
mod catalog;
mod children;
mod compiling;
mod devices;
mod doctor_causes;
mod doctor_consumers;
mod doctor_files;
mod doctor_gpu;
mod doctor_python;
mod doctor_pytorch;
mod doctor_reading;
mod doctor_source;
mod doctor_toolchain;
mod emit;
mod examples;
mod explain;
mod faults;
mod features;
mod inspect;
mod json_fields;
mod kernel;
mod launcher;
mod measure;
mod occupancy;
mod params;
mod resources;
mod result_cache;
mod run;
mod sm_count;
mod snapshots;
mod staleness;
mod start_up;
mod sweep;
mod toolkits;
mod tune;

/// Whether a `Machine` starts with a toolkit, and a test may install one.
const HAS_TOOLKIT: bool = true;
