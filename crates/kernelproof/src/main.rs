fn main() -> std::process::ExitCode {
    kernelproof::cli::main(std::env::args_os(), &kernelproof::cli::own_launch()).into()
}
