//! Tells cheaply whether a probe would see the same GPUs as last time.
//!
//! It reads only what the kernel serves without taking the driver's locks, since a wedged driver
//! must not hang the caller. That rules out opening `/dev/nvidia*` and reading `gpus/*/information`.

use crate::host::{
    cache::Key,
    env::Env,
    files,
    platform::{DRIVER_LIBRARY, can_open, generation},
};
use std::{fs, path::PathBuf};

/// The variables that change what CUDA sees, besides `CUDA_MPS_*`.
pub(crate) const VIEW_VARIABLES: &[&str] =
    &["CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "LD_LIBRARY_PATH", "LD_PRELOAD"];
const WSL_DEVICE: &str = "/dev/dxg";
const JETSON_RELEASE: &str = "/etc/nv_tegra_release";

/// The PCI addresses of the GPUs that the kernel module drives, or `None` if it is not loaded.
pub(crate) fn driven_gpus(env: &Env) -> Option<Vec<String>> {
    let dir = env.system_path("/proc/driver/nvidia/gpus");
    if !dir.is_dir() {
        return None;
    }
    Some(files::list(&dir, "").iter().map(|gpu| files::name(gpu)).collect())
}

pub(crate) fn hostname(env: &Env) -> Option<String> {
    Some(fs::read_to_string(env.system_path("/proc/sys/kernel/hostname")).ok()?.trim().to_owned())
}

/// On WSL, on Jetson and under MPS or MIG, a device can change with no trace in these files.
fn can_change_unseen(env: &Env) -> bool {
    let mps_pipes = env.path("CUDA_MPS_PIPE_DIRECTORY");
    let mps_pipes = mps_pipes.unwrap_or_else(|| env.system_path("/tmp/nvidia-mps"));
    let has_instances = |gpu: &PathBuf| !files::list(&gpu.join("mig"), "gi").is_empty();
    let gpus = files::list(&env.system_path("/proc/driver/nvidia/capabilities"), "gpu");
    [WSL_DEVICE, JETSON_RELEASE].iter().any(|path| env.system_path(path).exists())
        || mps_pipes.join("control").exists()
        || gpus.iter().any(has_instances)
}

fn device_nodes(env: &Env) -> Vec<PathBuf> {
    let mut nodes = files::list(&env.system_path("/dev"), "nvidia");
    nodes.extend(files::list(&env.system_path("/dev/nvidia-caps"), ""));
    nodes
}

/// The files by which a driver shows its GPUs. They are made anew when it finds other ones.
pub(crate) fn driver_files(env: &Env) -> Vec<PathBuf> {
    let mut paths = device_nodes(env);
    paths.extend([WSL_DEVICE, JETSON_RELEASE].map(|path| env.system_path(path)));
    paths.retain(|path| path.exists());
    paths
}

/// A key for this boot of this host.
pub(crate) fn boot(env: &Env) -> Option<Key> {
    let boot_id = fs::read(env.system_path("/proc/sys/kernel/random/boot_id")).ok()?;
    // A home directory, and the cache in it, is often shared by a whole cluster.
    Some(Key::new("machine").text(hostname(env)?).bytes(&boot_id))
}

/// A key for this boot of this host with these GPUs, or `None` if that cannot be established.
pub(crate) fn identity(env: &Env) -> Option<Key> {
    let gpus = driven_gpus(env)?;
    if gpus.is_empty() || can_change_unseen(env) {
        return None;
    }
    let read = |path: &str| fs::read(env.system_path(path)).ok();
    let generation_of = |path: &str| {
        let metadata = env.system_path(path).metadata().ok()?;
        Some(generation(&metadata).to_string())
    };

    let mut key = boot(env)?
        .bytes(&read("/proc/driver/nvidia/version")?)
        // Reloading the module can number the GPUs anew.
        .texts(generation_of("/sys/module/nvidia"));
    for gpu in gpus {
        // A virtual machine can be given another card at the same address.
        let dir = format!("/sys/bus/pci/devices/{gpu}");
        key = key.text(&gpu).text(generation_of(&dir)?).bytes(&read(&format!("{dir}/device"))?);
    }
    // A scheduler or a container runtime decides per job which of them may be opened.
    let nodes = device_nodes(env).into_iter();
    // An upgrade swaps the library at once, and the kernel module only at the next boot.
    let libraries = env.paths("LD_LIBRARY_PATH").into_iter().map(|dir| dir.join(DRIVER_LIBRARY));
    Some(
        key.texts(nodes.filter(|node| can_open(node)))
            .files(libraries.chain(env.preloads()))
            .file(env.system_path("/etc/ld.so.cache"))
            .vars(env, VIEW_VARIABLES)
            .vars_with_prefix(env, "CUDA_MPS_"),
    )
}
