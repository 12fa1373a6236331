use picoflow::prelude::*;

#[questions]
struct Mood {
    /// Angry?
    angry: Probability,
}

#[step]
struct Triage;

#[step]
impl DecisionStep for Triage {
    type Answers = Mood;
    type Output = u32;

    fn prompt(&self, _cx: &Cx) -> &str {
        "Judge."
    }

    fn on_decision(&mut self, _cx: &mut Cx, _mood: Mood) -> Result<Route> {
        Ok(direct("Done."))
    }

    /// A tool.
    #[tool]
    fn save(&self) {}
}

fn main() {}
