//! Occupancy, against NVIDIA's calculator.

#[path = "../oracle/cases.rs"]
mod cases;

use crate::support::*;
use cuprobe::Limit;
use std::{fs::File, process::Command};

#[test]
fn it_agrees_with_nvidia_s_header_on_every_architecture() {
    let (machine, cases) =
        (Machine::new(""), [cases::cases(3000, false), cases::cases(3000, true)]);
    let cases: Vec<_> = cases.into_iter().flatten().collect();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/oracle/oracle.cpp");
    // Only the newest header knows every architecture.
    let include = kit::include_dir(&kit::root("13.5"));
    succeed(
        Command::new("g++")
            .arg(source)
            .arg("-I")
            .arg(include)
            .arg("-o")
            .arg(machine.path("oracle")),
    );
    let input = machine.file("cases", cases.iter().map(|case| &*case.line).collect::<String>());
    let said = succeed(Command::new(machine.path("oracle")).stdin(File::open(input).unwrap()));
    assert!(cases.len() >= 100_000 && said.lines().count() == cases.len());

    let bits =
        [Limit::Warps, Limit::Registers, Limit::SharedMemory, Limit::Blocks, Limit::Barriers];
    let mut fitting = 0;
    for (case, line) in cases.iter().zip(said.lines()) {
        let fit = case.sm.fit(&case.usage, case.block);
        let ours: u32 =
            fit.limited_by().map(|limit| 1 << bits.iter().position(|l| *l == limit).unwrap()).sum();
        let (blocks, theirs) = line.split_once(' ').unwrap();
        assert_eq!(fit.blocks_per_sm.to_string(), blocks, "{}", case.line);
        // Where barriers alone limit, the header also keeps what would have limited without them.
        let theirs: u32 = theirs.parse().unwrap();
        assert!(
            ours == theirs || (ours == 16 && theirs & 16 != 0),
            "{ours} {theirs} {}",
            case.line
        );
        fitting += usize::from(fit.blocks_per_sm > 0);
    }
    assert!((cases.len() / 2..cases.len()).contains(&fitting));
}
