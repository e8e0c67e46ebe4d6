//! The `cuprobe` command.

#![cfg_attr(all(target_os = "linux", target_env = "gnu"), no_main)]

fn run() -> u8 {
    cuprobe::cli::main(std::env::args_os().collect())
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn main() -> std::process::ExitCode {
    run().into()
}

/// Rust's own start-up, less its report of a stack overflow. To prepare that, it has glibc parse
/// `/proc/self/maps`, which slows a cached answer. glibc hands std the arguments either way.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code)]
// SAFETY: with `no_main`, nothing else has this name.
#[unsafe(no_mangle)]
extern "C" fn main() -> libc::c_int {
    const PANICKED: u8 = 101;
    // SAFETY: there is no other thread yet, and the one pointer is to a constant C string.
    unsafe {
        libc::signal(libc::SIGPIPE, libc::SIG_IGN);
        // A closed stream's number would go to the next file or pipe, and its text with it.
        for stream in [libc::STDIN_FILENO, libc::STDOUT_FILENO, libc::STDERR_FILENO] {
            if libc::fcntl(stream, libc::F_GETFD) == -1 {
                libc::open(c"/dev/null".as_ptr(), libc::O_RDWR);
            }
        }
    }
    // Unlike a return, this flushes stdout.
    std::process::exit(std::panic::catch_unwind(run).unwrap_or(PANICKED).into())
}
