use jiff::civil::Date;

use super::Dollars;

/// Why the airline's systems reject a call. The words are the benchmark's, where known.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Fault {
    #[error("user not found")]
    NoUser,
    #[error("reservation not found")]
    NoReservation,
    #[error("flight {0} not found")]
    NoFlight(String),
    #[error("flight {0} not available on date {1}")]
    NotAvailable(String, Date),
    #[error("not enough seats on flight {0}")]
    NoSeats(String),
    #[error("payment method {0} not found")]
    NoMethodForBooking(String),
    #[error("not enough balance in payment method {0}")]
    LowBalanceForBooking(String),
    #[error("payment amount does not add up, total price is {price}, but paid {paid}")]
    WrongTotal { price: Dollars, paid: Dollars },
    #[error("payment method not found")]
    NoMethodForChange,
    #[error("gift card balance is not enough")]
    LowBalanceForChange,
    #[error("certificate cannot be used to update reservation")]
    CertificateForChange,
    #[error("number of passengers does not match")]
    PassengerCount,
    #[error("the expression is not arithmetic with a finite result")]
    NotArithmetic,
}
