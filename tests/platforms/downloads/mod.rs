//! Commands that download a toolkit or a compiler, on each run.

mod doctor;
mod install;
mod meson;
