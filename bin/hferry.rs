fn main() -> std::process::ExitCode {
    hferry::internal::main()
}
