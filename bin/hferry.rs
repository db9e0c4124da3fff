fn main() -> std::process::ExitCode {
    hferry::cli::main()
}
