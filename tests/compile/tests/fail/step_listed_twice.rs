picoflow_compile_tests::shop!(picoflow_compile_tests::Library, picoflow_compile_tests::Library);

fn main() {}
