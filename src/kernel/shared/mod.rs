//! Compiles many points of a source in one run of nvcc's front end, which spends most of a small
//! kernel's compile on headers.
//!
//! `flatten` and `layout` make a file with a namespace for each variant, and `family` the job for
//! it. `front` runs that, `blame` hands out its messages, and `split` cuts its PTX into one file for
//! each point, with `symbols` as they would be alone. Each is then assembled and cached by itself.
//!
//! `group` takes some points through these steps, and checks them against compiles alone.

mod blame;
mod family;
mod flatten;
mod front;
mod functions;
mod group;
mod layout;
mod split;
mod symbols;

use super::{
    build::{Build, Compiled},
    instantiate,
};
use crate::{
    base::error::Result,
    compile::{Compiler, Outcome, Product, tracker::JobInputs},
    host::parallel::lock,
    probe::{param::Binding, points::Point},
    toolkit::variables,
};
use family::Family;
use front::Stages;
use group::Group;
use layout::Layout;
use std::{
    collections::{BTreeSet, HashMap},
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

/// With fewer points, the control would cost more than is saved.
const FEWEST_TO_SHARE: usize = 3;

/// More in one compile would save little, and come closer to its deadline.
pub(crate) const MOST_POINTS: usize = 96;

/// One source for one target, at any number of points.
pub(crate) struct SharedBuild<'a> {
    build: &'a Build<'a>,
    compiler: &'a Compiler<'a>,
    /// `None` if points share a compile only as instances of one text.
    layout: Option<Arc<Layout>>,
    /// The macros on which the points of a compile must agree.
    common_names: OnceLock<Result<BTreeSet<String>>>,
    /// By the definitions of those macros.
    families: Mutex<HashMap<String, Arc<Family<'a>>>>,
    /// Cleared once the source has shown that its points cannot share a compile.
    may_share: AtomicBool,
    /// The symbols of the control's kernels, once it has passed.
    control: Mutex<Option<Vec<String>>>,
    /// The errors that a compile alone has given too, without their numbers.
    believed_errors: Mutex<BTreeSet<String>>,
}

impl<'a> SharedBuild<'a> {
    /// For a sweep of `count` points, which are like `first` and differ in the parameters `swept`.
    pub(crate) fn new(
        build: &'a Build<'a>,
        compiler: &'a Compiler<'a>,
        first: &Point,
        swept: &BTreeSet<&str>,
        count: usize,
    ) -> Self {
        let macros = build.source.instances.macros(first).into_iter().map(|one| one.name);
        let macros: BTreeSet<_> = macros.collect();
        let has_swept_macro = swept.iter().any(|name| macros.contains(*name));
        let has_swept_argument = swept.iter().any(|name| !macros.contains(*name));
        let unit = &build.source.unit;
        let needs_layout = has_swept_macro && count >= FEWEST_TO_SHARE && !super::tile::is_in(unit);
        let mut flags: Vec<_> =
            unit.flags.iter().map(|it| it.to_string_lossy().into_owned()).collect();
        flags.extend(
            variables::added_flags(&compiler.system.env)
                .filter_map(|it| shlex::split(&it))
                .flatten(),
        );
        let layout = needs_layout.then(|| Layout::new(unit, macros, &flags)).flatten();
        Self {
            build,
            compiler,
            may_share: (layout.is_some() || has_swept_argument && count >= FEWEST_TO_SHARE).into(),
            layout: layout.map(Arc::new),
            common_names: OnceLock::new(),
            families: Mutex::default(),
            control: Mutex::default(),
            believed_errors: Mutex::default(),
        }
    }

    pub(crate) fn has_namespaces(&self) -> bool {
        self.layout.is_some() && self.may_share.load(Relaxed)
    }

    fn family_with(&self, point: &Point, names: &BTreeSet<String>) -> Result<Arc<Family<'a>>> {
        let mut common = point.clone();
        common.retain(|binding| names.contains(&binding.name));
        let key: String = common.iter().map(Binding::definition).collect();
        if let Some(known) = lock(&self.families).get(&key) {
            return Ok(Arc::clone(known));
        }
        let family = Family::new(self.build, self.compiler, self.layout.clone(), common)?;
        Ok(Arc::clone(lock(&self.families).entry(key).or_insert(Arc::new(family))))
    }

    /// The preprocessor is asked which headers `point` reads, for the macros that those test.
    fn common_names(&self, point: &Point) -> Result<&BTreeSet<String>> {
        let find = || match &self.layout {
            Some(layout) => {
                let family = self.family_with(point, &layout.header_params(&BTreeSet::new()))?;
                Ok(family.headers(layout).params.clone())
            }
            None => Ok(self
                .build
                .source
                .instances
                .macros(point)
                .into_iter()
                .map(|it| it.name)
                .collect()),
        };
        self.common_names.get_or_init(find).as_ref().map_err(Clone::clone)
    }

    /// `None` if the point needs a compile of its own.
    fn family(&self, point: &Point) -> Result<Option<Arc<Family<'a>>>> {
        if !self.may_share.load(Relaxed) {
            return Ok(None);
        }
        let names = self.common_names(point)?;
        let family = self.family_with(point, names)?;
        // Its headers may be others than those of the first point.
        let headers = self.layout.as_ref().map(|layout| family.headers(layout));
        let has_common_headers = headers.is_none_or(|it| it.params == *names && !it.is_overloaded);
        Ok((has_common_headers && family.inputs.ptxas_flags.is_some()).then_some(family))
    }

    /// Splits `numbers` into groups whose points may share a compile.
    pub(crate) fn group(
        &self,
        numbers: Vec<usize>,
        point_of: &dyn Fn(usize) -> Point,
    ) -> Result<Vec<Vec<usize>>> {
        let (mut groups, mut positions) = (Vec::<Vec<usize>>::new(), HashMap::new());
        for number in numbers {
            let mut point = point_of(number);
            // A value that is no template argument is refused before anything is compiled.
            self.build.source.instances.at(&point)?;
            if self.may_share.load(Relaxed) {
                let names = self.common_names(&point)?;
                point.retain(|binding| names.contains(&binding.name));
            }
            let key: String = point.iter().map(Binding::definition).collect();
            let at = *positions.entry(key).or_insert(groups.len());
            groups.resize(groups.len().max(at + 1), Vec::new());
            groups[at].push(number);
        }
        Ok(groups)
    }

    /// What the compile of `point` reads.
    pub(crate) fn inputs(&self, point: &Point) -> Result<Arc<JobInputs>> {
        let mut point = point.clone();
        // Points of one family read the same files, so the tools are asked once for them all.
        if let Some(family) = self.family(&point)? {
            point.clone_from(family.first_point.get_or_init(|| point.clone()));
        }
        let compiler = self.build.source_compiler(self.compiler, self.build.target.arch);
        let macros = self.build.source.instances.macros(&point);
        self.compiler.inputs_of(&compiler.job(&macros, "", Product::Cubin))
    }

    pub(crate) fn alone(&self, point: &Point) -> Result<Compiled> {
        self.build.compile_and_compare(self.compiler, std::slice::from_ref(point))
    }

    /// What [`alone`](Self::alone) would give for a compile with this outcome.
    fn examine(&self, point: &Point, outcome: Outcome) -> Result<Compiled> {
        let mut compiler = self.build.source_compiler(self.compiler, self.build.target.arch);
        let attempt = compiler.examine(outcome)?;
        let instances = &self.build.source.instances;
        let kernels = if instances.is_empty() {
            vec![compiler.conclude(attempt, point)]
        } else {
            instantiate::conclude(&mut compiler, instances, point, attempt)?
        };
        Ok(Compiled::new(compiler, vec![kernels]))
    }

    /// Compiles the points of one group, but for those that turn out to need a compile of their own.
    /// Fails if the toolkit is broken, which stops the sweep.
    pub(crate) fn compile(&self, points: &[Point]) -> Result<Vec<Option<Compiled>>> {
        let mut results: Vec<Option<Compiled>> = points.iter().map(|_| None).collect();
        if let Some(first) = points.first()
            && let Some(family) = self.family(first)?
        {
            let stages = Stages { build: self.build, compiler: self.compiler, family: &family };
            Group { shared: self, stages, points, results: &mut results }.compile()?;
        }
        Ok(results)
    }
}
