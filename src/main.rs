//! The `opplace` command. It is a crate of its own, so it can use only what the library makes public.

mod cli;

/// A run is short and makes many small objects, so the allocator is a fifth of its time with the system's.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    // Address space is otherwise reserved a gibibyte at a time, which fails early under `ulimit -v`. This is in KiB.
    mimalloc::option_set(mimalloc::sys::mi_option_arena_reserve, 32 << 10);
    cli::run()
}
