//! The built-in `#[reduce(..)]` functions. Each adds one branch's change, from `before` to `after`,
//! to `total`, which starts as the value at the fork.

use std::ops::{Add, Sub};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

pub fn sum<T>(total: &mut T, before: &T, after: &T) -> serde_json::Result<()>
where
    T: Copy + PartialOrd + Add<Output = T> + Sub<Output = T>,
{
    // An unsigned type cannot hold a negative difference.
    *total = if after >= before { *total + (*after - *before) } else { *total - (*before - *after) };
    Ok(())
}

pub fn append<T>(total: &mut T, before: &T, after: &T) -> serde_json::Result<()>
where
    T: IntoIterator + Serialize + DeserializeOwned,
{
    let (mut items, mut added): (Vec<Value>, Vec<Value>) = (convert(total)?, convert(after)?);
    for old in convert::<Vec<Value>>(before)? {
        // An old item is either still there, and then not new, or the branch removed it.
        let list = if added.contains(&old) { &mut added } else { &mut items };
        if let Some(position) = list.iter().position(|item| *item == old) {
            list.remove(position);
        }
    }
    items.append(&mut added);
    *total = convert(&items)?;
    Ok(())
}

pub fn merge<T: Serialize + DeserializeOwned>(total: &mut T, before: &T, after: &T) -> serde_json::Result<()> {
    let [mut entries, before, after]: [Map<String, Value>; 3] = [convert(total)?, convert(before)?, convert(after)?];
    entries.retain(|key, _| after.contains_key(key) || !before.contains_key(key));
    entries.extend(after.into_iter().filter(|(key, value)| before.get(key) != Some(value)));
    *total = convert(&entries)?;
    Ok(())
}

fn convert<T: DeserializeOwned>(value: &impl Serialize) -> serde_json::Result<T> {
    serde_json::from_value(serde_json::to_value(value)?)
}
