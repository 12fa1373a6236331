use picoflow::prelude::*;

use super::{Explore, Reservations};

#[step(memory = "trip", use_tools("change_search"))]
pub struct Book {
    pub hotel: String,
    pub confirmation: Option<String>,
}

#[step]
impl Step for Book {
    fn prompt(&self, _cx: &Cx) -> String {
        format!(
            "The guest chose {}. Ask for the name to book under. When they give it, call confirm_booking.",
            self.hotel
        )
    }

    /// Make the booking.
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

        // The key names the stay, so that a retry cannot book it again under another spelling of the name.
        let reservations = cx.service::<Reservations>()?;
        let booking = format!("{stay}, in the name of {guest_name}");
        let reserve = async |effect: picoflow::Effect| {
            Ok(reservations
                .reserve(effect.idempotency_key(), &booking)
                .await?)
        };
        let code = self.confirmation.insert(cx.once(&stay, reserve).await?);
        Ok(finish(format!(
            "Booked: {booking}, for €{}. Your confirmation is {code}.",
            search.price(hotel)
        )))
    }
}
