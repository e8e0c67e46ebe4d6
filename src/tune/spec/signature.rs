//! Holds a spec's arguments against the parameters of a compiled kernel.

use super::{
    at_place,
    formula::Scope,
    problem::{Argument, Problem},
};
use crate::{
    Code, DataType, Error,
    base::{error::Result, text},
    binary::{
        name,
        parameter::{self, Kind},
    },
    probe::tokens,
    tune::backend::variants::compile::VariantKernel,
};

/// One of a kernel's parameters.
pub(crate) struct Parameter {
    /// As the spec or else the source names it.
    pub name: String,
    /// As C++ writes it.
    pub type_name: String,
    pub bytes: u32,
    /// Whether the compiler passes it as an integer, as it does an enum and not a struct.
    is_integer: bool,
}

/// What a launch passes for one parameter.
#[derive(Clone, Debug, Hash, PartialEq, Eq)]
pub(crate) enum Passed {
    Bytes(Vec<u8>),
    /// The address of the buffer at the same position.
    Buffer,
}

/// Splits at the commas that are in no brackets, up to the bracket that closes the list.
fn items<'a>(list: &[&'a str]) -> Vec<Vec<&'a str>> {
    let (mut items, mut depth) = (vec![Vec::new()], 0);
    for token in list {
        depth += token.matches(['(', '<', '[']).count() as i32;
        depth -= token.matches([')', '>', ']']).count() as i32;
        match items.last_mut() {
            _ if depth < 0 => break,
            Some(item) if depth > 0 || *token != "," => item.push(*token),
            _ => items.push(Vec::new()),
        }
    }
    items.retain(|item| !item.is_empty());
    items
}

/// The names of the parameters of the kernel `bare`, if `source` plainly declares it.
pub(crate) fn declared_names(source: &str, bare: &str) -> Option<Vec<String>> {
    let text = tokens::joined_lines(source);
    let all = tokens::split(&text);
    let mut declarations = all.split(|token| [";", "{", "}"].contains(token));
    let list = declarations.find_map(|declaration| {
        let at = declaration.windows(2).position(|pair| pair == [bare, "("])?;
        declaration[..at].contains(&"__global__").then(|| &declaration[at + 2..])
    })?;
    let name = |item: &Vec<&str>| {
        let declarator = item.split(|token| ["=", "["].contains(token)).next()?;
        declarator.last().filter(|last| last.chars().all(text::is_word)).map(ToString::to_string)
    };
    items(list).iter().map(name).collect()
}

impl Parameter {
    /// Those of `kernel`. `declared` has the names that the source gives them.
    pub(crate) fn all_of(
        kernel: &VariantKernel,
        problem: &Problem<'_>,
        declared: &[String],
    ) -> Vec<Self> {
        let list = kernel.parameter_types.as_deref().unwrap_or_default();
        let is_sign = |c: char| ",()<>[]".contains(c);
        let pieces = list.split_inclusive(is_sign).flat_map(|piece| {
            <[&str; 2]>::from(piece.split_at(piece.trim_end_matches(is_sign).len()))
        });
        let pieces: Vec<_> = pieces.filter(|piece| !piece.is_empty()).collect();
        let types = items(pieces.get(1..).unwrap_or_default());
        let parameter = |(at, own): (usize, &parameter::Parameter)| {
            let given =
                problem.spec.args.get(at).and_then(|arg| arg.name.as_deref().map(text::printable));
            let declared = declared.get(at).filter(|_| declared.len() == kernel.parameters.len());
            let type_name = types.get(at).map(|pieces| pieces.concat().trim().to_owned());
            Self {
                name: given.or(declared.cloned()).unwrap_or(format!("argument {}", at + 1)),
                type_name: type_name.unwrap_or(format!("{} bytes", own.bytes)),
                bytes: own.bytes,
                is_integer: own.kind == Kind::Integer,
            }
        };
        kernel.parameters.iter().enumerate().map(parameter).collect()
    }

    /// What it points to, if it is a pointer.
    pub(crate) fn pointee(&self) -> Option<&str> {
        self.type_name.strip_suffix('*')
    }

    /// Whether the kernel has promised not to write through it.
    pub(crate) fn is_read_only(&self) -> bool {
        self.pointee().is_some_and(|pointee| pointee.ends_with(" const"))
    }

    /// The type that a buffer must have. Any will do for `void`, `char`, a vector or a struct.
    fn element_type(&self) -> Option<DataType> {
        let name = self.pointee()?.replace(" const", "").replace(" volatile", "");
        let name = if name.starts_with("__") { name.trim_end_matches('2') } else { &name };
        DataType::named(name)
            .filter(|own| own.size() > 1 && !(cfg!(windows) && name.ends_with("long")))
    }

    /// `None` for a struct or an enum.
    fn scalar_type(&self) -> Option<DataType> {
        DataType::named(&self.type_name).filter(|own| own.size() == u64::from(self.bytes))
    }

    /// The type as which it takes a scalar that has the type `given`, or none.
    pub(crate) fn passed_type(&self, given: Option<DataType>) -> Option<DataType> {
        if self.pointee().is_some() {
            return Some(DataType::Uint64);
        }
        let as_enum = DataType::named(&format!("i{}", self.bytes));
        self.scalar_type().or(given).or(as_enum.filter(|_| self.is_integer))
    }

    /// `Err` says what the argument is, if it does not fit.
    fn take(&self, argument: &Argument<'_>, scope: Scope<'_>) -> Result<Result<Passed, String>> {
        Ok(match argument {
            Argument::Buffer(buffer) => {
                let fits = self.pointee().is_some()
                    && self.element_type().is_none_or(|own| own.is_like(buffer.r#type));
                if fits {
                    Ok(Passed::Buffer)
                } else {
                    Err(format!("a buffer of {}", buffer.r#type))
                }
            }
            Argument::Struct(bytes) if bytes.len() == self.bytes as usize => {
                Ok(Passed::Bytes(bytes.clone()))
            }
            Argument::Struct(bytes) => {
                Err(format!("a struct of {} bytes, not {}", bytes.len(), self.bytes))
            }
            Argument::Scalar(given, rule) => {
                let value = rule.value(scope)?;
                // Only null is a pointer that needs no buffer.
                let own =
                    self.passed_type(*given).filter(|_| self.pointee().is_none() || value == 0);
                let fits = |own: &DataType| {
                    own.size() == u64::from(self.bytes)
                        && given.is_none_or(|given| given.is_like(*own))
                };
                let what = given.map_or("the number".to_owned(), |given| format!("the {given}"));
                let bytes = own.filter(fits).and_then(|own| own.encode(&value));
                bytes.map(Passed::Bytes).ok_or(format!("{what} {value}"))
            }
        })
    }
}

/// What a launch of `kernel` passes for each of its `parameters`.
pub(crate) fn pass(
    problem: &Problem<'_>,
    kernel: &VariantKernel,
    parameters: &[Parameter],
    scope: Scope<'_>,
) -> Result<Vec<Passed>> {
    let kernel = name::bare(&kernel.needs.symbol);
    if parameters.len() != problem.args.len() {
        let message = format!(
            "{kernel} takes {} arguments, and gets {}",
            parameters.len(),
            problem.args.len()
        );
        let types = text::join(parameters.iter().map(|parameter| &parameter.type_name), ", ");
        return Err(
            Error::new(Code::BadParam, message).with_fix(format!("give one for each of ({types})"))
        );
    }
    let mut passed = Vec::new();
    for (at, (parameter, argument)) in parameters.iter().zip(&problem.args).enumerate() {
        passed.push(parameter.take(argument, scope)?.map_err(|given| {
            let Parameter { name, type_name, .. } = parameter;
            let message = format!("parameter {} of {kernel}, {name}, is {type_name}, and gets {given}", at + 1);
            let fix = "give the arguments in the kernel's order; a number with no type takes that of a plain parameter";
            at_place(&problem.spec.args[at].place, Error::new(Code::BadParam, message).with_fix(fix))
        })?);
    }
    Ok(passed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parameters_are_named_as_the_kernel_s_declaration_has_them() {
        let source = "void gemm(int host);\ntemplate <int N> __global__ void __launch_bounds__(N)\n\
            gemm(float *__restrict__ c, Tile<N, Pair<2, 3>> tile, const int sizes[3], int n = 4) {}";
        assert_eq!(declared_names(source, "gemm").unwrap(), ["c", "tile", "sizes", "n"]);
        assert_eq!(declared_names("__global__ void k(float *, int n);", "k"), None);
    }
}
