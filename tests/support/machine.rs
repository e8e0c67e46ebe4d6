//! A private home, cache, temporary directory and `/proc`, and the command run inside them.

use super::{entries, kit, link, sim, write};
use cuprobe::Cuprobe;
use serde_json::Value;
use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    fs,
    path::{Path, PathBuf},
    process::{Command, Output},
    sync::{Arc, LazyLock},
};
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_cuprobe");

/// Links to the system's programs, less the nvcc that Debian's package puts among them.
static PROGRAMS_BUT_NVCC: LazyLock<PathBuf> = LazyLock::new(|| {
    let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join("programs");
    fs::create_dir_all(&dir).unwrap();
    for program in ["/usr/bin", "/bin"].into_iter().flat_map(entries) {
        if !program.ends_with("nvcc") {
            // An earlier run may have made the link.
            _ = std::os::unix::fs::symlink(&program, dir.join(program.file_name().unwrap()));
        }
    }
    dir
});

/// Clones share their files and differ in their variables.
#[derive(Clone)]
pub struct Machine {
    dir: Arc<TempDir>,
    vars: BTreeMap<String, OsString>,
    program: PathBuf,
}

impl Machine {
    /// A driver with these GPUs (see `tests/sim/sim.h`). Outside `tests/fast`, the toolkit under test
    /// is on `PATH`.
    pub fn new(gpus: &str) -> Self {
        let machine = Self {
            dir: Arc::new(TempDir::new().unwrap()),
            vars: BTreeMap::new(),
            program: BINARY.into(),
        };
        for dir in ["home", "tmp", "root", "cwd"] {
            fs::create_dir(machine.path(dir)).unwrap();
        }
        let machine = machine
            .var("HOME", machine.path("home"))
            .var("TMPDIR", machine.path("tmp"))
            .var("CUPROBE_CACHE_DIR", machine.path("cache"))
            .var("CUPROBE_FS_ROOT", machine.path("root"))
            .var("LD_LIBRARY_PATH", &*sim::LIBRARIES)
            .var("SIM_LOG", machine.path("calls"))
            .var("SIM_GPUS", gpus);
        if crate::HAS_TOOLKIT {
            machine.with_toolkit(&kit::ROOT)
        } else {
            machine.var("PATH", &*PROGRAMS_BUT_NVCC)
        }
    }

    /// No driver at all, as on a machine that only builds.
    pub fn without_gpu() -> Self {
        Self::new("").without(sim::DRIVER)
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn var(&self, name: &str, value: impl AsRef<OsStr>) -> Self {
        let mut changed = self.clone();
        changed.vars.insert(name.into(), value.as_ref().into());
        changed
    }

    pub fn unset(&self, name: &str) -> Self {
        let mut changed = self.clone();
        changed.vars.remove(name);
        changed
    }

    /// Has `run` and its like call another build of the command.
    pub fn with_program(&self, program: &Path) -> Self {
        Self { program: program.into(), ..self.clone() }
    }

    /// Puts `dir` first in a list such as `PATH`.
    pub fn prepend(&self, name: &str, dir: impl AsRef<OsStr>) -> Self {
        let mut list = dir.as_ref().to_owned();
        list.extend([OsStr::new(":"), &self.vars[name]]);
        self.var(name, list)
    }

    pub fn with_toolkit(&self, root: &Path) -> Self {
        self.var("PATH", "/usr/bin:/bin").prepend("PATH", root.join("bin"))
    }

    /// Only these programs on `PATH`.
    pub fn with_only(&self, programs: &[&str]) -> Self {
        let dir = self.path(format!("only-{}", programs.join("-")));
        for name in programs.iter().filter(|name| !dir.join(name).exists()) {
            link(Path::new("/usr/bin").join(name), dir.join(name));
        }
        self.var("PATH", dir)
    }

    pub fn without_toolkit(&self) -> Self {
        self.with_only(&["gcc", "g++", "as", "ld"])
    }

    /// A file that cannot be loaded hides the library even on a machine that has the real one.
    pub fn without(&self, library: &str) -> Self {
        let dir = self.path(format!("no-{library}"));
        write(dir.join(library), "");
        self.prepend("LD_LIBRARY_PATH", dir)
    }

    pub fn with_simulated_runtime(&self) -> Self {
        // An old nvlink passes over the simulated device runtime, and takes the real one.
        self.var("NVCC_PREPEND_FLAGS", format!("-cudadevrt none -L{}", sim::LIBRARIES.display()))
    }

    /// Writes a file into the working directory.
    pub fn file(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> PathBuf {
        write(self.path("cwd").join(name), contents)
    }

    pub fn system_file(&self, path: &str, contents: &str) -> PathBuf {
        write(self.path("root").join(path), contents)
    }

    /// Shows a GPU on the bus, bound to `driver`.
    pub fn plug(&self, bus: u32, driver: &str) -> &Self {
        let address = format!("0000:{bus:02x}:00.0");
        let dir = format!("sys/bus/pci/devices/{address}");
        let (node, cpus) = (format!("{}", bus % 2), format!("{bus}-{}", bus + 3));
        for (file, text) in [
            ("vendor", "0x10de"),
            ("class", "0x030200"),
            ("device", "0x2330"),
            ("numa_node", &node),
            ("local_cpulist", &cpus),
            ("current_link_speed", "16.0 GT/s PCIe"),
            ("current_link_width", "8"),
            ("max_link_speed", "32.0 GT/s PCIe"),
            ("max_link_width", "16"),
        ] {
            self.system_file(&format!("{dir}/{file}"), &format!("{text}\n"));
        }
        link(format!("../../../bus/pci/drivers/{driver}"), self.path(format!("root/{dir}/driver")));
        if driver == "nvidia" {
            let information =
                format!("GPU UUID: \t {}\nDevice Minor: \t {bus}\n", uuid("GPU", bus));
            self.system_file(
                &format!("proc/driver/nvidia/gpus/{address}/information"),
                &information,
            );
            self.system_file(&format!("dev/nvidia{bus}"), "");
        }
        self
    }

    /// Adds the files by which a machine is recognised, so that results are cached.
    pub fn recognisable(self) -> Self {
        self.system_file("proc/sys/kernel/hostname", "node1\n");
        self.system_file("proc/sys/kernel/random/boot_id", "first\n");
        self.system_file("proc/driver/nvidia/version", "NVRM version: 580.178.04\n");
        self.system_file("sys/module/nvidia/version", "580.178.04\n");
        self.plug(1, "nvidia");
        self
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.vars).current_dir(self.path("cwd"));
        command
    }

    /// The command, with arguments split as a shell would.
    pub fn cuprobe(&self, args: &str) -> Command {
        let mut command = self.command(&self.program);
        command.args(shlex::split(args).unwrap());
        command
    }

    /// Like `cuprobe`, but sure to heed Ctrl-C, which a background job's children ignore.
    pub fn interruptible(&self, args: &str) -> Command {
        let mut command = self.command("/usr/bin/env");
        command.args(["--default-signal=INT", BINARY]).args(shlex::split(args).unwrap());
        command
    }

    pub fn run(&self, args: &str) -> Run {
        self.cuprobe(args).output().unwrap().into()
    }

    /// Runs a shell script in which `cuprobe` is the command.
    pub fn shell(&self, script: &str) -> Run {
        self.command("/bin/sh").args(["-ec", &with_command(script)]).output().unwrap().into()
    }

    /// Like `shell`, with a small file system of its own mounted on the directory `name`.
    pub fn shell_with_mount(&self, name: &str, options: &str, script: &str) -> Run {
        fs::create_dir_all(self.path(name)).unwrap();
        let mount =
            format!("/usr/bin/mount -t tmpfs -o mode=700,{options} none ../{name}; {script}");
        let mut command = self.command("/usr/bin/unshare");
        command.args(["-rm", "/bin/sh", "-ec", &with_command(&mount)]).output().unwrap().into()
    }

    #[track_caller]
    pub fn json(&self, args: &str) -> Value {
        let run = self.run(&format!("{args} --json"));
        assert_eq!(run.status, 0, "{run:#?}");
        run.json()
    }

    /// The error object of a command that must fail with `code` and `status`.
    #[track_caller]
    pub fn fails(&self, args: &str, code: &str, status: i32) -> Value {
        let run = self.run(&format!("{args} --json"));
        let error = run.json()["error"].clone();
        assert_eq!((error["code"].as_str(), run.status), (Some(code), status), "{args}: {run:#?}");
        assert!(error["message"].is_string() && error["fix"].is_string(), "{error}");
        error
    }

    pub fn library(&self) -> Cuprobe {
        self.vars
            .iter()
            .fold(Cuprobe::new().env_clear(), |probe, (name, value)| probe.env(name, value))
    }

    /// How often the simulated libraries have had calls whose names start so.
    pub fn calls(&self, start: &str) -> usize {
        let log = fs::read_to_string(self.path("calls")).unwrap_or_default();
        log.lines().filter(|call| call.starts_with(start)).count()
    }

    /// The processes that work in this machine's directories or name them, as watchdogs do.
    pub fn processes(&self) -> Vec<PathBuf> {
        let is_ours = |process: &PathBuf| {
            let words = fs::read(process.join("cmdline")).unwrap_or_default();
            fs::read_link(process.join("cwd")).is_ok_and(|cwd| cwd.starts_with(self.dir.path()))
                || String::from_utf8_lossy(&words).contains(self.dir.path().to_str().unwrap())
        };
        entries("/proc").into_iter().filter(is_ours).collect()
    }

    pub fn is_clean(&self) -> bool {
        [self.processes(), entries(self.path("tmp")), entries(self.path("cwd"))].concat().is_empty()
    }
}

fn with_command(script: &str) -> String {
    format!("cuprobe() {{ '{BINARY}' \"$@\"; }}\n{script}")
}

/// The UUID that the simulated driver gives the GPU with this id.
pub fn uuid(kind: &str, id: u32) -> String {
    let bytes = |count| format!("{id:02x}").repeat(count);
    format!("{kind}-{}-{2}-{2}-{2}-{}", bytes(4), bytes(6), bytes(2))
}

#[derive(Debug)]
pub struct Run {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            status: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

impl Run {
    #[track_caller]
    pub fn prints(self, line: &str) -> Self {
        assert_eq!(
            (self.status, self.stdout.as_str()),
            (0, format!("{line}\n").as_str()),
            "{self:#?}"
        );
        self
    }

    #[track_caller]
    pub fn quietly(self) -> Self {
        assert_eq!(self.stderr, "");
        self
    }

    #[track_caller]
    pub fn warns(self, code: &str) -> Self {
        assert!(self.stderr.contains(&format!("warning[{code}]")), "{self:#?}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        let object: Value =
            serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("{self:#?}"));
        assert_eq!(object["format"], 1);
        object
    }

    /// How many probes a run with `-v` compiled.
    pub fn compiles(&self) -> usize {
        self.stderr.lines().filter(|line| is_compile(line)).count()
    }

    /// How many of those compiles made a cubin of one point of a source, with no other.
    pub fn lone_compiles(&self) -> usize {
        let lines = self.stderr.lines().filter(|line| is_compile(line));
        lines.filter(|line| line.contains(" -cubin ") && line.contains("probe.cu ")).count()
    }
}

/// Whether a command makes a product, as against asking what that would read or why it failed.
pub fn is_compile(command: &str) -> bool {
    command.contains("/product")
        && command.contains("--keep-dir")
        && !command.contains("--dryrun")
        && !command.contains("control.cu")
}

/// Whether a JSON value, as text, contains `part`.
pub fn mentions(value: &Value, part: &str) -> bool {
    value.to_string().contains(part)
}
