//! E-mail to tenants about their endpoints. Notices wait in Postgres, so a mail server that is down only delays them.

mod mailer;
mod words;

use std::time::Duration;

use carteiro_store::Error;
pub use mailer::Mailer;
use prometheus::{IntCounterVec, Registry, register_int_counter_vec_with_registry};

use super::periodic::every;
use crate::Worker;

const TRY_AGAIN_IN: Duration = Duration::from_secs(5);
/// An address that the server refuses for good may yet be mended, and so may the server's settings.
const REFUSED_FOR: Duration = Duration::from_secs(600);
/// Where no mail server is set, notices must not gather for ever.
const KEPT_WITHOUT_A_SERVER: Duration = Duration::from_secs(24 * 3600);

pub(crate) fn counters(registry: &Registry) -> Result<IntCounterVec, prometheus::Error> {
    let help = "E-mails that the mail server took, or did not.";
    let counters = register_int_counter_vec_with_registry!("carteiro_mails_total", help, &["outcome"], registry)?;
    for outcome in ["sent", "failed"] {
        counters.with_label_values(&[outcome]).reset();
    }
    Ok(counters)
}

impl Worker {
    pub(crate) async fn send_mail(&self) {
        match &self.options.mailer {
            Some(mailer) => every(Duration::from_millis(500), "mail", || self.send_letters(mailer)).await,
            None => {
                every(Duration::from_secs(60), "mail", || self.store.mail().drop_notices(KEPT_WITHOUT_A_SERVER)).await
            }
        }
    }

    async fn send_letters(&self, mailer: &Mailer) -> Result<(), Error> {
        while let Some(letter) = self.store.mail().take().await? {
            match mailer.send(&letter).await {
                Ok(()) => {
                    self.mails.with_label_values(&["sent"]).inc();
                    self.store.mail().mark_sent(&letter).await?;
                }
                Err(error) => {
                    self.mails.with_label_values(&["failed"]).inc();
                    tracing::warn!(%error, "an e-mail could not be sent, and will be tried again");
                    let wait = if error.is_permanent() { REFUSED_FOR } else { TRY_AGAIN_IN };
                    return self.store.mail().put_off(&letter, wait).await;
                }
            }
        }
        Ok(())
    }
}
