//! `carteiro backfill`.

use anyhow::Result;
use uuid::Uuid;

use crate::Finding;
use crate::api::Connection;
use crate::history::{given, present, time_or_age};
use crate::jobs::{Launch, Request, Work};

const WORK: Work = Work { doing: "Backfilling", noun: "event", done: "queued for the endpoint" };

#[derive(clap::Args)]
pub struct Backfill {
    /// The endpoint's key
    #[arg(long, alias = "endpoint-key", value_name = "KEY")]
    endpoint: Uuid,
    /// Events recorded at or after this: 2026-05-05, 2026-05-05T13:00:00-03:00, or an age such as 7d. UTC if it names
    /// no zone
    #[arg(long, alias = "created-after", value_name = "TIME", value_parser = time_or_age)]
    since: String,
    /// Recorded at or before this, in the same forms. A date includes its whole day
    #[arg(long, alias = "created-before", value_name = "TIME", value_parser = time_or_age)]
    until: Option<String>,
    /// An event type, or a prefix such as 'payment.*'
    #[arg(long, alias = "type", value_name = "TYPE", value_parser = given)]
    event_type: Option<String>,
    #[command(flatten)]
    launch: Launch,
    #[command(flatten)]
    connection: Connection,
}

impl Backfill {
    pub(crate) async fn run(self) -> Result<Finding> {
        let (api, endpoint) = (self.connection.open()?, self.endpoint.to_string());
        let filters = present([
            ("created_after", &Some(self.since)),
            ("created_before", &self.until),
            ("event_type", &self.event_type),
        ]);
        let path = ["endpoints", &endpoint, "backfill"];
        self.launch.run(&api, &path, Request::new(&filters), &WORK, self.connection.json).await
    }
}
