// Spins in a function whose name holds deeply nested generics.

// Rust 1.63, which Debian 12 has, lacks std::hint::black_box.
fn black_box(value: u64) -> u64 {
    unsafe { std::ptr::read_volatile(&value) }
}

struct Wrap<T>(T);
type Four<T> = Wrap<Wrap<Wrap<Wrap<T>>>>;
type Sixteen<T> = Four<Four<Four<Four<T>>>>;

#[inline(always)]
fn step(i: u64) -> u64 {
    black_box(i) * 3
}

#[inline(never)]
fn hot<T>() -> u64 {
    (0..100_000_000).fold(0, |sum, i| sum ^ step(i))
}

fn main() {
    black_box(hot::<Sixteen<Sixteen<Sixteen<Vec<u8>>>>>());
}
