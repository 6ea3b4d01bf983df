/// Manifests are trees of many small allocations, which this makes and frees much faster than the system's.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    fitout::main()
}
