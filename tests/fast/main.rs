//! Tests that need no nvcc and no network: the command and the library, over a simulated driver.

#![allow(clippy::disallowed_methods, reason = "the tests read their settings from variables")]

#[path = "../support/mod.rs"]
mod support;

mod build_script;
mod catalog;
mod children;
mod clock;
mod devices;
mod doctor;
mod emit;
mod explain;
mod faults;
mod help;
mod inspect;
mod install;
mod kernel;
mod launcher;
mod layout;
mod lean_build;
mod measure;
mod occupancy;
mod output_files;
mod params;
mod probe_header;
mod progress;
mod replay;
mod result_cache;
mod sm_count;
mod snapshots;
mod start_up;

/// Whether a `Machine` starts with a toolkit, and a test may install one.
const HAS_TOOLKIT: bool = false;
