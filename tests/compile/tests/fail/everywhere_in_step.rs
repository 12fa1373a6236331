use picoflow::prelude::*;

#[step]
struct Menu;

#[step]
impl Step for Menu {
    fn prompt(&self, _cx: &Cx) -> &str {
        "Serve."
    }

    /// Act.
    #[tool(everywhere)]
    fn order(&self) -> Route {
        stay("")
    }
}

fn main() {}
