//! What an e-mail says, in English and in Brazilian Portuguese.

use carteiro_core::Notice;
use carteiro_core::event_type::{ENDPOINT_DISABLED, ENDPOINT_RECOVERED};
use carteiro_store::Letter;

/// English, and then Portuguese.
#[derive(Clone, Copy)]
struct Words(&'static str, &'static str);

impl Words {
    fn of(self, letter: &Letter) -> &'static str {
        if letter.language == "pt-BR" { self.1 } else { self.0 }
    }
}

/// A message, ready to send.
pub(super) struct Text {
    pub subject: String,
    pub body: String,
}

/// What happened, and what to do about it.
struct News {
    happened: Words,
    advice: Words,
}

const ENDPOINT: Words = Words("Endpoint", "Endpoint");
const SEVERAL: Words = Words("notices about your webhook endpoints", "avisos sobre seus endpoints de webhook");
const DESCRIPTION: Words = Words("Description", "Descrição");
const SINCE: Words = Words("Failing since", "Falhando desde");
const ERROR: Words = Words("Last error", "Último erro");
const PAGE: Words = Words("Details", "Detalhes");

fn news(event_type: &str) -> News {
    match event_type {
        ENDPOINT_RECOVERED => News {
            happened: Words("Webhook endpoint recovered", "Endpoint de webhook recuperado"),
            advice: Words(
                "It answers again. Webhooks that were waiting will be retried. To get those that ran out of attempts, \
                 replay them in the dashboard.",
                "Ele voltou a responder. Os webhooks que aguardavam serão tentados de novo. Para receber os que esgotaram \
                 as tentativas, reenvie-os pelo painel.",
            ),
        },
        ENDPOINT_DISABLED => News {
            happened: Words("Webhook endpoint disabled", "Endpoint de webhook desativado"),
            advice: Words(
                "Nothing is sent to it now, and its webhooks are kept. Fix the receiver, and then enable the endpoint in \
                 the dashboard.",
                "Nada é enviado a ele agora, e seus webhooks ficam guardados. Corrija o receptor e depois ative o \
                 endpoint no painel.",
            ),
        },
        _ => News {
            happened: Words("Webhook endpoint failing", "Endpoint de webhook com falhas"),
            advice: Words(
                "Check that the receiver is up and answers with a 2xx status. Its webhooks are kept, and retried on their \
                 schedule.",
                "Verifique se o receptor está no ar e responde com status 2xx. Seus webhooks ficam guardados, e são \
                 tentados de novo conforme o cronograma.",
            ),
        },
    }
}

/// `None` if there is nothing to tell.
pub(super) fn write(letter: &Letter, link: Option<&str>) -> Option<Text> {
    let notices = letter.notices();
    let subject = match &notices[..] {
        [] => return None,
        [(event_type, notice)] => format!("{}: {}", news(event_type).happened.of(letter), notice.origin),
        several => format!("{} {}", several.len(), SEVERAL.of(letter)),
    };
    let paragraphs: Vec<_> =
        notices.iter().map(|(event_type, notice)| paragraph(letter, event_type, notice, link)).collect();
    Some(Text { subject: format!("{subject} ({})", one_line(&letter.name)), body: paragraphs.join("\n\n") + "\n" })
}

fn paragraph(letter: &Letter, event_type: &str, notice: &Notice, link: Option<&str>) -> String {
    let (tenant_key, endpoint_key) = (notice.tenant_key.to_string(), notice.endpoint_key.to_string());
    let facts = [
        (ENDPOINT, Some(endpoint_key.clone())),
        (DESCRIPTION, notice.description.clone()),
        (SINCE, notice.failing_since.map(|since| since.format("%Y-%m-%d %H:%M:%S UTC").to_string())),
        (ERROR, notice.last_error.clone()),
        (PAGE, link.map(|link| fill_link(link, &tenant_key, &endpoint_key))),
    ];
    let line = |(name, value): (Words, Option<String>)| Some(format!("  {}: {}\n", name.of(letter), one_line(&value?)));
    let News { happened, advice } = news(event_type);
    let facts: String = facts.into_iter().filter_map(line).collect();
    format!("{}: {}\n{facts}{}", happened.of(letter), notice.origin, advice.of(letter))
}

pub(super) fn fill_link(link: &str, tenant_key: &str, endpoint_key: &str) -> String {
    link.replace("{tenant_key}", tenant_key).replace("{endpoint_key}", endpoint_key)
}

/// So that a user's text cannot pass for a line of ours.
fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
