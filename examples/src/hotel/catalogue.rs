//! The hotels, which are made up, and their filtering and pricing.

use jiff::ToSpan;
use jiff::civil::{Date, Weekday};
use picoflow::data;

#[data]
#[derive(Copy, PartialEq)]
pub enum City {
    Lisbon,
    Kyoto,
    Oslo,
}

#[data]
#[derive(Copy, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Amenity {
    Breakfast,
    Pool,
    Parking,
    Spa,
}

pub struct Hotel {
    pub name: &'static str,
    pub city: City,
    pub stars: u8,
    /// Euros for a room on a weeknight.
    rate: u32,
    sleeps: u32,
    pub amenities: &'static [Amenity],
}

#[rustfmt::skip]
pub const CATALOGUE: &[Hotel] = {
    use {Amenity::*, City::*};
    &[
        Hotel { name: "Azulejo House", city: Lisbon, stars: 3, rate: 90, sleeps: 2, amenities: &[Breakfast] },
        Hotel { name: "Tram Stop Suites", city: Lisbon, stars: 4, rate: 140, sleeps: 4, amenities: &[Breakfast, Parking] },
        Hotel { name: "Miradouro Palace", city: Lisbon, stars: 5, rate: 260, sleeps: 2, amenities: &[Breakfast, Pool, Spa] },
        Hotel { name: "Paper Lantern Inn", city: Kyoto, stars: 3, rate: 80, sleeps: 2, amenities: &[] },
        Hotel { name: "Moss Garden Ryokan", city: Kyoto, stars: 5, rate: 310, sleeps: 3, amenities: &[Breakfast, Spa] },
        Hotel { name: "Fjordlight Lodge", city: Oslo, stars: 4, rate: 170, sleeps: 2, amenities: &[Breakfast, Pool, Parking] },
        Hotel { name: "Birch Hostel", city: Oslo, stars: 2, rate: 60, sleeps: 4, amenities: &[Parking] },
    ]
};

#[data]
pub struct Search {
    pub city: City,
    /// The first night, as YYYY-MM-DD.
    #[schemars(with = "String")]
    pub check_in: Date,
    #[schemars(range(min = 1, max = 30))]
    pub nights: u8,
    #[schemars(range(min = 1, max = 12))]
    pub guests: u8,
    /// The most to pay for the whole stay, in euros, if the guest named a limit.
    pub budget: Option<u32>,
    /// Only what the guest asked for.
    #[serde(default)]
    pub amenities: Vec<Amenity>,
}

impl Search {
    /// The hotels that fit, cheapest first.
    pub fn matches(&self) -> Vec<&'static Hotel> {
        let fits = |hotel: &&Hotel| {
            hotel.city == self.city
                && self
                    .amenities
                    .iter()
                    .all(|wanted| hotel.amenities.contains(wanted))
                && self.budget.is_none_or(|budget| self.price(hotel) <= budget)
        };
        let mut hotels: Vec<_> = CATALOGUE.iter().filter(fits).collect();
        hotels.sort_by_key(|hotel| self.price(hotel));
        hotels
    }

    /// The match that `words` name, in whole or in part.
    pub fn find(&self, words: &str) -> Option<&'static Hotel> {
        let words = words.trim().to_lowercase();
        let mut named = self.matches();
        named.retain(|hotel| {
            hotel.name.to_lowercase().contains(&words) || words.contains(&hotel.name.to_lowercase())
        });
        named.pop().filter(|_| named.is_empty())
    }

    pub fn rooms(&self, hotel: &Hotel) -> u32 {
        u32::from(self.guests).div_ceil(hotel.sleeps)
    }

    /// Euros for the whole stay. Friday and Saturday nights cost a fifth more.
    pub fn price(&self, hotel: &Hotel) -> u32 {
        let rate = |night: Date| {
            if matches!(night.weekday(), Weekday::Friday | Weekday::Saturday) {
                hotel.rate * 6 / 5
            } else {
                hotel.rate
            }
        };
        self.check_in
            .series(1.day())
            .take(self.nights.into())
            .map(rate)
            .sum::<u32>()
            * self.rooms(hotel)
    }

    /// The matches as a Markdown list.
    pub fn offers(&self) -> String {
        let offer = |hotel: &Hotel| {
            format!(
                "- **{}**, {} stars: €{} in total",
                hotel.name,
                hotel.stars,
                self.price(hotel)
            )
        };
        self.matches()
            .into_iter()
            .map(offer)
            .collect::<Vec<_>>()
            .join("\n")
    }
}
