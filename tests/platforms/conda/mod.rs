//! Toolkits, compilers and linkers that micromamba installs.

mod doctor_causes;
mod doctor_consumers;
mod doctor_gpu;
mod doctor_toolchain;
mod inspect;
mod targets;
