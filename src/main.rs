fn main() -> std::process::ExitCode {
    gpulat::main()
}
