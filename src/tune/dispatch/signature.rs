//! The function that launches one kernel, as C and Rust declare it.

use crate::{
    base::{json::to_object, text},
    plan::tuned::{
        file::Entry,
        launch::{TunedArg, TunedLaunch},
    },
};

/// Each type of a spec, as C and Rust write it. A half is passed as its bits.
const TYPES: [(&str, &str, &str); 13] = [
    ("bool", "bool", "bool"),
    ("int8", "int8_t", "i8"),
    ("uint8", "uint8_t", "u8"),
    ("int16", "int16_t", "i16"),
    ("uint16", "uint16_t", "u16"),
    ("int", "int", "i32"),
    ("unsigned", "unsigned", "u32"),
    ("int64", "int64_t", "i64"),
    ("uint64", "uint64_t", "u64"),
    ("half", "uint16_t", "u16"),
    ("bfloat16", "uint16_t", "u16"),
    ("float", "float", "f32"),
    ("double", "double", "f64"),
];

/// What a caller in another language needs to know.
#[derive(Clone)]
pub(crate) struct Signature {
    pub kernel: String,
    /// All of the kernel's. The caller passes those that are not tuned.
    pub args: Vec<TunedArg>,
    /// The names of the size that no argument gives, and that follow the arguments.
    pub sizes: Vec<String>,
    pub constants: Vec<String>,
}

to_object!(Signature { kernel, args, sizes, constants });

impl TunedArg {
    /// As C and Rust write a scalar of its type.
    pub(super) fn types(&self) -> Option<(&'static str, &'static str)> {
        let own = TYPES.iter().find(|(name, ..)| Some(*name) == self.data_type.as_deref());
        own.map(|(_, c, rust)| (*c, *rust))
    }

    pub(super) fn is_half(&self) -> bool {
        matches!(self.data_type.as_deref(), Some("half" | "bfloat16"))
    }

    /// Whether it is a count or the like that the caller passes.
    pub(super) fn is_whole_number(&self) -> bool {
        let is_other =
            self.is_half() || matches!(self.types(), Some(("bool" | "float" | "double", _)));
        self.kind == "scalar" && !is_other
    }

    /// As the function takes it, in C and Rust; `None` if the winner has its value.
    fn declared_types(&self) -> Option<(String, String)> {
        // Bytes stand for any type.
        let is_plain = |(c, _): &(&str, &str)| !self.is_half() && *c != "uint8_t";
        let (c, rust) = self.types().filter(is_plain).unwrap_or(("void", "core::ffi::c_void"));
        match &*self.kind {
            "buffer" => Some((format!("{c} *"), format!("*mut {rust}"))),
            "input" | "struct" => Some((format!("const {c} *"), format!("*const {rust}"))),
            "scalar" => self.types().map(|(c, rust)| (format!("{c} "), rust.to_owned())),
            _ => None,
        }
    }
}

/// Only the characters that a name in C may have.
pub(super) fn identifier(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}

impl Signature {
    pub(super) fn of(entry: &Entry, launch: &TunedLaunch) -> Self {
        let mut own = Self {
            kernel: identifier(entry.kernel.as_deref().unwrap_or_default()),
            args: launch.args.clone(),
            sizes: Vec::new(),
            constants: launch.constants.clone(),
        };
        own.sizes =
            entry.size().keys().filter(|name| own.giver_of(name).is_none()).cloned().collect();
        own
    }

    /// The position of the argument that is this name of the size.
    pub(super) fn giver_of(&self, name: &str) -> Option<usize> {
        let is_it = |arg: &TunedArg| arg.formula.as_deref().map(str::trim) == Some(name);
        self.args.iter().position(|arg| arg.is_whole_number() && is_it(arg))
    }

    /// Each parameter but the stream: the name that its definition uses, the user's, and its types.
    fn parameters(&self) -> Vec<(String, String, (String, String))> {
        let arg = |(at, arg): (usize, &TunedArg)| {
            Some((format!("arg{at}"), identifier(&arg.name), arg.declared_types()?))
        };
        let size = |(at, name): (usize, &String)| {
            (format!("size{at}"), identifier(name), ("int64_t ".into(), "i64".into()))
        };
        let sizes = self.sizes.iter().enumerate().map(size);
        self.args.iter().enumerate().filter_map(arg).chain(sizes).collect()
    }

    /// The user's names are comments, since one may be a macro or a keyword.
    pub(super) fn launcher_in_c(&self, is_definition: bool) -> String {
        let parameter =
            |(own, user, (c, _)): (String, String, (String, String))| match is_definition {
                true => format!("{c}{own}, "),
                false => format!("{c} /* {user} */, ").replace("  ", " "),
            };
        let parameters: String = self.parameters().into_iter().map(parameter).collect();
        format!("const char *launch_{}({parameters}void *stream)", self.kernel)
    }

    pub(super) fn setter_in_c(&self, constant: &str) -> String {
        format!(
            "const char *set_{}_{}(const void *data, size_t bytes)",
            self.kernel,
            identifier(constant)
        )
    }

    /// That of the launch, then one for each constant.
    pub(super) fn function_names(&self) -> Vec<String> {
        let setters =
            self.constants.iter().map(|it| format!("set_{}_{}", self.kernel, identifier(it)));
        [format!("launch_{}", self.kernel)].into_iter().chain(setters).collect()
    }

    /// Functions that give a `Result`.
    pub(super) fn in_rust(&self) -> String {
        let parameters = self.parameters().into_iter().enumerate();
        let named = parameters.map(|(at, (_, user, (_, rust)))| (format!("_{at}_{user}"), rust));
        let stream = ("stream".to_owned(), "*mut core::ffi::c_void".to_owned());
        let names = self.function_names();
        let mut text =
            rust_function(&names[0], "Launches the winner", &Vec::from_iter(named.chain([stream])));
        for name in &names[1..] {
            let parameters = [("data", "*const core::ffi::c_void"), ("bytes", "usize")];
            text += &rust_function(
                name,
                "Sets a constant",
                &parameters.map(|(a, b)| (a.into(), b.into())),
            );
        }
        text
    }
}

fn rust_function(name: &str, purpose: &str, parameters: &[(String, String)]) -> String {
    let list = text::join(parameters.iter().map(|(name, rust)| format!("{name}: {rust}")), ", ");
    let names = text::join(parameters.iter().map(|(name, _)| name), ", ");
    format!(
        "
/// {purpose} for the thread's GPU.
///
/// # Safety
///
/// Each pointer must be valid for all that is done with it.
#[allow(dead_code, non_snake_case, clippy::too_many_arguments)]
pub unsafe fn {name}({list}) -> Result<(), String> {{
    unsafe extern \"C\" {{
        #[link_name = \"{name}\"]
        fn call({list}) -> *const core::ffi::c_char;
    }}
    let error = unsafe {{ call({names}) }};
    if error.is_null() {{
        return Ok(());
    }}
    Err(unsafe {{ core::ffi::CStr::from_ptr(error) }}.to_string_lossy().into_owned())
}}
"
    )
}
