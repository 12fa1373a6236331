use crate::domain::Fault;

/// A rule of the policy. Its message tells the model what was broken. The rules for compensation
/// are in the order in which they are checked.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd, thiserror::Error)]
pub enum Rule {
    #[error("a customer can act only on their own account and reservations")]
    OwnRecords,
    #[error("the reservation is already cancelled")]
    AlreadyCancelled,
    #[error("a reservation has one to five passengers")]
    PassengerLimit,
    #[error("the number of passengers cannot change")]
    PassengerCount,
    #[error("a booking takes at most one certificate, one credit card and three gift cards")]
    PaymentMix,
    #[error("a change is paid with a gift card or a credit card from the profile")]
    ChangePayment,
    #[error("the bags that are paid for must be exactly those beyond the free allowance")]
    BagAllowance,
    #[error("checked bags can be added, but not removed")]
    BagRemoval,
    #[error("the flights must connect, and keep the trip's origin, destination and type")]
    Itinerary,
    #[error("basic economy flights cannot be changed, though their cabin can")]
    BasicEconomy,
    #[error("a trip that is partly flown cannot be cancelled here, so transfer the customer")]
    AlreadyFlown,
    #[error(
        "cancelling needs a booking of the last 24 hours, a flight that the airline cancelled, \
         business class, or insurance with a health or weather reason"
    )]
    CancellationGrounds,
    #[error("a regular member in (basic) economy with no insurance gets no compensation")]
    CompensationEligibility,
    #[error("no flight of the reservation was cancelled or delayed as the complaint says")]
    CompensationFacts,
    #[error("a delay is compensated only after the reservation is changed or cancelled")]
    CompensationOrder,
    #[error("a certificate is $100 a passenger for a cancelled flight, and $50 for a delayed one")]
    CompensationAmount,
}

impl Rule {
    pub(super) fn require(self, is_kept: bool) -> Result<(), Denial> {
        if is_kept { Ok(()) } else { Err(self.into()) }
    }
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Denial {
    #[error("against the policy: {0}")]
    Rule(#[from] Rule),
    #[error(transparent)]
    Fault(#[from] Fault),
}
