//! Python's keywords as the library's options.

use crate::{Any, Dict, raise};
use cuprobe::{
    Code, Cuprobe, Error, KernelOptions, Launch, RunOptions, Shard, TuneOptions,
    cli::options::{ALL, Setter, SharedOption},
};
use pyo3::{
    exceptions::PyTypeError,
    prelude::*,
    types::{PyList, PyString, PyTuple},
};
use std::time::Duration;

pub fn bad_value(name: &str, value: &Any<'_>, fix: &str) -> PyErr {
    raise(&Error::new(Code::BadParam, format!("{name} cannot be {value:?}")).with_fix(fix))
}

/// Applies each keyword as the command's option of that name. `own` has the options that this
/// question reads in its own way.
pub fn cuprobe(keywords: &Dict<'_>, own: &[SharedOption]) -> PyResult<Cuprobe> {
    let mut cuprobe = Cuprobe::new();
    for (keyword, value) in keywords.iter().filter(|(_, value)| !value.is_none()) {
        let keyword = keyword.to_string();
        let is_named = |option: &&SharedOption| option.name.replace('-', "_") == keyword;
        let Some(option) = own.iter().chain(ALL).find(is_named) else {
            return Err(PyTypeError::new_err(format!("unexpected keyword argument '{keyword}'")));
        };
        cuprobe = match option.setter {
            Setter::Flag(set) => set(cuprobe, value.is_truthy()?),
            Setter::Path(set) => set(cuprobe, value.extract()?),
            Setter::CommandLine(set) => set(cuprobe, value.extract()?),
            Setter::Text(set) => set(cuprobe, &text(&value)?).map_err(|error| raise(&error))?,
            Setter::Count(set) => set(cuprobe, number(&keyword, &value)?),
            Setter::Seconds(set) => set(cuprobe, duration(&keyword, &value)?),
        };
    }
    Ok(cuprobe)
}

/// A value as the command line would have it: `90` as "90", and a list with commas.
fn text(value: &Any<'_>) -> PyResult<String> {
    if value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>() {
        let items = value.try_iter()?.map(|item| Ok(item?.str()?.to_string()));
        return Ok(items.collect::<PyResult<Vec<_>>>()?.join(","));
    }
    Ok(value.str()?.to_string())
}

fn number<T: TryFrom<i128>>(name: &str, value: &Any<'_>) -> PyResult<T> {
    let fitted = value.extract::<i128>().ok().and_then(|whole| T::try_from(whole).ok());
    fitted.ok_or_else(|| {
        bad_value(name, value, "give a whole number that is neither negative nor huge")
    })
}

fn duration(name: &str, value: &Any<'_>) -> PyResult<Duration> {
    Duration::try_from_secs_f64(value.extract()?)
        .map_err(|_| bad_value(name, value, "give a number of seconds"))
}

/// A whole number among a function's arguments, unless it is absent or `None`.
pub fn field<T: TryFrom<i128>>(fields: &Dict<'_>, name: &str) -> PyResult<Option<T>> {
    match fields.get_item(name)? {
        Some(value) if !value.is_none() => number(name, &value).map(Some),
        _ => Ok(None),
    }
}

pub fn launch(shape: &Dict<'_>) -> PyResult<Launch> {
    let mut launch = Launch::default();
    launch.block = field(shape, "block")?;
    launch.tiles = field(shape, "tiles")?;
    launch.sm_margin = field(shape, "sm_margin")?.unwrap_or(0);
    launch.cluster = field(shape, "cluster")?;
    Ok(launch)
}

/// An argument that is an expression, or a whole number as one.
fn expression(fields: &Dict<'_>, name: &str) -> PyResult<Option<String>> {
    match fields.get_item(name)? {
        Some(value) if value.is_instance_of::<PyString>() => value.extract(),
        _ => Ok(field::<u64>(fields, name)?.map(|number| number.to_string())),
    }
}

/// An argument that is one string or several.
fn strings(fields: &Dict<'_>, name: &str) -> PyResult<Vec<String>> {
    let value = fields.as_any().get_item(name)?;
    if let Ok(one) = value.extract() {
        return Ok(vec![one]);
    }
    value.extract().map_err(|_| bad_value(name, &value, "give a string, or a list of them"))
}

pub fn kernel(fields: &Dict<'_>) -> PyResult<KernelOptions> {
    let mut options = KernelOptions::default();
    options.filter = fields.as_any().get_item("filter")?.extract()?;
    options.baseline = fields.as_any().get_item("baseline")?.extract()?;
    options.instantiate = strings(fields, "instantiate")?;
    options.r#where = strings(fields, "where")?;
    options.require = strings(fields, "require")?;
    options.block = expression(fields, "block")?;
    options.dynamic_smem = expression(fields, "dynamic_smem_bytes")?;
    options.tiles = expression(fields, "tiles")?;
    options.grid = expression(fields, "grid")?;
    options.carveout_percent = field(fields, "carveout_percent")?;
    options.sm_margin = field(fields, "sm_margin")?.unwrap_or(0);
    options.cluster = field(fields, "cluster")?;
    Ok(options)
}

pub fn run(fields: &Dict<'_>) -> PyResult<RunOptions> {
    let get = |name| fields.as_any().get_item(name);
    let mut options = RunOptions::default();
    options.kernel = get("kernel")?.extract()?;
    options.r#where = strings(fields, "where")?;
    options.points = get("points")?.extract()?;
    options.log = get("log")?.extract()?;
    options.min = get("min")?.extract()?;
    options.max = get("max")?.extract()?;
    options.save = get("save")?.extract()?;
    options.instantiate = strings(fields, "instantiate")?;
    (options.shard, options.budget) = (shard(fields)?, budget(fields)?);
    options.evaluations = field(fields, "evaluations")?;
    options.seed = field(fields, "seed")?.unwrap_or(0);
    Ok(options)
}

pub fn tune(fields: &Dict<'_>) -> PyResult<TuneOptions> {
    let mut options = TuneOptions::default();
    let path = |name| fields.as_any().get_item(name)?.extract();
    (options.log, options.save, options.html) = (path("log")?, path("save")?, path("html")?);
    (options.shard, options.budget) = (shard(fields)?, budget(fields)?);
    options.evaluations = field(fields, "evaluations")?;
    options.seed = field(fields, "seed")?.unwrap_or(0);
    Ok(options)
}

/// A kernel's name and a size.
pub type Choice = (Option<String>, std::collections::BTreeMap<String, i64>);

pub fn choice((kernel, size): Choice) -> cuprobe::TunedChoice {
    let mut choice = cuprobe::TunedChoice::default();
    (choice.kernel, choice.size) = (kernel, size);
    choice
}

fn shard(fields: &Dict<'_>) -> PyResult<Option<Shard>> {
    let text = fields.as_any().get_item("shard")?.extract::<Option<String>>()?;
    text.map(|text| text.parse().map_err(|error| raise(&error))).transpose()
}

fn budget(fields: &Dict<'_>) -> PyResult<Option<Duration>> {
    let value = Some(fields.as_any().get_item("budget")?).filter(|value| !value.is_none());
    value.map(|value| duration("budget", &value)).transpose()
}
