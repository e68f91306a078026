//! Names by which a publisher narrows an event to some of a tenant's endpoints.

use crate::Invalid;
use crate::limits::{check_name, too_many};

pub const MOST: usize = 10;

/// Checks an endpoint's or an event's channels, and gives them as they are stored.
pub fn parse(given: &[String]) -> Result<Vec<String>, Invalid> {
    if given.len() > MOST {
        return Err(too_many("channels", MOST));
    }
    let mut channels = Vec::new();
    for (index, name) in given.iter().map(|name| name.trim().to_owned()).enumerate() {
        check_name(&format!("channels[{index}]"), &name)?;
        if !channels.contains(&name) {
            channels.push(name);
        }
    }
    Ok(channels)
}

/// An endpoint with no channels gets every event. One that has some gets only the events that share one.
pub fn admit(of_endpoint: &[String], of_event: &[String]) -> bool {
    of_endpoint.is_empty() || of_endpoint.iter().any(|name| of_event.contains(name))
}
