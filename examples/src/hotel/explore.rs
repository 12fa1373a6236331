use picoflow::prelude::*;

use super::{Present, Search};
use crate::today;

#[step(memory = "trip")]
pub struct Explore {
    pub search: Option<Search>,
}

#[step]
impl Step for Explore {
    fn prompt(&self, _cx: &Cx) -> String {
        format!(
            "You book hotels in Lisbon, Kyoto and Oslo. Today is {}. Ask briefly for the city, the first night, \
             and the numbers of nights and guests. When you know them, call search_hotels.",
            today()
        )
    }

    /// Search for hotels.
    #[tool]
    fn search_hotels(&mut self, #[args] search: Search) -> Route {
        if search.check_in < today() {
            let next_year = today().year() + 1;
            return stay(format!(
                "That date has passed. If the guest gave no year, search again in {next_year}. Otherwise ask for another."
            ));
        }
        if search.matches().is_empty() {
            return stay("No hotel fits. Suggest a higher budget or fewer amenities.");
        }
        self.search = Some(search);
        go::<Present>().with_tool_feedback("There are hotels. Present them.")
    }
}

impl Explore {
    /// The search that later steps work from.
    pub fn search(cx: &Cx) -> Result<&Search> {
        Ok(cx
            .state::<Self>()?
            .search
            .as_ref()
            .ok_or("there has been no search")?)
    }
}
