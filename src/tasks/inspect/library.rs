//! Whether one library will run: which of its modules must load, and whether its verdict counts.

use super::{
    names,
    reading::{ModulesByTargets, ReadFile},
    report::{FileVerdict, Role, Runs},
    stats::LoadStats,
};
use crate::{Target, Variant, binary::built::walk::file_name};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

/// What must hold besides.
#[derive(Clone, Copy)]
pub(super) struct Demands {
    /// Whether special modules must load too.
    pub strict: bool,
    pub requires_native: bool,
}

/// A file with GPU code, or all the objects of a static archive.
pub(super) struct Library {
    pub path: String,
    pub role: Role,
    /// Whether it is to pass, by itself or for its alternatives.
    pub decides: bool,
    /// The same for alternatives.
    pub family: String,
    /// Whether its modules are in its data, for its own code to choose from.
    chooses: bool,
    modules: ModulesByTargets,
    /// The targets that more than half of its modules have.
    usual_targets: BTreeSet<Target>,
}

/// How a library fares on one GPU.
pub(super) struct Judged {
    pub verdict: FileVerdict,
    /// Of the modules that decide.
    pub needed: LoadStats,
}

/// Modules with only `a` and `f` targets are special by their nature, and count only if most are so.
fn usual_targets(modules: &ModulesByTargets) -> BTreeSet<Target> {
    let is_general =
        |targets: &BTreeSet<Target>| targets.iter().any(|it| it.arch.variant() == Variant::Plain);
    let (mut voters, specific): (Vec<_>, Vec<_>) = modules
        .iter()
        .map(|(targets, (count, _))| (targets, *count))
        .partition(|it| is_general(it.0));
    let total = |groups: &[(_, usize)]| groups.iter().map(|(_, count)| count).sum::<usize>();
    if total(&specific) >= total(&voters) {
        voters.extend(specific);
    }
    let (mut counts, all) = (BTreeMap::<Target, usize>::new(), total(&voters));
    for (targets, count) in voters {
        targets.iter().for_each(|target| *counts.entry(*target).or_default() += count);
    }
    counts.into_iter().filter(|(_, count)| 2 * count > all).map(|(target, _)| target).collect()
}

impl Library {
    /// Those with code among the `files` of one input, whose own path is `named`.
    pub(super) fn all_of(named: &str, files: &[ReadFile]) -> Vec<Self> {
        let mut libraries = Vec::<Self>::new();
        for file in files.iter().filter(|file| file.modules.values().any(|(count, _)| *count > 0)) {
            if libraries.last().is_none_or(|last| last.path != file.library) {
                let is_nvidia = names::is_nvidia(&file.library)
                    || file.links.soname.as_deref().is_some_and(names::is_nvidia);
                libraries.push(Self {
                    path: file.library.clone(),
                    role: if is_nvidia { Role::Nvidia } else { Role::Own },
                    decides: true,
                    family: file.library.clone(),
                    chooses: file.summary.as_ref().is_some_and(|it| it.data_modules > 0),
                    modules: ModulesByTargets::new(),
                    usual_targets: BTreeSet::new(),
                });
            }
            let at = libraries.len() - 1;
            for (targets, (count, stats)) in &file.modules {
                let blank = || (0, vec![LoadStats::default(); stats.len()]);
                let own = libraries[at].modules.entry(targets.clone()).or_insert_with(blank);
                own.0 += count;
                own.1.iter_mut().zip(stats).for_each(|(own, more)| own.add(more));
            }
        }
        for library in &mut libraries {
            library.usual_targets = usual_targets(&library.modules);
        }
        Self::assign_roles(named, files, &mut libraries);
        libraries
    }

    fn assign_roles(named: &str, files: &[ReadFile], libraries: &mut [Self]) {
        // What another file links is a part, whatever its name.
        let needed: HashSet<_> =
            files.iter().flat_map(|file| &file.links.needed).map(String::as_str).collect();
        let mut sizes = HashMap::<_, usize>::new();
        for library in
            libraries.iter_mut().filter(|it| it.role == Role::Own && it.path.starts_with(named))
        {
            let family = names::without_build(&library.path, named.len());
            if let Some(family) = family.filter(|_| !needed.contains(file_name(&library.path))) {
                *sizes.entry(family.clone()).or_default() += 1;
                library.family = family;
            }
        }
        let is_all_nvidia = libraries.iter().all(|library| library.role == Role::Nvidia);
        for library in libraries {
            if sizes.get(&library.family).is_some_and(|size| *size > 1) {
                library.role = Role::Alternative;
            }
            library.decides =
                library.role != Role::Nvidia || is_all_nvidia || library.path == named;
        }
    }

    /// Whether modules with these targets are built as most of the library is.
    fn is_usual(&self, targets: &BTreeSet<Target>) -> bool {
        if self
            .modules
            .iter()
            .any(|(own, (count, _))| *count > 0 && own.is_superset(&self.usual_targets))
        {
            return targets.is_superset(&self.usual_targets);
        }
        !targets.is_disjoint(&self.usual_targets)
    }

    /// On the GPU that is `at` that position.
    pub(super) fn judge(&self, at: usize, demands: Demands) -> Judged {
        let mut all = LoadStats::default();
        self.modules.values().for_each(|(_, stats)| all.add(&stats[at]));
        // Such a library has modules for each kind of GPU, and takes those of the one that it finds.
        let picks_own = (self.role == Role::Nvidia && all.has_machine_code())
            || (self.chooses && self.usual_targets.is_empty() && all.runs() != Runs::No);
        let mut needed = LoadStats::default();
        for (targets, (_, stats)) in &self.modules {
            let is_special = picks_own || !self.is_usual(targets);
            let is_excused = is_special && (!demands.strict || self.role == Role::Nvidia);
            needed.add(&if is_excused {
                stats[at].without_missing_images()
            } else {
                stats[at].clone()
            });
        }
        let [native, jit, missing, _] = all.counts();
        let needs_compile = needed.runs() == Runs::Jit && !(self.role == Role::Nvidia && picks_own);
        let ok = matches!(needed.runs(), Runs::Native | Runs::Jit)
            && !(demands.requires_native && needs_compile);
        let verdict = FileVerdict {
            path: self.path.clone(),
            role: self.role,
            ok,
            fails_verdict: false,
            runs: all.runs(),
            code: (!ok).then(|| needed.cause()),
            native,
            jit,
            missing,
            special: missing - needed.counts()[2],
        };
        Judged { verdict, needed }
    }
}
