use picoflow::prelude::*;

#[step]
struct Ask;

#[step]
impl Step for Ask {
    fn prompt(&self, _cx: &Cx) -> &str {
        "Ask."
    }

    async fn on_enter(&mut self) -> Result<()> {
        Ok(())
    }
}

fn main() {}
