fn main() -> std::process::ExitCode {
    limsim::cli::main()
}
