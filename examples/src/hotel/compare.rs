use picoflow::prelude::*;

use super::{Explore, Hotel, Present, Search};

#[step(use_tools("change_search"))]
pub struct Compare;

#[step]
impl Step for Compare {
    fn prompt(&self, cx: &Cx) -> Result<String> {
        Ok(format!(
            "Call show_comparison with the hotels that the guest wants to compare. The hotels are:\n{}",
            Explore::search(cx)?.offers()
        ))
    }

    /// An earlier comparison may be of another search's hotels.
    fn on_enter(&mut self, cx: &mut Cx) -> Result<()> {
        cx.erase_memory();
        Ok(())
    }

    /// Show hotels side by side.
    #[tool]
    fn show_comparison(
        &self,
        cx: &Cx,
        /// Their names. Leave it empty for all.
        #[serde(default)]
        hotels: Vec<String>,
    ) -> Result<Route> {
        let search = Explore::search(cx)?;
        let Some(named) = hotels
            .iter()
            .map(|name| search.find(name))
            .collect::<Option<Vec<_>>>()
        else {
            return Ok(stay("Use only names from the list."));
        };
        let hotels = if named.len() > 1 {
            named
        } else {
            search.matches()
        };
        // The table goes out as it is, so no model can get a price wrong.
        Ok(direct(table(search, &hotels))
            .with_content_type(ContentType::MARKDOWN)
            .and_go::<Present>())
    }
}

fn table(search: &Search, hotels: &[&Hotel]) -> String {
    let row = |hotel: &&Hotel| {
        let amenities: Vec<_> = hotel
            .amenities
            .iter()
            .map(|amenity| format!("{amenity:?}"))
            .collect();
        format!(
            "| {} | {} | {} | {} | €{} |\n",
            hotel.name,
            hotel.stars,
            search.rooms(hotel),
            amenities.join(", "),
            search.price(hotel)
        )
    };
    let rows: String = hotels.iter().map(row).collect();
    format!(
        "| Hotel | Stars | Rooms | Amenities | Total |\n|---|--:|--:|---|--:|\n{rows}\nWhich would you like to book?"
    )
}
