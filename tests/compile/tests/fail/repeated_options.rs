use picoflow::prelude::*;

#[step(id = "a", id = "b")]
struct Ask {
    #[reduce(sum, append)]
    count: u32,
}

#[step]
impl Step for Ask {
    fn prompt(&self, _cx: &Cx) -> &str {
        "Ask."
    }

    /// Pay.
    #[tool(approval, approval = false)]
    fn pay(&self) {}
}

fn main() {}
