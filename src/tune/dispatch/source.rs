//! Writes one kernel's winners, and the functions that launch them, as C++.

use super::{build::Built, signature::Signature};
use crate::{
    Code, Error,
    base::{
        error::Result,
        text::{c_string, join},
    },
    plan::tuned::{
        file::Entry,
        launch::{Derived, TunedArg, TunedLaunch},
    },
    probe::expression::{Expression, code::Writer, launch::parse_dimensions},
};
use serde_json::{Map, Value};

pub(super) struct Winner<'a> {
    pub entry: &'a Entry,
    pub launch: &'a TunedLaunch,
    /// With the types that they were tuned with.
    pub params: Map<String, Value>,
    /// Its position among the kernel's machine codes.
    pub code: usize,
}

/// It ends in a null, since an array cannot be empty.
fn strings<'a>(texts: impl IntoIterator<Item = &'a String>) -> String {
    let texts: String = texts.into_iter().map(|text| c_string(text) + ", ").collect();
    format!("{{{texts}nullptr}}")
}

/// Long words compile many times faster than as many bytes, and are aligned.
fn image(cubin: &[u8]) -> String {
    let word =
        |bytes: &[u8]| bytes.iter().rev().fold(0u64, |word, byte| word << 8 | u64::from(*byte));
    let line = |bytes: &[u8]| join(bytes.chunks(8).map(|it| format!("{:#x},", word(it))), "");
    join(cubin.chunks(64).map(line), "\n")
}

impl Winner<'_> {
    fn with_writer<T>(&self, keeps_exact: bool, write: impl FnOnce(&Writer<'_>) -> T) -> T {
        let size = self.entry.size();
        let lookup = |name: &str| {
            self.params.get(name).or(self.launch.names.get(name)).cloned().unwrap_or_default()
        };
        let variable =
            |name: &str| Some(format!("size[{}]", size.keys().position(|it| it == name)?));
        write(&Writer { lookup: &lookup, variable: &variable, keeps_exact })
    }

    /// `None` if it does not depend on the size.
    fn code(&self, key: &'static str, formula: Option<&String>) -> Result<Option<String>> {
        let expression = formula.map(|text| Expression::parse(key, text)).transpose()?;
        Ok(expression.and_then(|it| self.with_writer(false, |writer| writer.code(&it))))
    }

    fn dimensions(&self, key: &'static str, derived: Option<&Derived>) -> Result<String> {
        let expressions = match derived.and_then(|it| it.formula.as_ref()) {
            Some(text) if key == "dynamic_smem" => vec![Expression::parse_amount(key, text)?],
            Some(text) => parse_dimensions(key, text)?,
            None => Vec::new(),
        };
        let values = derived.iter().flat_map(|it| &it.value).chain(&[1; 3]).take(3);
        let list = self.with_writer(true, |writer| writer.list(&expressions));
        Ok(format!("{{{}}}", list.unwrap_or_else(|| join(values, ", "))))
    }

    /// Statements that set the tuned scalars, and whether those are right at any size.
    fn tuned_scalars(&self) -> Result<(String, bool)> {
        let (mut text, mut is_general) = (String::new(), true);
        for (at, arg) in self.launch.args.iter().enumerate().filter(|(_, it)| it.kind == "tuned") {
            let code = self.code("value", arg.formula.as_ref())?;
            let bits = arg.bits.as_ref().and_then(|bits| u64::from_str_radix(bits, 16).ok());
            text += &match (code, arg.types().filter(|_| !arg.is_half()), bits) {
                (Some(code), Some((c, _)), _) => {
                    format!("    math.store<{c}>(tuned[{at}], {code});\n")
                }
                (code, _, Some(bits)) => {
                    is_general &= code.is_none();
                    format!("    tuned[{at}] = {bits:#x};\n")
                }
                _ => return Err(Error::new(Code::BadTuned, "a tuned scalar has no value")),
            };
        }
        Ok((text, is_general))
    }

    /// Its size, and the function that works out its launch at any.
    fn plan(&self, number: usize) -> Result<String> {
        let (launch, size) = (self.launch, self.entry.size());
        let (scalars, is_general) = self.tuned_scalars()?;
        let mut conditions = String::new();
        if !launch.serves_other_sizes || !is_general {
            conditions += "    if (!is_own) return false;\n";
        }
        for condition in &launch.conditions {
            let code = self.code("where", Some(condition))?;
            conditions.extend(code.map(|code| format!("    if (!({code})) return false;\n")));
        }
        let params = Value::from(self.params.clone());
        Ok(format!(
            "
// {}
const long long size{number}[] = {{{}0}};
bool plan{number}(const long long *size, Launch &launch, unsigned long long *tuned) {{
    Math math;
    const bool is_own = !memcmp(size, size{number}, sizeof size{number});
    (void)tuned;
{conditions}{scalars}    launch.grid = {};
    launch.block = {};
    launch.cluster = {};
    launch.shared_bytes = {};
    launch.cooperative_blocks = {};
    return math.ok && (math.is_exact || is_own);
}}
",
            c_string(&format!("{}: {}", self.entry.label(), params.to_string().replace('"', ""))),
            join(size.values().map(|value| format!("{value}, ")), ""),
            self.dimensions("grid", Some(&launch.grid))?,
            self.dimensions("block", Some(&launch.block))?,
            self.dimensions("cluster", launch.cluster.as_ref())?,
            self.dimensions("dynamic_smem", Some(&launch.dynamic_smem))?,
            launch.cooperative_blocks.unwrap_or(0),
        ))
    }

    /// The grid is worked out from the size, so a count that says otherwise would not be covered.
    fn check_of(&self, at: usize, arg: &TunedArg, kernel: &str) -> Result<String> {
        let Some(formula) = arg.formula.as_ref().filter(|_| arg.is_whole_number()) else {
            return Ok(String::new());
        };
        let expression = Expression::parse("value", formula)?;
        let value = match self.with_writer(false, |writer| writer.code(&expression)) {
            Some(code) => code,
            None => {
                format!("{}LL", expression.known_value(&|_| Value::Null)?.as_f64().unwrap_or(0.0))
            }
        };
        let message = format!(
            "{} of {kernel} must be {formula}, as it was tuned; for it to vary, name it in `sizes`",
            arg.name
        );
        let is_equal = format!("(double)arg{at} == (double){value} && math.ok");
        Ok(format!("    if (!({is_equal})) return {};\n", c_string(&message)))
    }
}

fn launcher(signature: &Signature, first: &Winner<'_>) -> Result<String> {
    let (kernel, args) = (&signature.kernel, || signature.args.iter().enumerate());
    let size = |name: &String| match signature.giver_of(name) {
        Some(at) => format!("(long long)arg{at}, "),
        None => format!("size{}, ", signature.sizes.iter().position(|it| it == name).unwrap_or(0)),
    };
    let address = |(at, arg): (usize, &TunedArg)| match &*arg.kind {
        "tuned" => format!("&tuned[{at}], "),
        "struct" => format!("(void *)arg{at}, "),
        _ => format!("&arg{at}, "),
    };
    let is_giver =
        |at: usize| first.entry.size().keys().any(|it| signature.giver_of(it) == Some(at));
    let checks =
        args().filter(|(at, _)| !is_giver(*at)).map(|(at, arg)| first.check_of(at, arg, kernel));
    let buffer = args()
        .find(|(_, arg)| ["buffer", "input"].contains(&&*arg.kind) && arg.data_type.is_some());
    Ok(format!(
        "
{} {{
    const long long size[] = {{{}0}};
    cuprobe::Math math;
    (void)math.ok;
{}    unsigned long long tuned[{}];
    void *args[] = {{{}nullptr}};
    return cuprobe::launch(cuprobe::of_{kernel}::kernel, size, args, tuned, {}, stream);
}}
",
        signature.launcher_in_c(true),
        join(first.entry.size().keys().map(size), ""),
        checks.collect::<Result<String>>()?,
        signature.args.len() + 1,
        join(args().map(address), ""),
        buffer.map_or("nullptr".into(), |(at, _)| format!("arg{at}")),
    ))
}

/// There is at least one winner.
pub(super) fn of_kernel(
    signature: &Signature,
    winners: &[Winner<'_>],
    codes: &[Built],
) -> Result<String> {
    let (kernel, size_names) = (&signature.kernel, winners[0].entry.size().keys());
    let mut text = format!("\nnamespace {{\nnamespace cuprobe {{\nnamespace of_{kernel} {{\n");
    for (number, Built { cubin, symbol, constants }) in codes.iter().enumerate() {
        text += &format!(
            "
const unsigned long long image{number}[] = {{\n{}\n}};
const char *const constants{number}[] = {};
Code code{number} = {{image{number}, {}, constants{number}, nullptr, {{}}, {{}}}};
",
            image(cubin),
            strings(constants),
            c_string(symbol),
        );
    }
    let mut rows = String::new();
    for (number, winner @ Winner { entry, code, .. }) in winners.iter().enumerate() {
        text += &winner.plan(number)?;
        let (gpu, sm_count) =
            (entry.gpu.as_deref().unwrap_or_default(), entry.sm_count.unwrap_or(0));
        rows += &format!(
            "    {{{}, {sm_count}, size{number}, &code{code}, plan{number}}},\n",
            c_string(gpu)
        );
    }
    let constant_count = signature.constants.len();
    text += &format!(
        "
const Winner winners[] = {{\n{rows}}};
const char *const size_names[] = {};
const char *const constant_names[] = {};
std::atomic<bool> is_set[{constant_count} * MOST_DEVICES + 1];
const Kernel kernel = {{\"{kernel}\", {}, size_names, {constant_count}, constant_names, {}, winners, is_set}};

}}\n}}\n}}
",
        strings(size_names.clone()),
        strings(&signature.constants),
        size_names.len(),
        winners.len(),
    );
    text += &launcher(signature, &winners[0])?;
    for (number, constant) in signature.constants.iter().enumerate() {
        text += &format!(
            "\n{} {{\n    return cuprobe::set_constant(cuprobe::of_{kernel}::kernel, {number}, data, bytes);\n}}\n",
            signature.setter_in_c(constant)
        );
    }
    Ok(text)
}
