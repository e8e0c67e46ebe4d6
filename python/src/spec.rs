//! Python's arguments as a [`TuneSpec`]. `cuprobe/_tune.py` has put them into one form.

use crate::{Any, options::bad_value, probe::ProbeArgs, raise};
use cuprobe::{Arg, Array, Code, Data, Error, Fill, Formula, Reference, TuneSpec};
use pyo3::{prelude::*, pybacked::PyBackedBytes};
use serde_json::{Map, Value};
use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
};

/// The first exception of one of the caller's functions. It is raised again once the tuning ends.
#[derive(Clone, Default)]
pub struct Raised(Arc<Mutex<Option<PyErr>>>);

impl Raised {
    /// Keeps `exception`, and gives the error that ends the tuning.
    pub fn keep(&self, exception: PyErr) -> Error {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(exception);
        Error::new(Code::Cancelled, "a function has raised an exception")
    }

    pub fn take(&self) -> Option<PyErr> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}

fn to_python<'py>(py: Python<'py>, value: &Value) -> PyResult<Any<'py>> {
    use pyo3::IntoPyObjectExt;
    match value {
        Value::Bool(truth) => truth.into_bound_py_any(py),
        Value::Number(number) if number.is_f64() => number.as_f64().into_bound_py_any(py),
        Value::Number(number) => number.as_i128().into_bound_py_any(py),
        other => other.as_str().into_bound_py_any(py),
    }
}

fn from_python(value: &Any<'_>) -> PyResult<Value> {
    if let Ok(truth) = value.extract::<bool>() {
        return Ok(truth.into());
    }
    if let Ok(whole) = value.extract::<i64>() {
        return Ok(whole.into());
    }
    if let Ok(real) = value.extract::<f64>() {
        return Ok(real.into());
    }
    let items = value.extract::<Vec<Any<'_>>>();
    let fix = "give a number, a bool, or a tuple of numbers";
    items
        .map_err(|_| bad_value("what a function gives", value, fix))?
        .iter()
        .map(from_python)
        .collect()
}

fn call(function: &Py<PyAny>, values: &Map<String, Value>) -> PyResult<Value> {
    Python::attach(|py| {
        let dict = pyo3::types::PyDict::new(py);
        for (name, value) in values {
            dict.set_item(name, to_python(py, value)?)?;
        }
        from_python(&function.bind(py).call1((dict,))?)
    })
}

fn data(value: &Any<'_>) -> PyResult<Option<Data>> {
    if let Ok(path) = value.extract::<Option<PathBuf>>() {
        return Ok(path.map(Data::File));
    }
    let array = |(name, bytes): (String, PyBackedBytes)| Array::new(name.parse()?, bytes.to_vec());
    let arrays = value.extract::<Vec<_>>()?.into_iter().map(array).collect::<Result<_, _>>();
    Ok(Some(Data::Arrays(arrays.map_err(|error| raise(&error))?)))
}

fn fill(fields: &Any<'_>) -> PyResult<Option<Fill>> {
    let (fill, range) = (fields.get_item("fill")?, fields.get_item("range")?);
    let word = fill.extract::<Option<String>>();
    Ok(match (word.as_ref().map(Option::as_deref), range.extract::<Option<[f64; 2]>>()?) {
        (Ok(None), None) => None,
        (Ok(None | Some("random")), Some([low, high])) => Some(Fill::Between(low, high)),
        (Ok(Some("random")), None) => Some(Fill::Random),
        (Ok(Some("zero")), None) => Some(Fill::Value(0.0)),
        (Err(_), None) => Some(Fill::Value(fill.extract()?)),
        _ => {
            return Err(bad_value(
                "fill",
                &fill,
                "give \"zero\", a number, or \"random\" with any range",
            ));
        }
    })
}

impl Raised {
    fn formula(&self, value: Any<'_>) -> Formula {
        if let Ok(text) = value.extract::<String>() {
            return text.into();
        }
        let names = value.getattr("names").and_then(|names| names.extract::<Vec<String>>());
        let (function, raised) = (value.unbind(), self.clone());
        let formula =
            Formula::function(move |it| call(&function, it).map_err(|it| raised.keep(it)));
        names.into_iter().fold(formula, Formula::of_names)
    }

    fn optional(&self, fields: &Any<'_>, key: &str) -> PyResult<Option<Formula>> {
        Ok(Some(fields.get_item(key)?).filter(|value| !value.is_none()).map(|it| self.formula(it)))
    }

    fn arg(&self, fields: &Any<'_>) -> PyResult<Arg> {
        let name = fields.get_item("type")?.extract::<Option<String>>()?;
        let mut arg = Arg::default();
        arg.name = fields.get_item("name")?.extract()?;
        arg.r#type = name.map(|name| name.parse()).transpose().map_err(|error| raise(&error))?;
        arg.value = self.optional(fields, "value")?;
        arg.bytes = data(&fields.get_item("bytes")?)?;
        arg.len = self.optional(fields, "len")?;
        arg.fill = fill(fields)?;
        arg.data = data(&fields.get_item("data")?)?;
        arg.expect = data(&fields.get_item("expect")?)?;
        arg.is_scratch = !fields.get_item("check")?.is_truthy()?;
        Ok(arg)
    }

    fn reference(&self, fields: &Any<'_>) -> PyResult<Reference> {
        let mut reference = Reference::new(fields.get_item("kernel")?.extract::<String>()?);
        reference.source = fields.get_item("source")?.extract()?;
        reference.grid = self.optional(fields, "grid")?;
        reference.block = self.optional(fields, "block")?;
        reference.dynamic_smem = self.optional(fields, "dynamic_smem")?;
        Ok(reference)
    }

    /// `fields` are those of a spec, or the name of its file.
    pub fn spec(&self, fields: &Any<'_>) -> PyResult<TuneSpec> {
        if let Ok(path) = fields.extract::<PathBuf>() {
            return TuneSpec::read(path).map_err(|error| raise(&error));
        }
        let get = |key| fields.get_item(key);
        let list = |key| get(key)?.extract::<Vec<Any<'_>>>();
        let args = |key| list(key)?.iter().map(|one| self.arg(one)).collect::<PyResult<_>>();
        let probe = get("probe")?.extract::<ProbeArgs<'_>>()?.probe()?;
        let mut spec =
            TuneSpec::new(probe, get("kernel")?.extract::<String>()?, self.formula(get("grid")?));
        spec.args = args("args")?;
        spec.constants = args("constants")?;
        spec.block = self.optional(fields, "block")?;
        spec.dynamic_smem = self.optional(fields, "dynamic_smem")?;
        spec.cluster = self.optional(fields, "cluster")?;
        spec.r#where = list("where")?.into_iter().map(|one| self.formula(one)).collect();
        let sizes = get("sizes")?.extract::<Vec<BTreeMap<String, i64>>>()?.into_iter();
        spec.sizes = sizes
            .map(|size| size.into_iter().map(|(name, n)| (name, n.into())).collect())
            .collect();
        spec.flops = self.optional(fields, "flops")?;
        spec.bytes = self.optional(fields, "bytes")?;
        let reference = Some(get("reference")?).filter(|value| !value.is_none());
        spec.reference = reference.map(|fields| self.reference(&fields)).transpose()?;
        (spec.rtol, spec.atol) = (get("rtol")?.extract()?, get("atol")?.extract()?);
        spec.warm_l2 = get("warm_l2")?.is_truthy()?;
        Ok(spec)
    }
}
