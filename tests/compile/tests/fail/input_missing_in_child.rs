use picoflow::prelude::*;

#[proof]
struct Verified(());

#[step(input = Verified)]
struct Order;

#[step]
impl Step for Order {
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
    async fn order(&self, cx: &mut Cx) -> Result<String> {
        Ok(self.run_step::<Order>(cx, "Hi").await?)
    }
}

#[flow(steps(Menu, Order))]
struct Shop;

#[flow]
impl Flow for Shop {
    fn model(&self) -> Model {
        Model::new("openai", "gpt-6-luna")
    }
}

fn main() {}
