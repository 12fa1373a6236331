use picoflow::Engine;
use picoflow_examples::hotel::{Book, HotelBooking, Paid, Reservations, Standing};
use picoflow_testkit::explore::Explorer;
use picoflow_testkit::{Ending, Move};

fn explorer() -> Explorer {
    Explorer::new::<HotelBooking>(|| Engine::builder().service(Reservations::default()))
        .event("the payment", |played| {
            let code = played.session().ok()?.state::<Book>().ok()?.confirmation?;
            Some(Move::signal(&Paid { code }))
        })
        .invariant("a room is held only while it can be paid for", |played| {
            let may_pay = played.ending() != Some(Ending::Completed)
                && played.session()?.current_step() == "Payment";
            Ok(played.service::<Reservations>()?.count(Standing::Held)? == usize::from(may_pay))
        })
        .invariant("it ends with one booking", |played| {
            let booked = played
                .service::<Reservations>()?
                .count(Standing::Confirmed)?;
            Ok(booked == usize::from(played.ending() == Some(Ending::Completed)))
        })
}

#[tokio::test(start_paused = true)]
async fn search() {
    super::assert_sound_and_covered(explorer()).await;
}
