use picoflow::prelude::*;

use super::{AskBirthDate, known_name};

#[step]
pub struct AskAddress {
    pub address: Option<String>,
}

#[step]
impl Step for AskAddress {
    fn prompt(&self, _cx: &Cx) -> &str {
        "You register patients at a clinic. Call save_address with the address that the patient gives."
    }

    /// Save the patient's home address.
    #[tool]
    fn save_address(
        &mut self,
        cx: &Cx,
        /// The house number, street and town.
        address: String,
    ) -> Result<Route> {
        if !address.contains(char::is_numeric) || address.split_whitespace().count() < 3 {
            return Ok(stay(
                "Not saved. Ask for the house number, street and town.",
            ));
        }
        let name = known_name(cx)?.ok_or("the name is missing")?;
        let born = cx
            .state::<AskBirthDate>()?
            .date
            .ok_or("the date of birth is missing")?;
        let address = self.address.insert(address);
        Ok(finish(format!(
            "Thank you. You are registered as {name}, born {born}, of {address}."
        )))
    }
}
