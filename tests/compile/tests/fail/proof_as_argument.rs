use picoflow::prelude::*;

#[proof]
struct Verified(());

#[step]
struct Menu;

#[step]
impl Step for Menu {
    fn prompt(&self, _cx: &Cx) -> &str {
        "Serve."
    }

    /// Act.
    #[tool]
    fn order(&self, _who: Verified) -> Route {
        stay("")
    }
}

fn main() {}
