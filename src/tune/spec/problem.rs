//! A spec's arguments at one size.

use super::{
    at_place,
    formula::{Rule, Scope},
};
use crate::{
    Arg, Array, Code, Data, DataType, Error, Fill, TuneSpec,
    base::{error::Result, text},
    probe::param::check_name,
};
use serde_json::{Map, Value};
use xxhash_rust::xxh3::Xxh3;

const MOST_SIZES: usize = 1000;
/// CUDA's limit for all of a kernel's parameters.
const MOST_STRUCT_BYTES: u64 = 32764;

pub(crate) enum Contents {
    Fill(Fill),
    Array(Array),
}

pub(crate) struct Buffer {
    pub r#type: DataType,
    pub len: u64,
    pub contents: Contents,
    pub expect: Option<Array>,
    pub is_scratch: bool,
}

impl Buffer {
    pub(crate) fn size(&self) -> u64 {
        self.len.saturating_mul(self.r#type.size())
    }
}

pub(crate) enum Argument<'a> {
    Scalar(Option<DataType>, Rule<'a>),
    Struct(Vec<u8>),
    Buffer(Buffer),
}

pub(crate) struct Problem<'a> {
    pub spec: &'a TuneSpec,
    pub size: &'a Map<String, Value>,
    pub args: Vec<Argument<'a>>,
    /// Each with the name of its variable.
    pub constants: Vec<(&'a str, Buffer)>,
}

fn bad(message: impl Into<String>, fix: &str) -> Error {
    Error::new(Code::BadParam, message).with_fix(fix)
}

/// Gives the names of the sizes. `params` are those of the space.
pub(crate) fn check_sizes<'a>(spec: &'a TuneSpec, params: &[&str]) -> Result<Vec<&'a str>> {
    if spec.sizes.len() > MOST_SIZES {
        return Err(Error::new(Code::LimitExceeded, "there are more than 1,000 sizes")
            .with_fix("tune for a few; a size in between takes the nearest winner"));
    }
    let first =
        spec.sizes.first().ok_or_else(|| bad("sizes is empty", "list one, or leave it out"))?;
    for (at, size) in spec.sizes.iter().enumerate() {
        let shown = Value::from(size.clone());
        if !size.keys().eq(first.keys()) || !size.values().all(Value::is_i64) {
            let fix = "give each size a whole number for each of the same names";
            return Err(bad(format!("the size {shown} is not like the first"), fix));
        }
        if spec.sizes[..at].contains(size) {
            return Err(bad(format!("the size {shown} is given twice"), "give it once"));
        }
    }
    for name in first.keys() {
        check_name(name)?;
        if params.contains(&name.as_str()) {
            return Err(bad(format!("{name} is both a size and a parameter"), "rename the size"));
        }
    }
    for (key, tolerance) in [("rtol", spec.rtol), ("atol", spec.atol)] {
        if tolerance.is_some_and(|value| !(0.0..f64::INFINITY).contains(&value)) {
            return Err(bad(
                format!("{key} is negative or not finite"),
                "give a number such as 1e-3",
            ));
        }
    }
    Ok(first.keys().map(String::as_str).collect())
}

/// Works out the arguments at the size that is `number` in the spec.
struct Resolver<'a, 'b> {
    spec: &'a TuneSpec,
    number: usize,
    scope: Scope<'b>,
    /// The names of the size, and those of the parameters.
    names: [&'b [&'b str]; 2],
}

fn check_fill(fill: Fill, r#type: DataType) -> Result<()> {
    let holds = |value: f64| r#type.encode(&value.into()).is_some();
    let is_sound = match fill {
        Fill::Random => true,
        Fill::Value(value) => holds(value) || (r#type.is_real() && !value.is_finite()),
        Fill::Between(low, high) => {
            low < high && holds(low) && holds(if r#type.is_real() { high } else { high - 1.0 })
        }
    };
    if is_sound {
        return Ok(());
    }
    Err(bad(
        format!("{type} cannot be filled so"),
        "give values of that type, and a range's lower end first",
    ))
}

impl<'a> Resolver<'a, '_> {
    fn array(&self, data: &Data, wanted: Option<DataType>) -> Result<Array> {
        match data {
            Data::File(pattern) => {
                let mut path = pattern.clone();
                for (name, value) in self.scope.params {
                    if let Some(text) = path.to_str() {
                        path = text.replace(&format!("{{{name}}}"), &value.to_string()).into();
                    }
                }
                Array::open(&path, wanted)
            }
            Data::Arrays(all) if all.len() == self.spec.sizes.len() => Ok(all[self.number].clone()),
            Data::Arrays(all) if all.len() == 1 => Ok(all[0].clone()),
            Data::Arrays(all) => {
                Err(bad(format!("it has {} arrays", all.len()), "give one, or one for each size"))
            }
        }
    }

    fn buffer(&self, arg: &Arg) -> Result<Buffer> {
        let array =
            |data: &Option<Data>| data.as_ref().map(|it| self.array(it, arg.r#type)).transpose();
        let (data, expect) = (array(&arg.data)?, array(&arg.expect)?);
        let len = Rule::optional("len", &arg.len, self.names[0])?;
        let len = len.map(|rule| rule.count(self.scope)).transpose()?;
        let model = data.as_ref().or(expect.as_ref());
        let (Some(r#type), Some(len)) =
            (arg.r#type.or(model.map(|it| it.r#type)), len.or(model.map(|it| it.len)))
        else {
            let fix = "give a scalar a value, and a buffer a type and a len, or a file";
            return Err(bad("it is neither a scalar nor a buffer", fix));
        };
        for (what, array) in [("its data", &data), ("what is expected", &expect)] {
            if let Some(array) = array.as_ref().filter(|array| array.len != len) {
                return Err(bad(
                    format!("it has {len} elements, and {what} has {}", array.len),
                    "make them equal",
                ));
            }
        }
        if expect.is_some() && arg.is_scratch {
            return Err(bad(
                "it has an expected output, and is not to be checked",
                "leave out one of the two",
            ));
        }
        let contents = match (data, arg.fill) {
            (Some(_), Some(_)) => {
                return Err(bad("it has both data and a fill", "leave out one of the two"));
            }
            (Some(array), None) if array.r#type != r#type => {
                let message = format!("it is of {type}, and its data of {}", array.r#type);
                return Err(bad(message, "convert the data, as with NumPy's astype"));
            }
            (Some(array), None) => Contents::Array(array),
            (None, fill) => {
                check_fill(fill.unwrap_or(Fill::Random), r#type)?;
                Contents::Fill(fill.unwrap_or(Fill::Random))
            }
        };
        Ok(Buffer { r#type, len, contents, expect, is_scratch: arg.is_scratch })
    }

    fn argument(&self, arg: &'a Arg) -> Result<Argument<'a>> {
        let is_buffer =
            arg.len.is_some() || arg.fill.is_some() || arg.data.is_some() || arg.expect.is_some();
        match (&arg.value, &arg.bytes, is_buffer) {
            (None, None, _) => Ok(Argument::Buffer(self.buffer(arg)?)),
            (Some(value), None, false) => {
                Ok(Argument::Scalar(arg.r#type, Rule::new("value", value, &self.names.concat())?))
            }
            (None, Some(data), false) => {
                let (array, mut bytes) = (self.array(data, None)?, Vec::new());
                if !(1..=MOST_STRUCT_BYTES).contains(&array.size()) {
                    return Err(bad(
                        format!("it has {} bytes", array.size()),
                        "pass a struct of 1 to 32,764",
                    ));
                }
                array.each_chunk(&mut |chunk| {
                    bytes.extend(chunk);
                    Ok(())
                })?;
                Ok(Argument::Struct(bytes))
            }
            _ => Err(bad(
                "it is more than one of a scalar, a struct and a buffer",
                "give a value, or bytes, or a len",
            )),
        }
    }
}

/// Says which argument `error` is about, unless it has its line already.
fn about(arg: &Arg, position: usize, error: Error) -> Error {
    if arg
        .place
        .as_ref()
        .and_then(|it| it.rsplit_once(':'))
        .is_some_and(|(file, _)| error.message().starts_with(&format!("{file}:")))
    {
        return error;
    }
    let name = arg.name.as_deref().map_or_else(|| (position + 1).to_string(), text::printable);
    at_place(&arg.place, error.about(&format!("argument {name}")))
}

impl<'a> Problem<'a> {
    /// At the size that is `number` in the spec. `names` are those of the size and of the parameters.
    pub(crate) fn new(spec: &'a TuneSpec, number: usize, names: [&[&str]; 2]) -> Result<Self> {
        let size = &spec.sizes[number];
        let resolver =
            Resolver { spec, number, scope: Scope { params: size, device: None }, names };
        let mut problem = Self { spec, size, args: Vec::new(), constants: Vec::new() };
        for (at, arg) in spec.args.iter().enumerate() {
            problem.args.push(resolver.argument(arg).map_err(|error| about(arg, at, error))?);
        }
        for (at, arg) in spec.constants.iter().enumerate() {
            let constant = match (&arg.name, resolver.argument(arg)) {
                (Some(name), Ok(Argument::Buffer(buffer))) if buffer.expect.is_none() => {
                    Ok((&**name, buffer))
                }
                (_, Err(error)) => Err(error),
                _ => Err(bad(
                    "it is no constant",
                    "give the variable's name, and its data or a type and a len",
                )),
            };
            problem.constants.push(constant.map_err(|error| about(arg, at, error))?);
        }
        Ok(problem)
    }

    /// The buffers among the arguments, each with its position.
    pub(crate) fn buffers(&self) -> impl Iterator<Item = (usize, &Buffer)> {
        self.args.iter().enumerate().filter_map(|(at, arg)| match arg {
            Argument::Buffer(buffer) => Some((at, buffer)),
            _ => None,
        })
    }

    pub(crate) fn scalars(&self) -> impl Iterator<Item = &Rule<'a>> {
        self.args.iter().filter_map(|arg| match arg {
            Argument::Scalar(_, rule) => Some(rule),
            _ => None,
        })
    }

    /// Of all the data and the checks, for a log to tell whether its results are of these.
    pub(crate) fn digest(&self) -> Result<u128> {
        let (spec, mut hash) = (self.spec, Xxh3::new());
        hash.update(
            format!("{:?}", (spec.rtol, spec.atol, spec.warm_l2, &spec.reference)).as_bytes(),
        );
        let constants = self.constants.iter().map(|(_, buffer)| buffer);
        for buffer in self.buffers().map(|(_, buffer)| buffer).chain(constants) {
            let (data, fill) = match &buffer.contents {
                Contents::Array(array) => (Some(array), None),
                Contents::Fill(fill) => (None, Some(fill)),
            };
            let facts = (buffer.r#type, buffer.len, fill, &buffer.expect, buffer.is_scratch);
            hash.update(format!("{facts:?}").as_bytes());
            for array in data.into_iter().chain(&buffer.expect) {
                array.each_chunk(&mut |chunk| {
                    hash.update(chunk);
                    Ok(())
                })?;
            }
        }
        for arg in &self.args {
            if let Argument::Struct(bytes) = arg {
                hash.update(bytes);
            }
        }
        Ok(hash.digest128())
    }
}
