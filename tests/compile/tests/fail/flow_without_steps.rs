picoflow_compile_tests::shop!();

fn main() {}
