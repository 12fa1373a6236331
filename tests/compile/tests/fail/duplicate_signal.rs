use picoflow::prelude::*;

#[signal]
struct Paid;

#[signal(id = "Paid")]
struct Settled;

#[flow(steps(EndSession))]
struct Twice;

#[flow]
impl Flow for Twice {
    fn model(&self) -> Model {
        Model::new("openai", "gpt-6-luna")
    }

    #[on_signal]
    fn paid(&self, _: Paid) {}

    #[on_signal]
    fn paid_again(&self, _: Paid) {}
}

#[flow(steps(EndSession))]
struct SameId;

#[flow]
impl Flow for SameId {
    fn model(&self) -> Model {
        Model::new("openai", "gpt-6-luna")
    }

    #[on_signal]
    fn paid(&self, _: Paid) {}

    #[on_signal]
    fn settled(&self, _: Settled) {}
}

fn main() {}
