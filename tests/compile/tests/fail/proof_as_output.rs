use picoflow::prelude::*;

#[proof]
struct Verified(());

#[step]
struct Menu;

#[step]
impl Step for Menu {
    type Output = Verified;

    fn prompt(&self, _cx: &Cx) -> &str {
        "Serve."
    }
}

fn main() {}
