//! Spec files, good and bad.

use super::*;

#[test]
fn the_starter_runs_from_any_directory_and_prints_a_table_or_csv() {
    let machine = tuner(H100, "");
    std::fs::create_dir(machine.path("cwd/a b")).unwrap();
    assert_eq!(machine.run("new 'a b/my.toml'").status, 0);
    machine.fails("new saxpy.toml", "bad-param", 2);
    assert_eq!(read(&machine, "saxpy.toml"), "");
    let small = read(&machine, "a b/my.toml")
        .replace("000_000", "000")
        .replace("64, 128, 256, 512, 1024", "64, 128");
    machine.file(
        "a b/my.toml",
        format!("\u{feff}flags = [\"-Iinclude\"]\n{small}").replace('\n', "\r\n"),
    );
    machine.file("a b/include/extra.h", "");
    machine.file("a b/my.cu", format!("#include <extra.h>\n{}", read(&machine, "a b/my.cu")));

    let run = machine.run("tune 'a b/my.toml'");
    assert!(
        run.status == 0 && run.stdout.starts_with("n=1000 on NVIDIA H100 80GB HBM3: 8 points\n"),
        "{run:#?}"
    );
    assert!(
        run.stdout.contains("best: 1 ms at BLOCK=128")
            && run.stdout.contains("of the peak of 3352")
    );
    let csv = machine.run("tune 'a b/my.toml' --csv").stdout;
    assert!(
        csv.starts_with("BLOCK,ITEMS,ms,error,registers,") && csv.lines().count() == 17,
        "{csv}"
    );
}

#[test]
fn a_bad_spec_gets_its_line_and_cause_before_any_compile() {
    let machine = tuner(H100, "");
    machine.file("double.npy", npy("<f8", N, &[0; 8]));
    machine.file("cut.npy", &npy("<f4", N, &[0; 4])[..500]);
    machine.file("big.npy", npy(">f4", N, &[0; 4]));
    for (old, new, expected) in [
        ("block =", "blocks =", "k.toml:3: unknown field `blocks`"),
        ("\"BLOCK\"", "\"BLOCK", "k.toml:3: "),
        ("\"BLOCK\"", "\"BLOK\"", "k.toml:3: block \"BLOK\", column 1"),
        ("(n, BLOCK)", "(n, BLOCK), 1, 1, 1", "k.toml:4: grid has more than three"),
        ("\"float\"", "\"flaot\"", "k.toml:7: there is no type \"flaot\""),
        ("len = \"n\"", "len = \"BLOCK\"", "k.toml:7: len \"BLOCK\""),
        ("len = \"n\"", "len = \"n - 2000\"", "k.toml:7: len is -1000"),
        ("len = \"n\", ", "", "k.toml:7: argument 1: it is neither"),
        ("fill = 3", "fill = \"ones\"", "k.toml:8: this is no way to fill"),
        (
            "fill = 3",
            "file = \"double.npy\"",
            "k.toml:8: argument 2: it is of float, and its data of double",
        ),
        ("fill = 3", "file = \"cut.npy\"", "cut off"),
        ("fill = 3", "file = \"big.npy\"", "elements of '>f4'"),
        ("fill = 3", "file = \"k.toml\"", "no .npy file"),
        ("\"n\", fill = 3", "9, file = \"y{n}.npy\"", "it has 9 elements, and its data has 1000"),
        ("MS = [1]", "MS = []", "k.toml:14: MS has no values"),
        ("MS = [1]", "MS = [\"1; f()\"]", "k.toml:14: MS cannot be"),
        ("MS = [1]", "MS = [1]\nTYPO = [1, 2]", "TYPO is swept"),
        ("{ n = 1000 }", "{ n = 1000 }, { m = 1 }", "not like the first"),
    ] {
        machine.file("k.toml", spec("none", "1", &[(old, new)]));
        let run = machine.run("tune k.toml -v");
        assert!(
            run.status == 2 && run.stderr.contains(expected) && run.compiles() == 0,
            "{new}: {run:#?}"
        );
    }
}

#[test]
fn input_past_a_limit_is_refused_before_any_compile() {
    let machine = tuner(H100, "");
    let sizes = Vec::from_iter((1..=1001).map(|n| format!("{{ n = {n} }}"))).join(", ");
    for (text, cause) in [
        (spec("none", "1", &[("{ n = 1000 }", &sizes)]), "1,000 sizes"),
        (
            spec("none", "1", &[("{ n = 1000 }", "{ n = 1 }, { n = 8_000_000_000 }")]),
            "need 119.3 GiB",
        ),
        ("#".repeat(2 << 20), "1 MiB"),
    ] {
        machine.file("k.toml", text);
        let run = machine.run("tune k.toml -v");
        assert!(
            run.stderr.contains("limit-exceeded")
                && run.stderr.contains(cause)
                && run.compiles() == 0,
            "{run:#?}"
        );
    }
}

#[test]
fn an_argument_that_does_not_fit_names_its_parameter() {
    let machine = tuner(H100, "");
    for (old, new, expected) in [
        (
            "\"float\"",
            "\"int\"",
            "k.toml:7: parameter 1 of saxpy, y, is float*, and gets a buffer of int",
        ),
        (
            "{ value = 2 }",
            "{ type = \"double\", value = 2 }",
            "parameter 3 of saxpy, a, is float, and gets the double 2",
        ),
        (
            "{ value = \"n\" }",
            "{ value = 2.5 }",
            "parameter 4 of saxpy, n, is int, and gets the number 2.5",
        ),
        ("{ value = \"n\" }", "{ value = \"n << 30\" }", "gets the number 1073741824000"),
        (
            "{ type = \"float\", len = \"n\", fill = 3 }",
            "{ value = 3 }",
            "x, is float const*, and gets the number 3",
        ),
        ("  { value = 2 },\n", "", "saxpy takes 4 arguments, and gets 3"),
        (
            "[space]",
            "constants = [{ name = \"scales\", type = \"float\", len = 1 }]\n[space]",
            "did you mean scale?",
        ),
    ] {
        machine.file("k.toml", spec("none", "1", &[(old, new)]));
        let error = machine.fails("tune k.toml --compile-only --arch 90a", "bad-param", 2);
        assert!(mentions(&error, expected), "{error}");
    }
}
