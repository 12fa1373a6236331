picoflow_compile_tests::shop!(picoflow_compile_tests::Library;
    /// A tool.
    #[tool(name = "lookup")]
    fn find(&self) {}
);

fn main() {}
