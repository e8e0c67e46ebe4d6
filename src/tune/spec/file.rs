//! Reads a spec from a TOML file. Each error has its line.

use crate::{
    Arg, Array, Code, Data, DataType, Error, Fill, Formula, Param, Probe, Reference, TuneSpec,
    base::{error::Result, text},
    host::files,
    probe::{param::Binding, param::check_name},
};
use serde::Deserialize;
use serde_json::{Map, Value};
use std::{
    collections::BTreeMap,
    ops::Range,
    path::{Path, PathBuf},
};
use toml::Spanned;

const MOST_BYTES: u64 = 1 << 20;
const SEE_STARTER: &str = "`cuprobe new x.toml` writes a spec to compare with";

type Cell = Spanned<toml::Value>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SpecFile {
    source: PathBuf,
    kernel: String,
    #[serde(default)]
    flags: Vec<String>,
    grid: Cell,
    block: Option<Cell>,
    dynamic_smem: Option<Cell>,
    cluster: Option<Cell>,
    #[serde(default)]
    r#where: Vec<Cell>,
    sizes: Option<Vec<BTreeMap<String, i64>>>,
    flops: Option<Cell>,
    bytes: Option<Cell>,
    #[serde(default)]
    args: Vec<Spanned<ArgTable>>,
    #[serde(default)]
    constants: Vec<Spanned<ArgTable>>,
    reference: Option<Cell>,
    rtol: Option<f64>,
    atol: Option<f64>,
    #[serde(default)]
    warm_l2: bool,
    #[serde(default)]
    space: BTreeMap<String, Cell>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ArgTable {
    name: Option<String>,
    r#type: Option<String>,
    value: Option<Cell>,
    bytes: Option<Vec<u8>>,
    len: Option<Cell>,
    fill: Option<toml::Value>,
    range: Option<(f64, f64)>,
    file: Option<PathBuf>,
    expect: Option<PathBuf>,
    check: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ReferenceTable {
    kernel: String,
    source: Option<PathBuf>,
    grid: Option<toml::Value>,
    block: Option<toml::Value>,
    dynamic_smem: Option<toml::Value>,
}

fn bad(message: impl Into<String>, fix: &str) -> Error {
    Error::new(Code::BadParam, message).with_fix(fix)
}

/// A number stands for itself, and a list for the dimensions of a launch.
fn expression_of(value: &toml::Value) -> Result<String> {
    Ok(match value {
        toml::Value::String(text) => text.clone(),
        toml::Value::Integer(whole) => whole.to_string(),
        toml::Value::Float(real) if real.is_finite() => format!("{real:?}"),
        toml::Value::Boolean(truth) => u8::from(*truth).to_string(),
        toml::Value::Array(items) => {
            items.iter().map(expression_of).collect::<Result<Vec<_>>>()?.join(", ")
        }
        _ => {
            return Err(bad(
                "this is no finite number or expression",
                "write it like 256 or \"n * n\"",
            ));
        }
    })
}

fn param_of(value: &toml::Value) -> Result<Param> {
    Ok(match value {
        toml::Value::String(text) => text.as_str().into(),
        toml::Value::Integer(whole) => (*whole).into(),
        toml::Value::Float(real) => (*real).into(),
        toml::Value::Boolean(truth) => (*truth).into(),
        _ => {
            return Err(bad(
                "a value of the space is no number, bool or string",
                "write it like [16, 32]",
            ));
        }
    })
}

fn fill_of(table: &ArgTable) -> Result<Option<Fill>> {
    let number = |value: &toml::Value| value.as_float().or(value.as_integer().map(|it| it as f64));
    let word = table.fill.as_ref().map(|fill| fill.as_str().unwrap_or_default());
    Ok(Some(match (word, table.fill.as_ref().and_then(number), table.range) {
        (None, _, None) => return Ok(None),
        (None | Some("random"), _, Some((low, high))) => Fill::Between(low, high),
        (Some("random"), ..) => Fill::Random,
        (Some("zero"), _, None) => Fill::Value(0.0),
        (_, Some(value), None) => Fill::Value(value),
        _ => {
            let fix = "fill is \"zero\", a number, or \"random\", which alone takes a range";
            return Err(bad("this is no way to fill a buffer", fix));
        }
    }))
}

struct Reader<'a> {
    path: &'a Path,
    text: &'a str,
    dir: &'a Path,
}

impl Reader<'_> {
    fn place(&self, span: Range<usize>) -> String {
        let before = &self.text.as_bytes()[..span.start.min(self.text.len())];
        format!("{}:{}", self.path.display(), 1 + memchr::memchr_iter(b'\n', before).count())
    }

    fn formula(&self, cell: &Cell) -> Result<Formula> {
        let place = self.place(cell.span());
        let mut formula =
            Formula::from(expression_of(cell.get_ref()).map_err(|it| it.about(&place))?);
        formula.place = Some(place);
        Ok(formula)
    }

    fn optional(&self, cell: &Option<Cell>) -> Result<Option<Formula>> {
        cell.as_ref().map(|cell| self.formula(cell)).transpose()
    }

    fn arg(&self, table: &Spanned<ArgTable>) -> Result<Arg> {
        let (place, table) = (self.place(table.span()), table.get_ref());
        let here = |error: Error| error.about(&place);
        let file = |name: &PathBuf| Data::File(self.dir.join(name));
        let bytes = table.bytes.clone().map(|bytes| Array::new(DataType::Uint8, bytes));
        Ok(Arg {
            name: table.name.clone(),
            r#type: table.r#type.as_deref().map(str::parse).transpose().map_err(here)?,
            value: self.optional(&table.value)?,
            bytes: bytes.transpose()?.map(Data::from),
            len: self.optional(&table.len)?,
            fill: fill_of(table).map_err(here)?,
            data: table.file.as_ref().map(file),
            expect: table.expect.as_ref().map(file),
            is_scratch: table.check == Some(false),
            place: Some(place),
        })
    }

    fn reference(&self, cell: &Cell) -> Result<Reference> {
        if let Some(kernel) = cell.get_ref().as_str() {
            return Ok(Reference::new(kernel));
        }
        let table = ReferenceTable::deserialize(cell.get_ref().clone()).map_err(|cause| {
            let fix =
                "write it like \"naive\", or { kernel = \"naive\", grid = \"n\", block = 256 }";
            bad(format!("reference: {}", cause.message()), fix).about(&self.place(cell.span()))
        })?;
        let formula = |value: Option<_>| self.optional(&value.map(|it| Cell::new(cell.span(), it)));
        Ok(Reference {
            kernel: table.kernel,
            source: table.source.map(|name| self.dir.join(name)),
            grid: formula(table.grid)?,
            block: formula(table.block)?,
            dynamic_smem: formula(table.dynamic_smem)?,
        })
    }

    fn probe(&self, file: &SpecFile) -> Result<Probe> {
        let mut probe =
            Probe::file(self.dir.join(&file.source)).flags(&file.flags).in_dir(self.dir);
        let mut space: Vec<_> = file.space.iter().collect();
        space.sort_by_key(|(_, cell)| cell.span().start);
        for (name, cell) in space {
            let here = |error: Error| error.about(&self.place(cell.span()));
            check_name(name).map_err(here)?;
            let list = cell.get_ref().as_array().map(Vec::as_slice);
            if list.is_some_and(<[_]>::is_empty) {
                return Err(here(bad(
                    format!("{name} has no values"),
                    "list them, or leave it out",
                )));
            }
            let values = list.unwrap_or(std::slice::from_ref(cell.get_ref()));
            let values: Vec<_> =
                values.iter().map(param_of).collect::<Result<_>>().map_err(here)?;
            for value in &values {
                Binding::new(name, None, value).map_err(here)?;
            }
            probe = match list {
                Some(_) => probe.sweep(name, values),
                None => probe.set(name, values[0].clone()),
            };
        }
        Ok(probe)
    }

    fn spec(&self) -> Result<TuneSpec> {
        let file: SpecFile = toml::from_str(self.text).map_err(|cause| {
            let place = self.place(cause.span().unwrap_or_default());
            bad(text::excerpt(&text::printable(cause.message())), SEE_STARTER).about(&place)
        })?;
        let args = |tables: &[_]| tables.iter().map(|it| self.arg(it)).collect::<Result<Vec<_>>>();
        let size = |size: &BTreeMap<String, i64>| -> Map<String, Value> {
            size.iter().map(|(name, value)| (name.clone(), (*value).into())).collect()
        };
        Ok(TuneSpec {
            probe: self.probe(&file)?,
            args: args(&file.args)?,
            constants: args(&file.constants)?,
            grid: self.formula(&file.grid)?,
            block: self.optional(&file.block)?,
            dynamic_smem: self.optional(&file.dynamic_smem)?,
            cluster: self.optional(&file.cluster)?,
            r#where: file.r#where.iter().map(|cell| self.formula(cell)).collect::<Result<_>>()?,
            sizes: file
                .sizes
                .as_ref()
                .map_or(vec![Map::new()], |all| all.iter().map(size).collect()),
            flops: self.optional(&file.flops)?,
            bytes: self.optional(&file.bytes)?,
            reference: file.reference.as_ref().map(|cell| self.reference(cell)).transpose()?,
            rtol: file.rtol,
            atol: file.atol,
            warm_l2: file.warm_l2,
            kernel: file.kernel,
        })
    }
}

impl TuneSpec {
    /// Writes a spec that runs, and beside it its kernel, whose name ends in `.cu`. Gives the
    /// spec's text.
    ///
    /// # Errors
    ///
    /// `bad-param` if either file exists; `write-failed`.
    pub fn create(path: impl AsRef<Path>) -> Result<String> {
        let (path, source) = (path.as_ref(), path.as_ref().with_extension("cu"));
        let text = include_str!("../../../probes/starter_spec.toml")
            .replace("\"starter_kernel.cu\"", &Value::from(files::name(&source)).to_string());
        files::create_new(path, &text)?;
        files::create_new(&source, include_str!("../../../probes/starter_kernel.cu"))
            .inspect_err(|_| drop(std::fs::remove_file(path)))?;
        Ok(text)
    }

    /// Reads a spec file. The paths in it, those of its flags too, start from its directory.
    ///
    /// # Errors
    ///
    /// `bad-param`, with the line and the cause; `limit-exceeded` above 1 MiB.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let (path, name) = (path.as_ref(), path.as_ref().display());
        let bytes = files::read_up_to(path, MOST_BYTES + 1).map_err(|cause| {
            bad(format!("{name}: {cause}"), "`cuprobe new x.toml` writes a spec")
        })?;
        if bytes.len() as u64 > MOST_BYTES {
            return Err(Error::new(Code::LimitExceeded, format!("{name} is larger than 1 MiB"))
                .with_fix("put data into .npy files"));
        }
        if path.extension().is_some_and(|it| it == "cu") {
            return Err(bad(
                format!("{name} is a source, not a spec"),
                "`cuprobe new x.toml` writes a spec",
            ));
        }
        let text = encoding_rs::UTF_8.decode(&bytes).0;
        Reader { path, text: &text, dir: path.parent().unwrap_or(path) }.spec()
    }
}
