//! The manual's job array, on the real Slurm.

use super::*;
use std::path::Path;

#[test]
#[ignore = "needs the Slurm of scripts/with-slurm; .ci/run includes it"]
fn the_shards_of_a_job_array_give_one_table() {
    let conf = std::env::var("SLURM_CONF").expect("run this under scripts/with-slurm");
    let machine = tuner(H100).var("SLURM_CONF", conf);
    let machine = machine.prepend("PATH", Path::new(machine::BINARY).parent().unwrap());
    let with_names = |text: &str| text.replace("\"N\"", "\"ROWS\"").replace("\"cost\"", "\"ms\"");
    machine.file("bench.cu", with_names(PROBE));
    machine.file("matmul.cu", format!("#define N (ROWS * COLUMNS)\n{KERNEL}"));

    let mut blocks = include_str!("../../../docs/clusters.md").split("```");
    let recipe =
        blocks.find(|block| block.starts_with("sh\n") && block.contains("sbatch")).unwrap();
    // These nodes have no GPU for Slurm to count, and only they see the simulated one.
    let recipe = recipe["sh\n".len()..].replace(" --gpus=1", "");
    let run = machine.shell(&recipe.replace("cat shard", "export SIM_GPUS=; cat shard"));

    let lines: Vec<_> = run.stdout.lines().skip_while(|line| !line.starts_with("ROWS")).collect();
    let points =
        lines.iter().skip(1).take(12).map(|line| Vec::from_iter(line.split_whitespace().take(2)));
    let expected =
        ["1", "2", "4", "8"].map(|rows| ["1", "2", "4"].map(|columns| vec![rows, columns]));
    assert_eq!((run.status, Vec::from_iter(points)), (0, expected.concat()), "{run:#?}");
    assert_eq!(lines.last(), Some(&"lowest ms: 0 at ROWS=2 COLUMNS=1"));
    assert_eq!((machine.calls("probe started"), machine.calls("variant started")), (4, 12));
    assert!(read(&machine, "tuned.json").contains("H100 80GB HBM3"));
}
