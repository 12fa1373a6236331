//! Correct steps, so that the cases can show that each check works across crates.

use picoflow::prelude::*;

#[step]
pub struct Library;

#[step]
impl Step for Library {
    fn prompt(&self, _cx: &Cx) -> &str {
        "Help."
    }

    /// Look something up.
    #[tool]
    fn lookup(&self) {}
}

/// Declares a correct flow named `Shop`, with these steps and any further members.
#[macro_export]
macro_rules! shop {
    ($($step:ty),* $(; $($member:tt)*)?) => {
        #[picoflow::flow(steps($($step),*))]
        struct Shop;

        #[picoflow::flow]
        impl picoflow::Flow for Shop {
            fn model(&self) -> picoflow::Model {
                picoflow::Model::new("openai", "gpt-6-luna")
            }

            $($($member)*)?
        }
    };
}
