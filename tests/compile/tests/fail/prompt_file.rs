use picoflow::prelude::*;

fn main() {
    prompt!("prompt_file.md", name = "Ada");
    prompt!("prompt_name.md", nmae = "Ada");
    prompt!("prompt_name.md", name = "Ada", nights = 3);
}
