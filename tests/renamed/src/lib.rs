//! Code as users really write it, under strict lints and with no prelude.

#![deny(missing_docs, unused, unused_qualifications, clippy::pedantic)]

#[cfg(feature = "large")]
mod large;

/// Names that generated code must not rely on.
#[allow(unused)]
mod shadows {
    pub struct Box;
    pub struct Option;
    pub struct Vec;
}
#[allow(unused, clippy::wildcard_imports)]
use shadows::*;

type Fallible<T> = Result<T, std::num::ParseIntError>;

/// A parcel's size.
#[pf::data]
pub struct Size {
    /// Its weight.
    pub grams: u32,
}

/// Takes a parcel.
#[pf::step(manual(Default))]
pub struct Parcel {
    /// What kind it is.
    pub r#type: String,
    #[cfg(false)]
    absent: Missing,
    /// How big it is.
    pub size: Size,
}

impl Default for Parcel {
    fn default() -> Self {
        Self {
            r#type: "letter".into(),
            size: Size { grams: 20 },
        }
    }
}

#[pf::step]
impl pf::Step for Parcel {
    fn prompt(&self, _: &pf::Cx) -> String {
        format!("A {}", self.r#type)
    }

    #[cfg(false)]
    fn on_enter(&mut self, _: &mut pf::Cx) -> pf::Result<()> {
        pf::go::<Missing>()
    }

    /// Say what it is.
    #[tool]
    async fn r#match(
        &mut self,
        r#type: &str,
        cx: &[u8],
        #[cfg(false)] absent: Missing,
    ) -> Fallible<pf::Route> {
        use counter::Counter as Next;

        self.r#type = std::future::ready(r#type.into()).await;
        self.size.grams = cx.len().to_string().parse()?;
        #[cfg(false)]
        pf::go::<Missing>();
        Ok(pf::go::<Next>())
    }

    /// Weigh it.
    #[pf::tool]
    fn weigh(&mut self, #[args] Size { grams }: Size) -> Fallible<Size> {
        self.size.grams = format!("{grams}0").parse()?;
        Ok(self.size.clone())
    }

    /// Shares its name with the one above, and is never compiled beside it.
    #[cfg(false)]
    #[tool]
    fn weigh(&self) {}
}

/// A step in another module.
pub mod counter {
    /// Ends the conversation.
    #[pf::step]
    pub struct Counter;

    #[pf::step]
    impl pf::LogicStep for Counter {
        fn run(&mut self, cx: &mut pf::Cx) -> pf::Result<pf::Route> {
            let parcel = cx.state::<super::Parcel>()?;
            Ok(pf::finish(format!(
                "{} of {} g",
                parcel.r#type, parcel.size.grams
            )))
        }
    }
}

/// A flow for discovery to find.
#[pf::flow(steps(Parcel, #[cfg(false)] Missing, counter::Counter))]
pub struct PostOffice;

#[pf::flow]
impl pf::Flow for PostOffice {
    fn model(&self) -> pf::Model {
        pf::Model::new("mock", "main")
    }
}

/// A step set, for flows of other crates.
pub mod identity;
