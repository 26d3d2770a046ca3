// Small cases make many small allocations. This also keeps our heap apart from a faulty library's.
#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

kernelproof_backends::export_xerbla!();

fn main() -> std::process::ExitCode {
    kernelproof::cli::main(std::env::args_os(), &kernelproof::cli::own_launch()).into()
}
