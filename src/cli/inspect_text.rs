//! What `inspect` prints.

use super::format::{joined, shown, size, table};
use cuprobe::{
    FamilyCoverage, FileVerdict, InspectedFile, Inspection, Role, Runs, TargetImages, Verdict,
};
use std::collections::{HashMap, HashSet};

const MOST_ROWS: usize = 20;

pub(super) fn describe(answer: &Inspection) -> String {
    let mut parts = match (&answer.files[..], &answer.verdicts[..]) {
        ([], _) => vec!["No GPU code was found.\n".to_owned()],
        ([_, _, ..], [_, ..]) => vec![libraries(&answer.verdicts)],
        (files, _) => files.iter().map(describe_file).collect(),
    };
    if answer.verdicts.is_empty() && !answer.files.is_empty() {
        parts.push(describe_families(&answer.families));
    }
    let missing: Vec<_> = answer.missing_libraries.iter().map(|it| it.name.clone()).collect();
    let lists = [
        ("Cannot be read:", &answer.skipped),
        ("Hides the real driver:", &answer.driver_copies),
        ("Needed, and not here:", &missing),
    ];
    let lists = lists.into_iter().filter(|(_, names)| !names.is_empty());
    parts.push(table(lists.map(|(title, names)| [title.to_owned(), first_few(names)])));
    parts.push(joined(answer.verdicts.iter().map(describe_verdict), ""));
    parts.retain(|part| !part.is_empty());
    parts.join("\n")
}

fn cell(file: &FileVerdict) -> String {
    let special = if file.special > 0 && file.role != Role::Nvidia {
        format!(", less {}", file.special)
    } else {
        String::new()
    };
    match (file.ok, file.jit) {
        (false, _) if file.fails_verdict => "FAILS".to_owned(),
        (false, _) => "no".to_owned(),
        (true, 0) => format!("native{special}"),
        (true, _) => format!("jit{special}"),
    }
}

/// What all of `paths` start with, up to a separator.
fn common_start<'a>(paths: &[&'a str]) -> &'a str {
    let first = paths.first().copied().unwrap_or_default();
    let mut starts = first.rmatch_indices(['/', '!']).map(|(at, _)| &first[..=at]);
    starts.find(|start| paths.iter().all(|path| path.starts_with(start))).unwrap_or_default()
}

/// A row for each library and a column for each GPU, with the failures first.
fn libraries(verdicts: &[Verdict]) -> String {
    let mut by_rank: Vec<_> = verdicts.iter().collect();
    by_rank.sort_by_key(|verdict| verdict.ok);
    let failures =
        by_rank.iter().flat_map(|verdict| verdict.files.iter().filter(|file| file.fails_verdict));
    let mut seen = HashSet::new();
    let files: Vec<_> =
        failures.chain(&by_rank[0].files).filter(|it| seen.insert(&it.path)).collect();
    let start = common_start(&Vec::from_iter(files.iter().map(|file| &*file.path)));

    let by_path = |verdict: &'_ Verdict| -> HashMap<_, _> {
        verdict.files.iter().map(|it| (it.path.clone(), cell(it))).collect()
    };
    let columns: Vec<_> = verdicts.iter().map(by_path).collect();
    let mut rows = vec![Vec::from_iter(
        ["Library".to_owned()].into_iter().chain(verdicts.iter().map(|it| it.arch.to_string())),
    )];
    for file in files.iter().take(MOST_ROWS) {
        let role = match file.role {
            Role::Nvidia => " (NVIDIA's)",
            Role::Alternative => " (alternative)",
            _ => "",
        };
        let cells = columns.iter().map(|column| column[&file.path].clone());
        rows.push(
            [format!("{}{role}", &file.path[start.len()..])].into_iter().chain(cells).collect(),
        );
    }
    let mut text = table((!start.is_empty()).then(|| [format!("In {start}")])) + &table(rows);
    if files.len() > MOST_ROWS {
        text += &format!("and {} more; --json has them all\n", files.len() - MOST_ROWS);
    }
    if text.contains(", less ") {
        text += "`less N`: so many special modules are only for other GPUs\n";
    }
    text
}

fn describe_file(file: &InspectedFile) -> String {
    let mut facts =
        vec![format!("{} module{}", file.modules, if file.modules == 1 { "" } else { "s" })];
    if file.data_modules > 0 {
        facts
            .push(format!("{} of them in its data, for its own code to choose", file.data_modules));
    }
    if file.unlisted_modules > 0 {
        facts.push(format!("{} more in its data (not judged)", file.unlisted_modules));
    }
    facts.extend(file.release.map(|release| format!("built with CUDA {release}")));
    let mut text = table([[format!("{}: {}", file.path, facts.join(", "))]]);
    if !file.needs.is_empty() {
        text += &table([[format!("  needs {}", file.needs.join(", "))]]);
    }

    let mut rows = vec![["  Target", "Kind", "Images", "Size"].map(String::from)];
    rows.extend(file.targets.iter().map(|target| target_row(target, "")));
    rows.extend(file.relocatable_targets.iter().map(|target| target_row(target, ", relocatable")));
    text + &table(rows)
}

fn target_row(target: &TargetImages, remark: &str) -> [String; 4] {
    [
        format!("  {}", shown(target.arch)),
        format!("{}{remark}", target.kind),
        target.images.to_string(),
        size(target.bytes),
    ]
}

/// A row for each family, with its archs under their verdicts.
fn describe_families(coverage: &[FamilyCoverage]) -> String {
    const COLUMNS: [Runs; 4] = [Runs::Native, Runs::Jit, Runs::Partly, Runs::No];
    let column = |one: &FamilyCoverage| if one.ok { one.runs } else { Runs::No };
    let mut families: Vec<&str> = Vec::new();
    for one in coverage {
        if !families.contains(&one.family.as_str()) {
            families.push(&one.family);
        }
    }
    let mut rows = vec![
        ["Family", "Native", "From PTX", "Less special modules", "No"].map(String::from).to_vec(),
    ];
    for family in families {
        let mut row = vec![family.to_owned()];
        for runs in COLUMNS {
            let found = coverage.iter().filter(|one| one.family == family && column(one) == runs);
            let archs = joined(found.map(|one| one.arch), " ");
            row.push(if archs.is_empty() { "-".to_owned() } else { archs });
        }
        rows.push(row);
    }
    table(rows) + "For a verdict, name a GPU with --gpu or --arch.\n"
}

fn describe_verdict(verdict: &Verdict) -> String {
    let mut gpu = match &verdict.name {
        Some(name) => format!("{name} ({})", verdict.arch),
        None => verdict.arch.to_string(),
    };
    if let Some(driver) = verdict.driver {
        gpu += &format!(", driver for CUDA {driver}");
    }
    let outcome = verdict.code.map_or("ok".to_owned(), |code| format!("fails [{code}]"));

    let mut rows = vec![["  why:".to_owned(), verdict.message.clone()]];
    let special: usize =
        verdict.files.iter().filter(|it| it.role == Role::Own).map(|it| it.special).sum();
    if verdict.ok && special > 0 {
        rows.push([
            "  without:".into(),
            format!("{special} special modules, which are for other GPUs"),
        ]);
    }
    if !verdict.failing_kernels.is_empty() && (!verdict.ok || special > 0) {
        rows.push(["  such as:".into(), verdict.failing_kernels.join(", ")]);
    }
    rows.extend(verdict.fix.iter().map(|fix| ["  fix:".into(), fix.clone()]));
    table([[format!("{gpu}: {outcome}")]]) + &table(rows)
}

fn first_few(names: &[String]) -> String {
    const SHOWN: usize = 6;
    let listed = joined(names.iter().take(SHOWN), ", ");
    match names.len().saturating_sub(SHOWN) {
        0 => listed,
        more => format!("{listed} and {more} more"),
    }
}
