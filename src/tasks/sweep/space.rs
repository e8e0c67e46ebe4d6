//! Chooses a sweep's points, one candidate at a time, so that only the chosen ones take memory.

use crate::{
    Code, Declaration, Device, Error, Param, Warning,
    base::error::Result,
    gpus::place::Place,
    host::system::System,
    probe::{
        param::Binding,
        points::{self, Point, Points},
        points_file::{PointsFile, Row},
    },
    tasks::kernel::{
        conditions::{Conditions, at_point},
        names,
    },
};
use serde_json::{Map, Value};
use std::path::Path;

/// A points file whose first row has been read.
pub(super) struct Rows {
    file: PointsFile,
    first: Option<Row>,
}

impl Rows {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let mut file = PointsFile::open(path)?;
        let Some(first) = file.next_row()? else {
            return Err(Error::new(Code::BadParam, format!("{} holds no point", path.display()))
                .with_fix(
                    "name the parameters in the first row, and give a point in each of the others",
                ));
        };
        for name in &file.names {
            crate::probe::param::check_name(name)
                .map_err(|error| error.about(&format!("the header of {}", file.path)))?;
        }
        Ok(Self { file, first: Some(first) })
    }

    /// Each parameter with its first value.
    pub(super) fn columns(&self) -> Vec<(String, Vec<Param>)> {
        let values = self.first.iter().flat_map(|row| &row.values);
        self.file.names.iter().cloned().zip(values.map(|value| vec![value.clone()])).collect()
    }

    fn next(&mut self, declared: &[Declaration]) -> Result<Option<Point>> {
        let row = match self.first.take() {
            Some(row) => Some(row),
            None => self.file.next_row()?,
        };
        let Some(Row { line, values }) = row else { return Ok(None) };
        let bind = |(name, value): (&String, &Param)| {
            let kind = declared.iter().find(|one| one.name == *name).map(|one| one.kind);
            Binding::new(name, kind, value).map_err(|error| self.file.at_line(line, error))
        };
        self.file.names.iter().zip(&values).map(bind).collect::<Result<_>>().map(Some)
    }
}

/// What decides whether a point is chosen.
pub(super) struct Filter<'a> {
    pub conditions: &'a Conditions,
    /// Whether the points are variants, whose figures have their say after the compile.
    pub has_figures: bool,
    pub places: &'a [Place],
}

/// The chosen points, which are numbered in their order.
pub(super) struct Space<'a> {
    /// Every combination of the sweeps. A row of the points file replaces its first values.
    sweeps: &'a Points,
    /// The parameters of a probe that runs variants.
    fixed: Point,
    rows: Vec<Point>,
    /// Each point's row, and its index among the sweeps.
    chosen: Vec<(usize, usize)>,
    /// For each place, the numbers of its points.
    pub numbers: Vec<Vec<usize>>,
}

impl<'a> Space<'a> {
    pub(super) fn new(sweeps: &'a Points, fixed: Point, places: usize) -> Self {
        Self {
            sweeps,
            fixed,
            rows: Vec::new(),
            chosen: Vec::new(),
            numbers: vec![Vec::new(); places],
        }
    }

    pub(super) fn choose(
        &mut self,
        system: &System,
        filter: &Filter<'_>,
        rows: Option<Rows>,
        declared: &[Declaration],
    ) -> Result<()> {
        let mut known: Vec<&str> =
            self.sweeps.names().chain(self.fixed.iter().map(|one| &*one.name)).collect();
        known.extend(Device::FACTS);
        if filter.has_figures {
            known.extend(names::NEEDS.iter().chain(&names::LAUNCH));
        }
        filter.conditions.check_names(&known)?;

        if let Some(mut rows) = rows {
            let mut count = 0;
            while let Some(row) = rows.next(declared)? {
                count += self.sweeps.count();
                if count > filter.conditions.most_points() {
                    return Err(points::too_many(filter.conditions.most_points()));
                }
                self.choose_in_row(system, filter, row)?;
            }
        } else {
            self.choose_in_row(system, filter, Point::new())?;
        }
        if self.chosen.is_empty() {
            system.warn(Warning::new(
                Code::BadParam,
                "--where leaves out every point",
                "loosen it",
            ));
        }
        Ok(())
    }

    fn choose_in_row(&mut self, system: &System, filter: &Filter<'_>, row: Point) -> Result<()> {
        let before = self.chosen.len();
        for index in 0..self.sweeps.count() {
            system.cancel.check()?;
            let number = self.chosen.len();
            let mut is_chosen = false;
            for (place, Place { facts, .. }) in filter.places.iter().enumerate() {
                let keeps = self.keeps(system, filter, &row, index, facts.as_ref());
                if keeps
                    .map_err(|error| at_point(error, &points::as_map(&self.combine(&row, index))))?
                {
                    self.numbers[place].push(number);
                    is_chosen = true;
                }
            }
            if is_chosen && number == points::LIMIT {
                return Err(points::too_many(points::LIMIT));
            }
            if is_chosen {
                self.chosen.push((self.rows.len(), index));
            }
        }
        if self.chosen.len() > before {
            self.rows.push(row);
        }
        Ok(())
    }

    fn keeps(
        &self,
        system: &System,
        filter: &Filter<'_>,
        row: &Point,
        index: usize,
        device: Option<&Device>,
    ) -> Result<bool> {
        let param = |name: &str| {
            let in_point = |point: &Point| {
                point.iter().find(|one| one.name == name).map(|one| one.value.clone())
            };
            in_point(row)
                .or_else(|| self.sweeps.value(index, name).cloned())
                .or_else(|| in_point(&self.fixed))
        };
        if filter.has_figures {
            return filter.conditions.may_hold(&param, device);
        }
        let holds = filter
            .conditions
            .hold(&|name| param(name).unwrap_or_else(|| names::of_device(device, name)))?;
        Ok(holds.unwrap_or_else(|| leave_out_unknown(system)))
    }

    fn combine(&self, row: &Point, index: usize) -> Point {
        let mut point = self.sweeps.get(index);
        point[..row.len()].clone_from_slice(row);
        point
    }

    /// The macros of the source that is swept.
    pub(super) fn point(&self, number: usize) -> Point {
        let (row, index) = self.chosen[number];
        self.combine(&self.rows[row], index)
    }

    /// Those, and the probe's own.
    pub(super) fn params(&self, number: usize) -> Map<String, Value> {
        points::as_map(&[self.fixed.clone(), self.point(number)].concat())
    }
}

/// Warns that a point is left out for an unknown value, and gives `false`.
pub(super) fn leave_out_unknown(system: &System) -> bool {
    let message = "--where depends on an unknown value at some points, which are left out";
    system.warn(Warning::new(
        Code::ValueUnknown,
        message,
        "`cuprobe devices` and `cuprobe kernel` show what is known",
    ));
    false
}
