use picoflow::prelude::*;

#[step]
struct Ask;

#[step]
impl Step for Ask {
    fn prompt(&self, context: &Cx) -> Result<String> {
        Ok(format!("{}", context.state::<EndSession>().is_ok()))
    }
}

picoflow_compile_tests::shop!(Ask);

fn main() {}
