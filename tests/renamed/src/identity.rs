#[allow(unused, clippy::wildcard_imports)]
use super::shadows::*;

/// The sender has signed.
#[pf::proof]
pub struct Signed(());

/// What the steps share.
#[pf::state]
pub struct Sender {
    /// Set once they have signed.
    pub signed: std::option::Option<Signed>,
}

/// What the sender writes.
#[pf::form]
pub struct Signature {
    /// Their name.
    pub name: String,
    /// Their title.
    pub r#type: std::option::Option<String>,
    #[cfg(false)]
    absent: Missing,
}

/// Takes a signature.
#[pf::step]
pub struct Sign;

#[pf::step]
impl pf::FormStep for Sign {
    type Form = Signature;

    fn prompt(&self, _: &pf::Cx) -> &'static str {
        "Sign"
    }

    fn on_complete(&mut self, cx: &mut pf::Cx, _: Signature) -> pf::Result<pf::Route> {
        cx.state_mut::<Sender>()?.signed = Some(Signed(()));
        Ok(pf::back())
    }
}

/// Sends what was signed for.
#[pf::step(input = Signed)]
pub struct Dispatch;

#[pf::step]
impl pf::LogicStep for Dispatch {
    fn run(&mut self, cx: &mut pf::Cx) -> pf::Result<pf::Route> {
        Ok(match cx.input::<Self>() {
            Ok(_) => pf::direct("Sent"),
            Err(_) => pf::detour::<Sign>(),
        })
    }
}

/// All of it.
#[pf::step_set(steps(Sign, Dispatch), state(Sender))]
pub struct Signing;
