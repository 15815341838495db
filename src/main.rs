//! The `opplace` command.

/// A run is short and makes many small objects, so the allocator is a fifth of its time with the system's.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    opplace::cli::run()
}
