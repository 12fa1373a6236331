use picoflow::prelude::*;

#[step(input = u32)]
struct Track;

fn main() {
    let _ = go_with::<Track>(1001);
}
