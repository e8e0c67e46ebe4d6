//! What `kernel` refuses before it compiles.

use crate::support::{builds::*, *};

#[test]
fn a_file_that_is_no_such_list_says_why() {
    let machine = Machine::without_gpu();
    machine.file("build/loop.rsp", "@loop.rsp");
    for (command, part) in [
        ("g++ -c k.cu", "nvcc compiles no"),
        ("nvcc --options-file gone.rsp k.cu", "gone.rsp"),
        ("nvcc @loop.rsp k.cu", "leads back"),
        ("nvcc \\\"-DA=' k.cu", "quote"),
    ] {
        with_commands(&machine, &[("k.cu", command)]);
        assert!(
            mentions(&machine.fails("kernel build/compile_commands.json", "bad-param", 2), part),
            "{command}"
        );
    }
    machine.file("other.json", "{}");
    assert!(mentions(
        &machine.fails("kernel other.json", "bad-param", 2),
        "no list of compile commands"
    ));
}
