//! One GPU's verdict on all the libraries.

use super::{
    gpus::Platform,
    library::{Demands, Judged, Library},
    reading::ReadFile,
    report::{FileVerdict, Role, Runs, Verdict},
    stats::LoadStats,
};
use crate::{Code, base::text::printable, binary::built::walk::file_name};
use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
};

/// What was found, whatever the GPU.
#[derive(Default)]
pub(super) struct Findings {
    pub files: Vec<ReadFile>,
    pub libraries: Vec<Library>,
    pub skipped: Vec<String>,
    pub driver_copies: Vec<String>,
}

impl Findings {
    /// A cause, its message and its fix, if nothing can pass on any GPU.
    pub(super) fn fault(&self) -> Option<(Code, String, &'static str)> {
        if let Some(path) = self.driver_copies.first() {
            let message = format!(
                "{} is a copy of the driver's library, and hides the real one",
                printable(path)
            );
            let fix =
                "leave it out of the package, as with `auditwheel repair --exclude libcuda.so.1`";
            return Some((Code::DriverMismatch, message, fix));
        }
        let message = format!("{} cannot be read", printable(self.skipped.first()?));
        Some((
            Code::BadBinary,
            message,
            "build or download it again, or leave it out with --exclude",
        ))
    }

    /// `platform` is `at` that position.
    pub(super) fn verdict(&self, at: usize, platform: &Platform, demands: Demands) -> Verdict {
        let mut judged: Vec<_> =
            self.libraries.iter().map(|it| (it, it.judge(at, demands))).collect();
        let passing = judged.iter().filter(|(_, own)| own.verdict.ok);
        let served: HashSet<_> = passing.map(|(library, _)| library.family.clone()).collect();
        let fails = |library: &Library| library.decides && !served.contains(&library.family);
        // The largest loss comes first.
        judged.sort_by_key(|(library, Judged { verdict, needed })| {
            (
                !fails(library),
                !library.decides,
                verdict.ok == (library.role != Role::Alternative),
                Reverse(needed.counts()[2]),
            )
        });

        let (mut all, mut failing_files) = (LoadStats::default(), Vec::new());
        for file in &self.files {
            let mut own = LoadStats::default();
            file.modules.values().for_each(|(_, stats)| own.add(&stats[at]));
            all.add(&own);
            failing_files.extend((own.counts()[2] > 0).then_some(file));
        }
        let ranks: HashMap<_, _> = judged.iter().map(|(it, _)| &it.path).zip(0..).collect();
        failing_files.sort_by_key(|file| ranks.get(&file.library));

        let worst = judged.first().filter(|(library, _)| fails(library));
        // Of alternatives, one is enough: machine code if there is any, for the oldest driver.
        let mut usable: Vec<_> =
            judged.iter().filter(|(it, own)| it.decides && own.verdict.ok).collect();
        usable.sort_by_key(|(_, own)| (own.needed.runs() != Runs::Native, own.needed.needs_driver));
        let (mut deciding, mut families) = (LoadStats::default(), HashSet::new());
        let unserved = judged.iter().filter(|(library, _)| fails(library));
        for (_, own) in
            unserved.chain(usable).filter(|(library, _)| families.insert(&library.family))
        {
            deciding.add(&own.needed);
        }
        let described = worst.map_or(&deciding, |(_, own)| &own.needed);
        let mut message = described.message(platform);
        if let Some((library, _)) = worst.filter(|_| judged.len() > 1) {
            message = format!("{}: {message}", printable(file_name(&library.path)));
        }
        let mut fix = described.fix(platform, demands.requires_native);
        let mut code = (worst.is_some() || judged.is_empty()).then(|| described.cause());
        if let Some((own, cause, remedy)) = self.fault().filter(|_| worst.is_none()) {
            (code, message, fix) = (Some(own), cause, Some(remedy.to_owned()));
        }
        let [native, jit, missing, empty] = all.counts();
        Verdict {
            name: platform.name.clone(),
            arch: platform.arch,
            driver: platform.driver,
            ok: code.is_none(),
            runs: all.runs(),
            code,
            message,
            fix,
            native,
            jit,
            missing,
            empty,
            needs_driver: deciding.needs_driver,
            failing_files: failing_files.into_iter().map(|file| file.path.clone()).collect(),
            failing_kernels: if worst.is_some() { described } else { &all }.failing_kernels.clone(),
            files: judged
                .into_iter()
                .map(|(library, own)| FileVerdict { fails_verdict: fails(library), ..own.verdict })
                .collect(),
        }
    }
}
