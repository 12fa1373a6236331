use picoflow::prelude::*;

use super::{Billing, Source};

#[step]
pub struct CheckSource {
    pub source: Source,
    /// Every branch adds to this, so it needs a reducer.
    #[reduce(append)]
    pub findings: Vec<String>,
}

#[step]
impl Step for CheckSource {
    fn prompt(&self, cx: &Cx) -> Result<String> {
        let records = cx.service::<Billing>()?.records(self.source);
        Ok(format!(
            "In one sentence, say what these records show about the customer's ticket.\n{records}"
        ))
    }

    fn on_response(&mut self, _cx: &mut Cx, finding: String) -> Result<Route> {
        self.findings.push(format!("{:?}: {finding}", self.source));
        Ok(direct(finding))
    }
}
