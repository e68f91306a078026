//! E-mail to tenants about their endpoints. Notices wait in Postgres, so a mail server that is down only delays them.

mod error;
mod mailer;
mod server;
mod words;

use std::sync::Arc;
use std::time::Duration;

use carteiro_store::{Error, Letter, Store};
use error::MailError;
pub use mailer::Mailer;
use prometheus::{IntCounterVec, Registry, register_int_counter_vec_with_registry};
use tokio::sync::Semaphore;

use super::periodic::every;
use crate::Worker;

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// A tenant's notices are in one letter at a time, so its slow address keeps no other tenant's mail waiting.
const LETTERS_AT_ONCE: usize = 4;
/// Keeps a server that refuses everything from being asked more than twice a second.
const REST_AFTER_FAILURE: Duration = Duration::from_secs(2);
const SHORTEST_WAIT: Duration = Duration::from_secs(5);
const LONGEST_WAIT: Duration = Duration::from_secs(15 * 60);
/// An address that the server refuses for good may yet be mended, and so may the server's settings.
const WAIT_AFTER_PERMANENT_REFUSAL: Duration = Duration::from_secs(10 * 60);
const GIVE_UP_AFTER: Duration = Duration::from_secs(3 * 24 * 3600);
/// Where no mail server is set, notices must not gather for ever.
const KEPT_WITHOUT_A_SERVER: Duration = Duration::from_secs(24 * 3600);
const DROP_EVERY: Duration = Duration::from_secs(60);

const SENT: &str = "sent";
const FAILED: &str = "failed";
const ABANDONED: &str = "abandoned";

pub(crate) fn counters(registry: &Registry) -> Result<IntCounterVec, prometheus::Error> {
    let help = "E-mails that the mail server took, tries that failed, and e-mails that were given up.";
    let counters = register_int_counter_vec_with_registry!("carteiro_mails_total", help, &["outcome"], registry)?;
    for outcome in [SENT, FAILED, ABANDONED] {
        counters.with_label_values(&[outcome]).reset();
    }
    Ok(counters)
}

impl Worker {
    pub(crate) async fn send_mail(&self) {
        let Some(mailer) = &self.options.mailer else {
            return every(DROP_EVERY, "mail", || self.store.mail().drop_notices(KEPT_WITHOUT_A_SERVER)).await;
        };
        let outgoing = Arc::new(Outgoing {
            mailer: mailer.clone(),
            store: self.store.clone(),
            counters: self.mails.clone(),
            permits: Arc::new(Semaphore::new(LETTERS_AT_ONCE)),
        });
        tokio::join!(
            self.poll(LOOK_EVERY, "mail", || outgoing.send_all(|| self.store.mail().take())),
            self.poll(SHORTEST_WAIT, "mail to refused addresses", || outgoing
                .send_all(|| self.store.mail().take_owed())),
        );
    }
}

struct Outgoing {
    mailer: Mailer,
    store: Store,
    counters: IntCounterVec,
    permits: Arc<Semaphore>,
}

impl Outgoing {
    /// Starts sending every letter that `take` gives. False if it gives none.
    async fn send_all<Taking>(self: &Arc<Self>, take: impl Fn() -> Taking) -> Result<bool, Error>
    where
        Taking: Future<Output = Result<Option<Letter>, Error>>,
    {
        let mut found = false;
        while let Ok(permit) = self.permits.clone().acquire_owned().await {
            let Some(letter) = take().await? else { break };
            found = true;
            let outgoing = self.clone();
            tokio::spawn(async move {
                if let Err(error) = outgoing.send(&letter).await {
                    tracing::warn!(%error, "an e-mail's outcome could not be recorded, so it may be sent again");
                }
                drop(permit);
            });
        }
        Ok(found)
    }

    async fn send(&self, letter: &Letter) -> Result<(), Error> {
        let refusals = match self.mailer.send(letter).await {
            Ok(refusals) => refusals,
            Err(error) => return self.put_off(letter, error).await,
        };
        if !letter.addresses.is_empty() {
            self.count(SENT);
        }
        let mut still_owed = Vec::new();
        for refusal in refusals {
            let is_tried_again = !refusal.error.is_permanent();
            self.count(if is_tried_again { FAILED } else { ABANDONED });
            tracing::warn!(error = %refusal.error, is_tried_again, "one of an e-mail's addresses was refused");
            still_owed.extend(is_tried_again.then_some(refusal.address));
        }
        self.store.mail().mark_sent(letter, &still_owed, SHORTEST_WAIT).await
    }

    /// For a letter that nobody got. The wait is twice its age, so each is longer than the last.
    async fn put_off(&self, letter: &Letter, error: MailError) -> Result<(), Error> {
        self.count(FAILED);
        let shortest = if error.is_permanent() { WAIT_AFTER_PERMANENT_REFUSAL } else { SHORTEST_WAIT };
        let wait = (letter.age() * 2).clamp(shortest, LONGEST_WAIT);
        match self.store.mail().put_off(letter, wait, GIVE_UP_AFTER).await? {
            0 => tracing::warn!(%error, "an e-mail could not be sent, and will be tried again"),
            notices => {
                self.count(ABANDONED);
                tracing::error!(%error, notices, "an e-mail could not be sent for three days, and was given up");
            }
        }
        tokio::time::sleep(REST_AFTER_FAILURE).await;
        Ok(())
    }

    fn count(&self, outcome: &str) {
        self.counters.with_label_values(&[outcome]).inc();
    }
}
