use picoflow::prelude::*;

use super::{Book, Compare, Explore, has_guest_answered};

#[step(memory = "trip", use_tools("change_search"))]
pub struct Present;

#[step]
impl Step for Present {
    fn prompt(&self, cx: &Cx) -> Result<String> {
        let offers = Explore::search(cx)?.offers();
        Ok(format!(
            "Show the guest these hotels, and no others. Ask whether to book one or to compare them.\n{offers}"
        ))
    }

    fn content_type(&self) -> Option<ContentType> {
        Some(ContentType::MARKDOWN)
    }

    fn offers(&self, cx: &Cx, tool: &str) -> bool {
        let has_several = Explore::search(cx).is_ok_and(|search| search.matches().len() > 1);
        match tool {
            "choose_hotel" => has_guest_answered(cx),
            "compare_hotels" => has_several,
            _ => true,
        }
    }

    /// The guest has chosen a hotel to book.
    #[tool]
    fn choose_hotel(&self, cx: &Cx, hotel: &str) -> Result<Route> {
        Ok(match Explore::search(cx)?.find(hotel) {
            Some(hotel) => {
                go::<Book>().with_state(|book: &mut Book| book.hotel = hotel.name.into())
            }
            None => stay("That is not one hotel of the list. Ask which one they mean."),
        })
    }

    /// The guest wants to compare hotels.
    #[tool]
    fn compare_hotels(&self, cx: &Cx) -> Route {
        go::<Compare>().with_message(
            cx.user_message()
                .cloned()
                .unwrap_or_else(|| "Compare them all.".into()),
        )
    }
}
