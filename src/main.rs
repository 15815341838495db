//! The `opplace` command.

fn main() -> std::process::ExitCode {
    opplace::cli::run()
}
