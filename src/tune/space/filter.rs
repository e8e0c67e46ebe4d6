//! Applies `--where` to a point before its compile, and to a variant after it.

use crate::{
    Code, Device, Warning,
    base::error::Result,
    host::system::System,
    kernel::names,
    probe::{expression::constraints::Constraints, points::at_point},
    tune::backend::Figures,
};
use serde_json::{Map, Value};

pub(crate) struct Filter<'a> {
    pub system: &'a System,
    pub constraints: &'a Constraints,
    /// For each slot, the GPU whose fields the constraints can name.
    pub devices: Vec<Option<&'a Device>>,
    /// Whether a compile gives figures, such as `registers`, that the constraints can name too.
    pub has_figures: bool,
}

impl Filter<'_> {
    /// Whether a point is worth compiling. `param` gives its parameters by name.
    pub(super) fn keeps_point(
        &self,
        slot: usize,
        param: &dyn Fn(&str) -> Option<Value>,
    ) -> Result<bool> {
        let is_pending =
            |name: &str| self.has_figures && names::is_figure(name) && param(name).is_none();
        let lookup = |name: &str| match param(name) {
            Some(value) => value,
            None if is_pending(name) => Value::Null,
            None => names::of_device(self.devices[slot], name),
        };
        if self.has_figures {
            return self.constraints.may_hold(&lookup, &is_pending);
        }
        Ok(self.leave_out_unknown(self.constraints.hold(&lookup)?))
    }

    /// Whether a kernel with these figures meets the constraints; `None` if that is unknown.
    pub(crate) fn meets(
        &self,
        slot: usize,
        params: &Map<String, Value>,
        figures: &Figures,
    ) -> Result<Option<bool>> {
        let lookup = |name: &str| match params.get(name).or(figures.get(name)) {
            Some(value) => value.clone(),
            None => names::of_device(self.devices[slot], name),
        };
        self.constraints.hold(&lookup).map_err(|error| at_point(error, params))
    }

    /// Whether a kernel with these figures may run.
    pub(crate) fn keeps_kernel(
        &self,
        slot: usize,
        params: &Map<String, Value>,
        figures: &Figures,
    ) -> Result<bool> {
        Ok(self.leave_out_unknown(self.meets(slot, params, figures)?))
    }

    fn leave_out_unknown(&self, holds: Option<bool>) -> bool {
        if holds.is_none() {
            self.system.warn(Warning::new(
                Code::ValueUnknown,
                "--where depends on an unknown value at some points, which are left out",
                "`cuprobe devices` and `cuprobe kernel` show what is known",
            ));
        }
        holds == Some(true)
    }
}
