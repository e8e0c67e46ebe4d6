use crate::support::{explain::*, *};
use cuprobe::Cuprobe;

#[test]
fn numbers_names_and_codes_are_explained_with_no_cuda() {
    let machine = Machine::new("").with_only(&[]).without(sim::DRIVER);
    let names = |query: &str| -> Vec<String> {
        let all = machine.json(&format!("explain {query}"))["explanations"].clone();
        all.as_array().unwrap().iter().map(|one| one["name"].as_str().unwrap().into()).collect()
    };
    assert_eq!(names("209"), ["CUDA_ERROR_NO_BINARY_FOR_GPU", "cudaErrorNoKernelImageForDevice"]);
    assert_eq!(names("35"), ["cudaErrorInsufficientDriver"]);
    assert_eq!(names("cudaerrornodevice"), ["cudaErrorNoDevice"]);
    assert!(
        machine.run("explain stub-driver").stdout.contains("fix:    Take the `stubs` directory")
    );
    assert!(mentions(&machine.fails("explain no-drivr", "bad-param", 2)["fix"], "no-driver"));
    machine.fails("explain 12345", "bad-param", 2);
}

const HEALTHY: &str = include_str!("../fixtures/explain/healthy.log");

#[test]
fn a_message_or_a_number_in_words_leads_to_the_next_command() {
    let machine = Machine::new("").with_only(&[]).without(sim::DRIVER);
    for (text, number, next) in [
        ("no kernel image is available for execution on the device", 209, "cuprobe inspect"),
        ("CUDA error 209", 209, "cuprobe inspect"),
        ("701", 701, "cuprobe kernel"),
        ("too many blocks in cooperative launch", 720, "cuprobe kernel"),
        ("-- cuInit returned 100", 100, "cuprobe devices"),
    ] {
        let first = &machine.json(&format!("explain '{text}'"))["explanations"][0];
        assert!(first["number"] == number && mentions(&first["next"], next), "{first}");
        assert!(machine.run(&format!("explain '{text}'")).stdout.contains(next), "{text}");
    }
}

#[test]
fn errors_from_bug_reports_are_recognised_alone_and_inside_a_log() {
    let cases: Vec<_> = include_str!("../fixtures/explain/errors.txt").split("\n== ").collect();
    assert!(cases.len() > 30);
    for case in &cases[1..] {
        let (names, output) = case.split_once('\n').unwrap();
        for log in [output.to_owned(), format!("{HEALTHY}{output}\n{HEALTHY}")] {
            assert_eq!(names_in(&log).join(" "), names, "{output}");
        }
    }
}

#[test]
fn a_number_is_read_as_the_api_before_it_means_it() {
    for (text, name) in [
        ("error 209", "cudaErrorNoKernelImageForDevice"),
        ("CUDA error at main.cu:40 code=700", "cudaErrorIllegalAddress"),
        ("cudaError_t 2", "cudaErrorMemoryAllocation"),
        ("cudaMalloc failed with error code 2, exit status 1", "cudaErrorMemoryAllocation"),
        ("cudaGetDeviceCount returned 35", "cudaErrorInsufficientDriver"),
        ("NCCL WARN Cuda failure 999", "cudaErrorUnknown"),
        ("cuModuleLoad failed: CUresult(222)", "CUDA_ERROR_UNSUPPORTED_PTX_VERSION"),
        ("nvmlInit_v2 err: 18", "NVML_ERROR_LIB_RM_VERSION_MISMATCH"),
        ("CUDA error: cublasCreate failed with status 1", "CUBLAS_STATUS_NOT_INITIALIZED"),
        // Words win over a number from before CUDA 10.1.
        ("cuda runtime error (8) : invalid device function", "cudaErrorInvalidDeviceFunction"),
    ] {
        assert_eq!(names_in(text), [name], "{text}");
    }
}

#[test]
fn the_longest_wording_and_the_api_of_the_line_decide() {
    for (text, name) in [
        ("CUDA error: operation not permitted", "cudaErrorNotPermitted"),
        ("operation not permitted when stream is capturing", "cudaErrorStreamCaptureUnsupported"),
        ("CUDA_ERROR_INVALID_SOURCE: device kernel image is invalid", "cudaErrorInvalidSource"),
        (r#"{"log": "step 9\nCUDA error: out of memory\n"}"#, "cudaErrorMemoryAllocation"),
        ("invalid argument in cudaMemcpy", "cudaErrorInvalidValue"),
        ("Failed to initialize NVML: Unknown Error", "NVML_ERROR_UNKNOWN"),
        ("libcudnn.so.8: libcuda.so: cannot open shared object file", "driver-library-missing"),
        ("error[stub-driver]: libcuda.so is the toolkit's stub", "stub-driver"),
    ] {
        assert_eq!(names_in(text), [name], "{text}");
    }
}

#[test]
fn a_log_reads_the_same_however_it_was_saved() {
    let clean = format!(
        "{HEALTHY}CUDA error: out of memory\nnvcc: not found\nCUDA_ERROR_OUT_OF_MEMORY\nCUDA error 2\n"
    );
    let first = HEALTHY.lines().count() + 1;
    let expected = [(Some(first), "cudaErrorMemoryAllocation"), (Some(first + 1), "nvcc-missing")];
    let prefixed = |prefix| clean.lines().flat_map(|line| [prefix, line, "\n"]).collect::<String>();
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    for log in [
        clean.clone().into_bytes(),
        windows.clone().into(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        clean.replace("error", "\x1b[1;31merror\x1b[0m\x1b[K").into(),
        prefixed("2025-03-01T10:00:02.1Z [rank3]: ").into(),
        prefixed("10:00:02 | INFO | ").into(),
        prefixed(" 10%|#\r 20%|##\r").into(),
        [b"caf\xe9 ", clean.as_bytes()].concat(),
    ] {
        let found = found_in(&log);
        let found: Vec<_> = found.iter().map(|one| (one.line, one.name.as_str())).collect();
        assert_eq!(found, expected, "{}", String::from_utf8_lossy(&log));
    }
}

#[test]
fn a_healthy_log_has_no_finding_and_a_status_of_1() {
    let machine = Machine::new("");
    for log in [HEALTHY, ""] {
        machine.file("log", log);
        let run = machine.shell("cuprobe explain - --json <log");
        assert_eq!((run.status, &run.json()["explanations"]), (1, &serde_json::json!([])));
        assert!(machine.shell("cuprobe explain - <log").stdout.contains("no error"));
    }
}

#[test]
fn only_a_slip_in_a_name_gets_a_suggestion() {
    let fix = |text| Cuprobe::new().explain(text).unwrap_err().fix().unwrap().to_owned();
    assert!(fix("cudaErrorNoDevcie").starts_with("did you mean cudaErrorNoDevice?"));
    for text in ["CUDA error 12345", "cudaErrorBanana", "CUDA_ERROR_FOO", "error", "208000", ""] {
        assert!(!fix(text).contains("did you mean"), "{text}");
    }
}

#[test]
fn a_line_is_shown_short_and_as_plain_text() {
    let machine = Machine::new("");
    let filler = "é ".repeat(5000);
    machine.file("log", format!("{filler}\x1b]0;title\x07\x08\u{9b}\tCUDA error 209 {filler}"));
    let shown = machine.shell("cuprobe explain - <log").stdout;
    assert!(shown.contains("CUDA error 209") && shown.len() < 1500, "{shown}");
    assert!(!shown.contains(|c: char| c.is_control() && c != '\n'), "{shown:?}");
}

#[test]
fn an_endless_or_unreadable_log_is_refused() {
    let machine = Machine::new("");
    let run = machine.shell("cuprobe explain - </dev/zero");
    assert_eq!(run.status, 2);
    assert!(run.stderr.contains("limit-exceeded") && run.stderr.contains("64 MiB"), "{run:#?}");
    assert!(machine.shell("cuprobe explain - </").stderr.contains("cannot read the log"));
}
