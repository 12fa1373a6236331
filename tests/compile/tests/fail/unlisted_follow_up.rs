use picoflow::prelude::*;

#[step(input = u32)]
struct Track;

#[step]
impl Step for Track {
    fn prompt(&self, _cx: &Cx) -> &str {
        "Serve."
    }
}

#[step]
struct Menu;

#[step]
impl Step for Menu {
    fn prompt(&self, _cx: &Cx) -> &str {
        "Serve."
    }

    /// Act.
    #[tool]
    fn order(&self, cx: &mut Cx) -> Result<()> {
        Ok(cx.follow_up::<Track>("review", cx.now(), 1001).map(drop)?)
    }
}

#[flow(steps(Menu))]
struct Shop;

#[flow]
impl Flow for Shop {
    fn model(&self) -> Model {
        Model::new("openai", "gpt-6-luna")
    }
}

fn main() {}
