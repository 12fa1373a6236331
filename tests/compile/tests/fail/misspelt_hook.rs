use picoflow::prelude::*;

#[step]
struct Ask;

#[step]
impl Step for Ask {
    fn prompt(&self, _cx: &Cx) -> &str {
        "Ask."
    }

    async fn on_entre(&mut self, _cx: &mut Cx) -> Result<()> {
        Ok(())
    }
}

fn main() {}
