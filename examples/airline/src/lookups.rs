//! The six tools that touch no customer's records. Both flows include them.

use std::collections::BTreeMap;
use std::fmt::Display;

use picoflow::prelude::*;
use serde::Serialize;

use crate::domain::{Db, Fault, Search};

const AIRPORTS: [(&str, &str); 20] = [
    ("ATL", "Atlanta"),
    ("BOS", "Boston"),
    ("CLT", "Charlotte"),
    ("DEN", "Denver"),
    ("DFW", "Dallas"),
    ("DTW", "Detroit"),
    ("EWR", "Newark"),
    ("IAH", "Houston"),
    ("JFK", "New York"),
    ("LAS", "Las Vegas"),
    ("LAX", "Los Angeles"),
    ("LGA", "LaGuardia"),
    ("MCO", "Orlando"),
    ("MIA", "Miami"),
    ("MSP", "Minneapolis"),
    ("ORD", "Chicago"),
    ("PHL", "Philadelphia"),
    ("PHX", "Phoenix"),
    ("SEA", "Seattle"),
    ("SFO", "San Francisco"),
];

pub struct Lookups;

#[tool_set]
impl Lookups {
    /// List the direct flights that are on sale between two airports on one day.
    #[tool]
    fn search_direct_flight(&self, cx: &Cx, #[args] search: Search) -> Result<Route> {
        show(&cx.service::<Db>()?.lock().direct_flights(&search))
    }

    /// List the pairs of flights that are on sale between two airports, with one stop.
    #[tool]
    fn search_onestop_flight(&self, cx: &Cx, #[args] search: Search) -> Result<Route> {
        show(&cx.service::<Db>()?.lock().one_stop_flights(&search))
    }

    /// List every airport's code and city.
    #[tool]
    fn list_all_airports(&self) -> Result<Route> {
        show(&BTreeMap::from(AIRPORTS))
    }

    /// Work out a sum, to two decimal places.
    #[tool]
    fn calculate(
        &self,
        /// Numbers, parentheses and + - * /.
        #[schemars(length(max = 1000))]
        expression: String,
    ) -> Route {
        match evaluate(&expression) {
            Some(value) => stay(format!("{value:?}")),
            None => reject(Fault::NotArithmetic),
        }
    }

    /// Note a thought. It fetches nothing and changes nothing.
    #[tool]
    fn think(&self, thought: String) {
        // The transcript keeps it.
        drop(thought);
    }

    /// Hand the user to a person, when the request is beyond the policy and the tools.
    #[tool]
    fn transfer_to_human_agents(
        &self,
        /// The user's issue, for that person.
        summary: String,
    ) -> Route {
        drop(summary);
        finish("I am transferring you to a colleague.").with_tool_feedback("Transfer successful")
    }
}

fn evaluate(expression: &str) -> Option<f64> {
    let is_arithmetic = |symbol: char| symbol.is_ascii_digit() || "+-*/(). ".contains(symbol);
    if !expression.chars().all(is_arithmetic) {
        return None;
    }
    let value = exmex::eval_str::<f64>(expression).ok()?;
    Some((value * 100.0).round() / 100.0).filter(|rounded| rounded.is_finite())
}

pub(crate) fn show(value: &impl Serialize) -> Result<Route> {
    Ok(stay(serde_json::to_string(value)?))
}

/// The model can mend its call, so the turn goes on.
pub(crate) fn reject(problem: impl Display) -> Route {
    stay(format!("Error: {problem}"))
}

pub(crate) fn show_or_reject(found: Result<impl Serialize, impl Display>) -> Result<Route> {
    found.map_or_else(|problem| Ok(reject(problem)), |value| show(&value))
}
