//! A flow of 200 steps and 1,000 tools.

use pf::prelude::*;

seq_macro::seq!(N in 0..200 {
    #(
        #[step]
        struct Stage~N {
            value: String,
        }

        #[step]
        impl Step for Stage~N {
            fn prompt(&self, _cx: &Cx) -> &str {
                "Collect a value."
            }

            /// Save it.
            #[tool]
            fn save_~N(&mut self, value: String) -> Route {
                self.value = value;
                go::<Stage0>()
            }

            /// Add to it.
            #[tool]
            async fn append_~N(&mut self, value: String, times: u8) {
                self.value += &value.repeat(times.into());
            }

            /// Read it.
            #[tool]
            fn read_~N(&self) -> String {
                self.value.clone()
            }

            /// Clear it.
            #[tool]
            fn clear_~N(&mut self) {
                self.value.clear();
            }

            /// Give up.
            #[tool]
            fn quit_~N(&self, reason: String) -> Route {
                finish(reason)
            }
        }
    )*

    #[flow(steps(#(Stage~N,)*))]
    struct Large;
});

#[flow]
impl Flow for Large {
    fn model(&self) -> Model {
        Model::new("openai", "gpt-6-luna")
    }
}
