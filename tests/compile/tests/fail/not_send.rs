use picoflow::prelude::*;

#[step]
struct Ask;

#[step]
impl Step for Ask {
    fn prompt(&self, _cx: &Cx) -> &str {
        "Ask."
    }

    /// A tool.
    #[tool]
    async fn save(&self) -> u32 {
        let shared = std::rc::Rc::new(1);
        std::future::ready(()).await;
        *shared
    }
}

fn main() {}
