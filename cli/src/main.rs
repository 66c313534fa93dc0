#[global_allocator]
static ALLOCATOR: playproof::Allocator = playproof::Allocator;

fn main() {
    playproof::main()
}
