//! The real Slurm, which `scripts/with-slurm` starts.

use crate::support::{sweep::*, *};
use std::{path::Path, process::Command, sync::Mutex};

/// One test counts the jobs in the queue, so the tests take turns.
static QUEUE: Mutex<()> = Mutex::new(());

#[test]
fn the_shards_of_a_job_array_give_one_table() {
    let _turn = QUEUE.lock();
    let conf = std::env::var("SLURM_CONF").expect("run this under scripts/with-slurm");
    let machine = tuner(H100).var("SLURM_CONF", conf);
    let machine = machine.prepend("PATH", Path::new(machine::BINARY).parent().unwrap());
    let with_names = |text: &str| text.replace("\"N\"", "\"ROWS\"").replace("\"cost\"", "\"ms\"");
    machine.file("bench.cu", with_names(PROBE));
    machine.file("matmul.cu", format!("#define N (ROWS * COLUMNS)\n{KERNEL}"));

    let mut blocks = include_str!("../../docs/clusters.md").split("```");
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

#[test]
fn a_real_slurm_runs_the_probe_and_cancels_a_wedged_one() {
    let _turn = QUEUE.lock();
    let conf = std::env::var("SLURM_CONF").expect("run this under scripts/with-slurm");
    let jobs = || {
        succeed(Command::new("squeue").args(["--noheader", "--states=pending,running"]))
            .lines()
            .count()
    };
    let machine = Machine::new(MIXED)
        .var("SLURM_CONF", conf)
        .var("CUPROBE_LAUNCHER", "srun --ntasks=1 --label");
    machine.run("sm-count --device 1 --arch 86").prints("48").quietly();
    machine.fails("sm-count --launcher 'srun --partition=none'", "launcher-failed", 1);
    let blind = "srun unshare -m sh -c 'mount -t tmpfs none \"$CUPROBE_CACHE_DIR\"; exec \"$0\"'";
    assert_eq!(
        machine.library().launcher(blind).sm_count().unwrap_err().code(),
        cuprobe::Code::CacheNotShared
    );

    let recipe = include_str!("../../docs/clusters.md")
        .split("```sh\n")
        .find(|block| block.contains("sinfo"))
        .unwrap();
    let recipe = recipe
        .split("```")
        .next()
        .unwrap()
        .replace(" --gpus-per-node=8", "")
        .replace(" --timeout 600", "");
    assert_eq!(machine.shell(&recipe).stdout, "All 2 machines are alike.\n");

    let wedged = machine.var("SIM_FAULTS", "cuInit=hang");
    wedged.fails("sm-count --timeout 4", "timeout", 1);
    eventually("the deadline cancels the job", || jobs() == 0);
    let before = wedged.calls("cuInit");
    let mut caller = wedged.interruptible("sm-count").spawn().unwrap();
    eventually("the job starts", || wedged.calls("cuInit") > before);
    assert_eq!(jobs(), 1);
    succeed(Command::new("sh").args(["-c", &format!("kill -INT {}", caller.id())]));
    caller.wait().unwrap();
    eventually("Ctrl-C cancels the job", || jobs() == 0);
}
