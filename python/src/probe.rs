//! Python's arguments as a [`Probe`].

use crate::{Any, Dict, options::bad_value};
use cuprobe::{Param, Probe};
use pyo3::{exceptions::PyTypeError, prelude::*, types::PyString};
use std::{ffi::OsString, path::PathBuf};

/// A file or a built-in's name, or else text; then fixed values, swept values and flags.
#[derive(FromPyObject)]
pub struct ProbeArgs<'py>(Option<PathBuf>, Option<String>, Dict<'py>, Dict<'py>, Any<'py>);

impl ProbeArgs<'_> {
    /// A probe for each file, all with the same parameters and flags.
    pub fn for_files(mut self, files: Vec<Option<PathBuf>>) -> PyResult<Vec<Probe>> {
        let mut files = files.into_iter();
        let Some(first) = files.next() else { return Ok(Vec::new()) };
        self.0 = first;
        // A sweep's values may come from an iterator, which can be read only once.
        let first = self.probe()?;
        let mut probes = vec![first.clone()];
        for file in files {
            let file = file.ok_or_else(|| PyTypeError::new_err("a file cannot be None"))?;
            probes.push(first.clone().for_file(file));
        }
        Ok(probes)
    }

    pub fn probe(&self) -> PyResult<Probe> {
        let Self(file, text, set, sweep, flags) = self;
        let mut probe = match (file, text) {
            (Some(file), None) => Probe::named(file),
            (None, Some(text)) => Probe::text(text),
            _ => return Err(PyTypeError::new_err("give either a file or text=")),
        };
        for (name, value) in set {
            let name: String = name.extract()?;
            probe = probe.set(&name, param(&name, &value)?);
        }
        for (name, values) in sweep {
            let name: String = name.extract()?;
            probe = with_sweep(probe, &name, &values)?;
        }
        let words = flags.extract::<Vec<OsString>>();
        Ok(probe.flags(words.map_err(|_| bad_value("flags", flags, "give a list of strings"))?))
    }
}

fn with_sweep(probe: Probe, name: &str, values: &Any<'_>) -> PyResult<Probe> {
    if values.is_instance_of::<PyString>() {
        return Err(bad_value(name, values, "give a list of values"));
    }
    // The values may be endless, so they are read only as far as the library takes them.
    let mut fault = None;
    let params =
        values.try_iter()?.map_while(|value| match value.and_then(|value| param(name, &value)) {
            Ok(param) => Some(param),
            Err(error) => {
                fault = Some(error);
                None
            }
        });
    let probe = probe.sweep(name, params);
    fault.map_or(Ok(probe), Err)
}

/// NumPy's numbers and bools pass too.
fn param(name: &str, value: &Any<'_>) -> PyResult<Param> {
    if let Ok(flag) = value.extract::<bool>() {
        return Ok(flag.into());
    }
    if let Ok(text) = value.extract::<String>() {
        return Ok(text.into());
    }
    if let Ok(whole) = value.extract::<i64>() {
        return Ok(whole.into());
    }
    if let Ok(whole) = value.extract::<u64>() {
        return Ok(whole.into());
    }
    // An int that is too large must not pass as a rounded float.
    let is_int = value.hasattr("__index__").unwrap_or(true);
    if !is_int && let Ok(real) = value.extract::<f64>() {
        return Ok(real.into());
    }
    Err(bad_value(name, value, "give an int of up to 64 bits, a float, a bool or a str"))
}
