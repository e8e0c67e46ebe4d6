use super::parse::COMPARISONS;
use super::*;
use fastrand::Rng;
use serde_json::json;

fn lookup(name: &str) -> Value {
    json!({"a": 7, "b": -3, "zero": 0, "large": i64::MAX, "least": i64::MIN, "x": 2.5,
        "T": "half", "flag": true, "huge": u64::MAX})[name]
        .clone()
}

fn evaluated(text: &str) -> Result<Scalar> {
    Expression::parse("--where", text)?.value(&lookup)
}

#[test]
fn sizes_strings_and_unknown_values_are_what_the_manual_says() {
    for (text, expected) in [
        ("96KiB + 0.5MiB + 1k", "623616"),
        ("0x10 + 010 + 0b10", "26"),
        ("ceil_div(a, 2) * 10 + ceil_div(b, 2)", "39"),
        ("max(1, a, 3) / 2", "3"),
        ("T == 'half' && T != \"float\" && flag == true", "1"),
        ("unknown == 0", "unknown"),
        ("!(unknown > 0)", "unknown"),
        ("unknown || a", "1"),
        ("unknown || zero", "unknown"),
        ("unknown && zero", "0"),
        ("unknown && a", "unknown"),
        ("unknown ? 1 : 2", "unknown"),
    ] {
        assert_eq!(evaluated(text).unwrap().to_string(), expected, "{text}");
    }
}

#[test]
fn a_fault_is_named_with_its_column() {
    for (text, expected) in [
        ("a / zero", "column 3: this divides by zero"),
        ("1 + large * 2", "column 11: this overflows"),
        ("huge", "column 1: this overflows"),
        ("a = 7", "column 3: write =="),
        ("'é' == T +", "column 11: a value"),
        ("(a", "column 3: `)`"),
        ("a b", "column 3: an operator"),
        ("48KB", "nor a size"),
        ("09", "octal"),
        ("T == 1", "only compares with a string"),
        ("x % 2", "whole numbers"),
        ("sqrt(4)", "only functions"),
        ("1, 2", "not a list"),
        ("", "column 1: a value"),
    ] {
        let error = evaluated(text).unwrap_err();
        assert!(error.code() == Code::BadParam && error.message().contains(expected), "{error}");
    }
}

#[test]
fn the_limits_are_4_kib_and_64_levels() {
    let nested = |levels| format!("{}1{}", "(".repeat(levels), ")".repeat(levels));
    assert_eq!(evaluated(&nested(64)).unwrap(), Scalar::Int(1));
    assert_eq!(evaluated(&["1"; 2048].join("+")).unwrap(), Scalar::Int(2048));
    for text in [nested(65), "!".repeat(4000), "1?1:".repeat(1000), ["1"; 2049].join("+")] {
        assert_eq!(evaluated(&text).unwrap_err().code(), Code::LimitExceeded);
    }
}

#[test]
fn comparisons_cannot_be_chained() {
    for text in ["2 <= a <= 3", "a > b > 0", "a == b == 7", "0 < a + 1 != 3", "min(1 < a < 3, 1)"] {
        assert!(evaluated(text).unwrap_err().message().contains("chained"), "{text}");
    }
    for text in ["2 <= a && a <= 9", "(a > 1) == (b < 1)", "1 << 2 < a"] {
        assert_eq!(evaluated(text).unwrap(), Scalar::Int(1), "{text}");
    }
}

#[test]
fn no_text_makes_it_panic() {
    let mut rng = Rng::with_seed(5);
    let pieces =
        ["1", "e", "-", "0x", ".", "é", "'", "\\", "(", ")", ",", "min", "?", ":", "<", "l"];
    let results = (0..20_000).map(|_| evaluated(&text::noise(&mut rng, &pieces, 8)));
    assert!(results.filter(Result::is_ok).count() > 100);
}

/// Text that means the same to C. `1LL *` widens C's 32-bit truth values.
fn random_expression(rng: &mut Rng, has_reals: bool, depth: u32) -> String {
    let mut operators = vec!["+", "-", "*", "/", "<", "<=", ">", ">=", "==", "!=", "&&", "||"];
    let mut atoms = vec!["a", "b", "a", "b", "zero", "large", "least", "2LL", "0x1fLL", "011LL"];
    if has_reals {
        atoms.extend(["x", "0.25", "1e-2"]);
    } else {
        operators.extend(["%", "<<", ">>", "&", "|", "^"]);
    }
    let mut text = String::new();
    for position in 0..rng.u32(1..=3) {
        if position > 0 {
            let operator = operators[rng.usize(..operators.len())];
            text += &format!(" {operator} ");
            if COMPARISONS.contains(&operator) {
                operators.retain(|other| !COMPARISONS.contains(other));
            }
        }
        let shape = if depth == 0 { 0 } else { rng.u32(..12) };
        let mut inner = || random_expression(rng, has_reals, depth - 1);
        text += &match shape {
            6 => format!("(1LL * ({} ? {} : {}))", inner(), inner(), inner()),
            7 => format!("(1LL * ({}))", inner()),
            8 => format!("(1LL * !{})", inner()),
            9 => format!("{} (1LL * ({}))", if has_reals { "-" } else { "~" }, inner()),
            10 => format!("- - (1LL * ({}))", inner()),
            11 => format!("{}({}, {})", ["min", "max"][position as usize % 2], inner(), inner()),
            _ => atoms[rng.usize(..atoms.len())].to_owned(),
        };
    }
    text
}

/// Prints each expression's value, or "error" where the sanitizer finds it undefined.
const C_PRELUDE: &str = r#"
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#define min(p, q) ({ __auto_type l = 1LL * (p); __auto_type r = 1LL * (q); l < r ? l : r; })
#define max(p, q) ({ __auto_type l = 1LL * (p); __auto_type r = 1LL * (q); l > r ? l : r; })
#define SHOW(e) if (sigsetjmp(back, 1)) puts("error"); else { __auto_type v = 1LL * (e); \
    printf(_Generic(v, double: "real %.17g\n", default: "int %lld\n"), v); }
volatile long long a = 7, b = -3, zero = 0, large = 0x7fffffffffffffff, least = -0x7fffffffffffffff - 1;
volatile double x = 2.5;
sigjmp_buf back;
void trapped(int signal) { siglongjmp(back, 1); }
int main() {
    for (int i = 0; i < 3; i++) sigaction((int[]){SIGILL, SIGTRAP, SIGFPE}[i], &(struct sigaction){.sa_handler = trapped}, 0);
"#;

#[test]
#[cfg(unix)]
fn values_and_errors_are_a_c_compiler_s() {
    let mut rng = Rng::with_seed(16);
    let texts: Vec<_> = (0..1500).map(|n| random_expression(&mut rng, n % 3 == 0, 2)).collect();
    let shows: String = texts.iter().map(|text| format!("SHOW({text})\n")).collect();
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("a.c"), format!("{C_PRELUDE}{shows}}}")).unwrap();
    let script = "cc -w -fsanitize=undefined,float-divide-by-zero \
        -fsanitize-undefined-trap-on-error a.c && ./a.out";
    let mut shell = std::process::Command::new("sh");
    let output = shell.args(["-c", script]).current_dir(dir.path()).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let by_c = String::from_utf8(output.stdout).unwrap();
    assert_eq!(by_c.lines().count(), texts.len());

    let (mut values, mut errors, mut unseen_errors) = (0, 0, 0);
    for (text, line) in texts.iter().zip(by_c.lines()) {
        let expected = match line.split_once(' ') {
            Some(("int", whole)) => Some(Scalar::Int(whole.parse().unwrap())),
            Some((_, real)) => Some(Scalar::Real(real.parse().unwrap())),
            None => None,
        };
        match (evaluated(text), expected) {
            (Ok(ours), expected) => {
                assert_eq!(Some(ours), expected, "{text}");
                values += 1;
            }
            (Err(_), None) => errors += 1,
            // The compiler folds away some operations that would overflow, as in `- - least`.
            (Err(error), Some(_)) => {
                assert!(error.message().ends_with("overflows 64 bits"), "{error}");
                unseen_errors += 1;
            }
        }
    }
    assert!(
        values > 800 && errors > 200 && unseen_errors < errors / 5,
        "{values} {errors} {unseen_errors}"
    );
}
