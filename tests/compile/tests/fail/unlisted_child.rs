use picoflow::prelude::*;

#[step]
struct Ask;

#[step]
impl Step for Ask {
    fn prompt(&self, _cx: &Cx) -> &str {
        "Ask."
    }

    async fn on_enter(&mut self, cx: &mut Cx) -> Result<()> {
        self.run_step::<EndSession>(cx, "Go").await?;
        Ok(())
    }
}

picoflow_compile_tests::shop!(Ask);

fn main() {}
