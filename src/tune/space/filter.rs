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

/// Gives a point's parameters by name.
type Params<'a> = &'a dyn Fn(&str) -> Option<Value>;

pub(crate) struct Filter<'a> {
    pub system: &'a System,
    pub constraints: &'a Constraints,
    /// For each slot, the GPU whose fields the constraints can name.
    pub devices: Vec<Option<&'a Device>>,
    /// Whether a compile gives figures, such as `registers`, that the constraints can name too.
    pub has_figures: bool,
}

impl Filter<'_> {
    fn is_pending(&self, name: &str, param: Params<'_>) -> bool {
        self.has_figures && names::is_figure(name) && param(name).is_none()
    }

    fn value_before_compile(&self, slot: usize, name: &str, param: Params<'_>) -> Value {
        match param(name) {
            Some(value) => value,
            None if self.is_pending(name, param) => Value::Null,
            None => names::of_device(self.devices[slot], name),
        }
    }

    /// Whether a point is worth compiling.
    pub(super) fn keeps_point(&self, slot: usize, param: Params<'_>) -> Result<bool> {
        let lookup = |name: &str| self.value_before_compile(slot, name, param);
        if self.has_figures {
            return self.constraints.may_hold(&lookup, &|name| self.is_pending(name, param));
        }
        Ok(self.leave_out_unknown(self.constraints.hold(&lookup)?))
    }

    /// The same by one of the conditions; `None` if that alone cannot say.
    pub(super) fn keeps_by(
        &self,
        condition: usize,
        slot: usize,
        param: Params<'_>,
    ) -> Option<bool> {
        let lookup = |name: &str| self.value_before_compile(slot, name, param);
        let verdict = self.constraints.one_holds(condition, &lookup).ok()?;
        verdict.or(self.has_figures.then_some(true))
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
