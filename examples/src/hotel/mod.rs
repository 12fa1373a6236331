//! Find, compare and book a hotel. It shows a shared and summarised namespace, a model for each
//! step, memory that is erased on entry, a direct reply, durable effects, timers and a webhook.

mod book;
mod catalogue;
mod compare;
mod explore;
mod payment;
mod present;
mod reservations;

use picoflow::prelude::*;

pub use book::Book;
pub use catalogue::{Amenity, CATALOGUE, City, Hotel, Search};
pub use compare::Compare;
pub use explore::Explore;
pub use payment::{Hold, Paid, Payment};
pub use present::Present;
pub use reservations::{Reservations, Standing};

#[flow(id = "hotel", steps(Explore, Present, Compare, Book, Payment))]
pub struct HotelBooking;

#[flow]
impl Flow for HotelBooking {
    fn model(&self) -> Model {
        Model::new("openai", "gpt-6-luna")
    }

    fn configure(&self, config: &mut FlowConfig) {
        config
            .step::<Explore>()
            .model(Model::new("openai", "gpt-6.2-sol"));
        config
            .step::<Present>()
            .model(self.model().with_temperature(0.5));
        config.compaction("trip", Compaction::summary(self.model(), 24, 8));
    }

    /// Start a new search, when the guest wants another city, date or budget.
    #[tool]
    fn change_search(&self) -> Route {
        go::<Explore>()
    }

    /// At any step but `Payment`, no room is held.
    #[on_signal]
    async fn paid_too_late(&self, cx: &Cx, paid: Paid) -> Result<Route> {
        cx.state::<Payment>()?.refund(cx, paid).await
    }
}

/// Whether the guest has just written. Before that, a model that has a step's tool may answer the step's question itself.
fn has_guest_answered(cx: &Cx) -> bool {
    cx.messages()
        .last()
        .is_some_and(|it| it.role() == picoflow::Role::User)
}
