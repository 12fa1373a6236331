use picoflow::prelude::*;

#[step(use_tools("lookup"))]
struct Ask;

#[step]
impl LogicStep for Ask {
    fn run(&mut self, _cx: &mut Cx) -> Result<Route> {
        Ok(direct("Done."))
    }

    type Output = u32;

    /// A tool.
    #[tool]
    fn save(&self) {}
}

fn main() {}
