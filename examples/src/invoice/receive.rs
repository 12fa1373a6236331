use picoflow::prelude::*;

use super::Extract;

#[step]
pub struct Receive;

#[step]
impl LogicStep for Receive {
    fn run(&mut self, cx: &mut Cx) -> Result<Route> {
        let has_document = cx
            .user_message()
            .is_some_and(|message| !message.attachments().is_empty());
        Ok(if has_document {
            go::<Extract>()
        } else {
            direct("Please attach an invoice: text, an image or a PDF.")
        })
    }
}
