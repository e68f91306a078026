//! The kinds of job that a page can start.

use carteiro_api::Permission;

use crate::pages::webhooks::list::MISSED;
use crate::request::visit::Visit;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Work {
    Replay,
    Backfill,
    Cancel,
    Withdraw,
}

impl Work {
    /// Each has the last segment of its page's path.
    pub fn of(v: &Visit) -> Self {
        match v.path.rsplit('/').next() {
            Some("backfill") => Self::Backfill,
            Some("cancel") => Self::Cancel,
            Some("withdraw") => Self::Withdraw,
            _ => Self::Replay,
        }
    }

    pub fn permission(self) -> Permission {
        match self {
            Self::Replay => Permission::Replay,
            Self::Backfill | Self::Cancel => Permission::Administer,
            Self::Withdraw => Permission::Operate,
        }
    }

    /// The statuses that it takes, of those chosen. `None` is any.
    pub fn statuses(self, chosen: &str) -> Option<String> {
        match self {
            _ if !chosen.is_empty() => Some(chosen.to_owned()),
            Self::Replay => Some(MISSED.to_owned()),
            Self::Cancel => Some("on_queue,pending_shipment".to_owned()),
            Self::Backfill | Self::Withdraw => None,
        }
    }

    pub fn sends(self) -> bool {
        matches!(self, Self::Replay | Self::Backfill)
    }

    pub fn title(self, v: &Visit) -> &'static str {
        match self {
            Self::Replay => v.t("Replay webhooks", "Reenviar webhooks"),
            Self::Backfill => v.t("Send past events", "Enviar eventos anteriores"),
            Self::Cancel => v.t("Cancel webhooks", "Cancelar webhooks"),
            Self::Withdraw => v.t("Withdraw events", "Retirar eventos"),
        }
    }

    pub fn verb(self, v: &Visit) -> &'static str {
        self.title(v).split(' ').next().unwrap_or_default()
    }

    pub fn counted(self, v: &Visit, &count: &i64) -> String {
        let [one, many] = match self {
            Self::Replay | Self::Cancel => ["webhook", "webhooks"],
            Self::Backfill | Self::Withdraw => [v.t("event", "evento"), v.t("events", "eventos")],
        };
        format!("{} {} {}", if count == 1 { one } else { many }, v.t("to", "para"), self.verb(v).to_lowercase())
    }

    /// What an earlier job may have taken out of the count.
    pub fn left_out(self, v: &Visit) -> Option<&'static str> {
        match self {
            Self::Replay => Some(v.t(
                "Webhooks that are already on the queue, as after an earlier replay, are not counted.",
                "Webhooks que já estão na fila, como após um reenvio anterior, não são contados.",
            )),
            Self::Backfill => Some(v.t(
                "Events that the endpoint already has a webhook for are not counted. If those failed, replay them.",
                "Eventos para os quais o endpoint já tem webhook não são contados. Se eles falharam, reenvie-os.",
            )),
            Self::Cancel | Self::Withdraw => None,
        }
    }

    pub fn explanation(self, v: &Visit, &is_ticked: &bool) -> &'static str {
        match self {
            Self::Replay if is_ticked => v.t(
                "A replay puts webhooks back on the queue, at the start of their schedule, even if they were delivered. It skips tests, and the cancelled, expired and withdrawn.",
                "O reenvio em lote recoloca webhooks na fila, no início do cronograma, mesmo os já entregues. Testes, cancelados, expirados e retirados ficam de fora.",
            ),
            Self::Replay => v.t(
                "A replay puts webhooks back on the queue, at the start of their schedule. Unless another status is chosen, it takes the failed and those pending a retry. It skips tests, and the cancelled, expired and withdrawn.",
                "O reenvio em lote recoloca webhooks na fila, no início do cronograma. Se nenhum outro status for escolhido, ele pega os que falharam ou aguardam reenvio. Testes, cancelados, expirados e retirados ficam de fora.",
            ),
            Self::Backfill => v.t(
                "This endpoint gets each stored event that it would get today and has no webhook for, such as those from before it was added. Fresh events go first.",
                "Este endpoint recebe cada evento guardado que receberia hoje e para o qual não tem webhook, como os de antes do cadastro dele. Os eventos novos têm prioridade.",
            ),
            Self::Cancel => v.t(
                "The unfinished webhooks get no more automatic attempts, and replays skip them. Each can still be redelivered by hand.",
                "Os webhooks pendentes não terão mais tentativas automáticas, e reenvios em lote os ignoram. Ainda será possível reentregar cada um à mão.",
            ),
            Self::Withdraw => v.t(
                "Each event is withdrawn for all its endpoints. Its unfinished webhooks are cancelled, and nobody can ever send them again, even by hand. This cannot be undone. Pause them first, so that none leaves meanwhile.",
                "Cada evento é retirado para todos os endpoints. Os webhooks pendentes dele são cancelados, e ninguém mais poderá enviá-los, nem à mão. Não há como desfazer. Pause-os antes, para que nenhum saia nesse meio-tempo.",
            ),
        }
    }
}
