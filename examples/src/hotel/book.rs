use picoflow::prelude::*;

use super::payment::HOLD_MINUTES;
use super::{Explore, Hold, Payment, Reservations, has_guest_answered};

#[step(memory = "trip", use_tools("change_search"))]
pub struct Book {
    pub hotel: String,
    pub confirmation: Option<String>,
    pub holds: u32,
}

#[step]
impl Step for Book {
    fn prompt(&self, _cx: &Cx) -> String {
        format!(
            "The guest chose {}. Ask for the name to book under. When they give it, call confirm_booking.",
            self.hotel
        )
    }

    fn offers(&self, cx: &Cx, tool: &str) -> bool {
        tool != "confirm_booking" || has_guest_answered(cx)
    }

    /// Hold the room until it is paid for.
    #[tool]
    async fn confirm_booking(
        &mut self,
        cx: &Cx,
        #[schemars(length(min = 2))] guest_name: String,
    ) -> Result<Route> {
        let search = Explore::search(cx)?;
        let hotel = search
            .find(&self.hotel)
            .ok_or("the chosen hotel is not in the search")?;
        let stay = format!(
            "{}, {} nights from {} for {} guests",
            hotel.name, search.nights, search.check_in, search.guests
        );

        // The key has no guest's name, so that a retry cannot hold again under another spelling of it.
        let key = match self.holds {
            0 => stay.clone(),
            earlier => format!("{stay}, after {earlier} holds"),
        };
        let reservations = cx.service::<Reservations>()?;
        let hold = async |effect: picoflow::Effect| {
            Ok(reservations.hold(effect.idempotency_key()).await?)
        };
        let code = self.confirmation.insert(cx.once(&key, hold).await?).clone();
        self.holds += 1;

        let booking = format!("{stay}, in the name of {guest_name}");
        let euros = search.price(hotel);
        let reply = format!(
            "Held: {booking}. Please pay €{euros} within {HOLD_MINUTES} minutes, quoting {code}."
        );
        Ok(direct(reply).and(go_with::<Payment>(Hold {
            code,
            booking,
            euros,
        })))
    }
}
