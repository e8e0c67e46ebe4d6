use crate::support::{install::*, *};

/// A machine whose pip runs `body` in place of a download.
fn with_pip(body: &str) -> Machine {
    let machine = Machine::new(H100).without_toolkit();
    script(
        machine.path("py/python3"),
        &format!("PATH=/usr/bin:/bin; echo \"$*\" >>\"$SIM_LOG\"; {body}"),
    );
    machine.prepend("PATH", machine.path("py"))
}

#[test]
fn an_interrupted_or_failed_install_leaves_nothing() {
    let machine =
        with_pip("mkdir -p site/nvidia/cu13/bin; echo downloading >>\"$SIM_LOG\"; sleep 60");
    let mut caller = machine.cuprobe("toolkits install 13.0").spawn().unwrap();
    eventually("the download", || machine.calls("downloading") > 0);
    caller.kill().and_then(|()| caller.wait()).unwrap();
    eventually("a clean machine", || {
        machine.is_clean() && entries(machine.path(TOOLKITS)).is_empty()
    });

    let machine = with_pip("mkdir site; echo no route >&2; exit 1");
    assert!(mentions(
        &machine.fails("toolkits install", "install-failed", 3)["evidence"],
        "]>=13.0,<13.6"
    ));
    assert!(entries(machine.path(TOOLKITS)).is_empty());
}

#[test]
fn a_release_that_cannot_be_installed_is_refused_before_any_download() {
    let machine = with_pip("exit 1");
    for version in ["11.8", "13.0.88", "latest", "'13.0 --index-url x'"] {
        machine.fails(&format!("toolkits install {version}"), "bad-param", 2);
    }
    let unknown = machine.fails("toolkits install 13.0 --with cublass", "bad-param", 2);
    assert!(mentions(&unknown["fix"], "cublas"));
    machine.var("SIM_VERSION", "11080").fails("toolkits install", "driver-too-old", 4);
    machine.var("SIM_GPUS", "Tesla K80,cc=37,sms=13").fails(
        "toolkits install",
        "arch-unsupported",
        3,
    );
    assert_eq!(machine.calls("-u -m pip"), 0);
}

const GTX_1080: &str = "NVIDIA GeForce GTX 1080,cc=61,sms=20";

#[test]
fn an_old_driver_or_gpu_is_given_cuda_12_from_conda_forge() {
    let machine = with_pip("[ \"$2\" = -m ] || { echo no route >&2; exit 1; }");
    for (machine, releases) in [
        (machine.var("SIM_VERSION", "12080"), "cuda-version>=12.0,<12.9"),
        (machine.var("SIM_GPUS", GTX_1080), "cuda-version>=12.0,<12.10"),
    ] {
        let error = machine.fails("toolkits install --with cudnn", "install-failed", 3);
        for part in [releases, "libcublas-dev", "libnvjitlink-dev", "cuda-nvrtc-dev"] {
            assert!(mentions(&error["evidence"], part), "{error}");
        }
    }
}

#[test]
fn a_named_release_that_does_not_fit_is_warned_of() {
    let machine = with_pip("exit 1");
    machine.var("SIM_VERSION", "12080").run("toolkits install 13.0").warns("driver-too-old");
    machine.var("SIM_GPUS", GTX_1080).run("toolkits install 13.0").warns("arch-unsupported");
    assert!(!machine.run("toolkits install 13.0").stderr.contains("warning"));
}

#[test]
fn with_no_toolkit_the_doctor_offers_only_an_install_that_fits() {
    let machine = with_pip("exit 1");
    let fix = |machine: &Machine, args| {
        machine.finding(args, "fail toolkit nvcc-not-found")["fix"].as_str().unwrap().to_owned()
    };
    assert_eq!(fix(&machine.var("SIM_VERSION", "12080"), ""), "cuprobe toolkits install");
    assert_eq!(fix(&machine, "--compile-only --arch 61"), "cuprobe toolkits install 12.9");
    assert!(fix(&machine.var("SIM_VERSION", "11080"), "").contains("update the driver"));
}
