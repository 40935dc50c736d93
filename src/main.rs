//! The `portent` command.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Milliseconds. With the usual second, the buffers of a busy server stay resident twice over. With
/// less than a batch takes, each batch faults its pages in again.
const PURGE_DELAY: std::ffi::c_long = 100;

fn main() -> std::process::ExitCode {
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, PURGE_DELAY);
    portent::edges::cli::main()
}
