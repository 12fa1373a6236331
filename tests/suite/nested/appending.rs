//! `#[reduce(append)]` on each kind of collection.

use std::collections::{HashSet, LinkedList};

use picoflow::prelude::*;
use picoflow_testkit::{Conversation, MockModel};

use crate::support::*;

#[step]
struct Fork;

#[step]
impl LogicStep for Fork {
    async fn run(&mut self, cx: &mut Cx) -> Result<Route> {
        let keys = cx.user_message().map_or("", Message::text).split(' ');
        let branches = keys.map(|key| branch::<Gather>(key).message(key));
        let parallel = Parallel::all_or_nothing().branches(Vec::from_iter(branches));
        self.run_steps(cx, parallel).await?;
        Ok(direct("Joined"))
    }
}

#[step]
struct Gather {
    #[reduce(append)]
    list: Vec<String>,
    #[reduce(append)]
    set: HashSet<String>,
    /// It has no shortcut, and goes through JSON.
    #[reduce(append)]
    linked: LinkedList<String>,
}

#[step]
impl LogicStep for Gather {
    fn run(&mut self, cx: &mut Cx) -> Result<Route> {
        let item = cx.messages().last().map_or("", Message::text);
        if let Some(old) = item.strip_prefix('-') {
            self.list.retain(|each| each != old);
            self.set.remove(old);
            self.linked.extract_if(|each| each == old).for_each(drop);
        } else {
            self.list.push(item.into());
            self.set.insert(item.into());
            self.linked.push_back(item.into());
        }
        Ok(direct("Gathered"))
    }
}

flow_of!(Gathering: Fork, Gather);

#[tokio::test]
async fn every_collection_gets_each_branchs_additions_and_removals() {
    let mut chat = Conversation::new::<Gathering>(MockModel::new());
    chat.say("a b c").await;
    let Gather { list, set, linked } = chat.say("d -b e").await.state();
    assert_eq!(list, ["a", "c", "d", "e"]);
    assert_eq!(set, HashSet::from_iter(list.clone()));
    assert_eq!(Vec::from_iter(linked), list);
}
