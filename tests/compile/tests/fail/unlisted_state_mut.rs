use picoflow::prelude::*;

#[step]
struct Ask;

#[step]
impl LogicStep for Ask {
    fn run(&mut self, cx: &mut Cx) -> Result<Route> {
        cx.state_mut::<EndSession>()?;
        Ok(finish("Done."))
    }
}

picoflow_compile_tests::shop!(Ask);

fn main() {}
