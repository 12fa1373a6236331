use picoflow::prelude::*;
use picoflow_compile_tests::Library;

picoflow_compile_tests::shop!(Library;
    /// A tool.
    #[tool]
    fn leave(&self) -> Route {
        go::<EndSession>()
    }
);

fn main() {}
