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
fn a_release_that_the_wheels_cannot_give_is_refused_before_any_download() {
    let machine = with_pip("exit 1");
    for version in ["12.9", "13.0.88", "latest", "'13.0 --index-url x'"] {
        machine.fails(&format!("toolkits install {version}"), "bad-param", 2);
    }
    let unknown = machine.fails("toolkits install 13.0 --with cublass", "bad-param", 2);
    assert!(mentions(&unknown["fix"], "cublas"));
    machine.var("SIM_VERSION", "12040").fails("toolkits install", "driver-too-old", 4);
    assert_eq!(machine.calls("-u -m pip"), 0);
}
