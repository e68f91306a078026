//! The body of a request. These bytes are frozen: a webhook has the same body on every attempt, in every release.

use serde_json::Value;

use super::data::members;
use super::event::on_the_wire;
use crate::{Envelope, Event};

impl Envelope {
    pub fn wrap(self, event: &Event) -> String {
        let kind = Value::from(event.event_type.as_str()).to_string();
        let time = on_the_wire(event.event_datetime);
        let data = event.data.as_str();
        match self {
            Self::Nested => {
                [r#"{"event_type":"#, &kind, r#","event_datetime":""#, &time, r#"","event_data":"#, data, "}"].concat()
            }
            Self::Standard => [r#"{"type":"#, &kind, r#","timestamp":""#, &time, r#"","data":"#, data, "}"].concat(),
            Self::Flat if event.data.is_array() => {
                format!(r#"{{"event":{kind},"eventId":"{}","data":{data}}}"#, event.event_id)
            }
            Self::Flat => flatten(format!(r#"{{"event":{kind},"eventId":"{}""#, event.event_id), data),
            Self::Raw => data.to_owned(),
        }
    }
}

/// Appends the members of `data` with the spacing that they had, leaving out those that the envelope has.
fn flatten(mut body: String, data: &str) -> String {
    body.reserve_exact(data.len());
    let mut from = 1;
    for member in members(data) {
        let to = member.value.as_ptr().addr() - data.as_ptr().addr() + member.value.len();
        if !member.is_named("event") && !member.is_named("eventId") {
            // Every member but the first comes with its own comma.
            body.push_str(if from == 1 { "," } else { "" });
            body.push_str(&data[from..to]);
        }
        from = to;
    }
    body + &data[from..]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::EventData;

    const ID: &str = "46804f32-101e-4702-8fbc-c2dbc4c2caec";

    fn wrap(envelope: Envelope, data: &str) -> String {
        envelope.wrap(&Event {
            event_id: ID.parse().unwrap(),
            event_type: "ação/\"x\"".into(),
            event_datetime: "2026-05-05T13:22:01Z".parse().unwrap(),
            data: EventData::trusted(data),
        })
    }

    #[test]
    fn the_bytes_of_each_envelope_are_frozen() {
        let data = r#"{"z":1.10, "n":"\u0000"}"#;
        assert_eq!(
            wrap(Envelope::Nested, data),
            r#"{"event_type":"ação/\"x\"","event_datetime":"2026-05-05T13:22:01Z","event_data":{"z":1.10, "n":"\u0000"}}"#
        );
        assert_eq!(
            wrap(Envelope::Standard, data),
            r#"{"type":"ação/\"x\"","timestamp":"2026-05-05T13:22:01Z","data":{"z":1.10, "n":"\u0000"}}"#
        );
        assert_eq!(
            wrap(Envelope::Flat, data),
            format!(r#"{{"event":"ação/\"x\"","eventId":"{ID}","z":1.10, "n":"\u0000"}}"#)
        );
        assert_eq!(wrap(Envelope::Raw, data), data);
    }

    #[test]
    fn the_flat_envelope_wins_over_members_of_its_own_names() {
        for (data, rest) in [
            ("{}", "}"),
            ("{ }", " }"),
            (r#"{"event":1}"#, "}"),
            (r#"{"event":1,"a":2,"event\u0049d":3}"#, r#","a":2}"#),
            (r#"{ "a" : {"event":1} , "eventId":"x", "b":2 }"#, r#", "a" : {"event":1}, "b":2 }"#),
        ] {
            assert_eq!(wrap(Envelope::Flat, data), format!(r#"{{"event":"ação/\"x\"","eventId":"{ID}"{rest}"#));
        }
    }
}
