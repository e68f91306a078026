//! What a redelivery may cost, and what came of one.

use carteiro_core::{Outcome, Status};

use super::WebhookPage;
use crate::response::notice::Notice;

impl WebhookPage<'_> {
    /// A redelivery that fails takes the place of an automatic attempt.
    pub(super) fn cost_of_failing(&self) -> Option<String> {
        Some(match self.attempts_left.filter(|_| self.may_redeliver())? {
            1 => self.v.t(
                "Only one attempt is left. If a redelivery fails, it uses that up: the webhook fails and is not retried.",
                "Resta só uma tentativa. Se a reentrega falhar, ela a consome: o webhook falha e não é mais reenviado.",
            ).to_owned(),
            left => self.v.language.pick(
                format!("A redelivery that fails uses up one of the {left} retries that are left."),
                format!("Uma reentrega que falha consome uma das {left} tentativas automáticas que restam."),
            ),
        })
    }

    pub(super) fn is_last_chance(&self) -> bool {
        self.may_redeliver() && self.attempts_left == Some(1)
    }

    pub(super) fn redelivered(&self) -> Option<Notice> {
        let v = self.v;
        let attempt = self.attempts.iter().find(|attempt| v.flash.text("attempt").parse() == Ok(attempt.number))?;
        let mut notice = Notice::of_attempt(v, attempt, v.t("The redelivery failed", "A reentrega falhou"));
        let outlook = match self.attempts_left {
            _ if attempt.outcome == Outcome::Success => return Some(notice),
            Some(left) => format!("{}: {left}.", v.t("Retries left", "Tentativas automáticas restantes")),
            None if self.webhook.status == Status::Sent => v
                .t("Only an earlier attempt reached the receiver.", "Só uma tentativa anterior chegou ao receptor.")
                .to_owned(),
            None => v.t("No retry follows.", "Não haverá nova tentativa automática.").to_owned(),
        };
        notice.detail = format!("{} {outlook}", notice.detail);
        Some(notice)
    }
}
