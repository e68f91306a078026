//! What an e-mail says, in English and in Brazilian Portuguese.

use carteiro_core::Notice;
use carteiro_core::event_type::{ENDPOINT_DISABLED, ENDPOINT_RECOVERED};
use carteiro_store::Letter;

/// A text in each language.
type Words = [&'static str; 2];

const SEVERAL: Words = ["notices about your webhook endpoints", "avisos sobre seus endpoints de webhook"];
const DESCRIPTION: Words = ["Description", "Descrição"];
const SINCE: Words = ["Failing since", "Falhando desde"];
const ERROR: Words = ["Last error", "Último erro"];
const PAGE: Words = ["Details", "Detalhes"];

/// What happened, and what to do about it.
fn news(event_type: &str) -> (Words, Words) {
    match event_type {
        ENDPOINT_RECOVERED => (
            ["Webhook endpoint recovered", "Endpoint de webhook recuperado"],
            [
                "It answers again. Webhooks that were waiting will be retried. To get those that ran out of attempts, \
                 replay them in the dashboard.",
                "Ele voltou a responder. Os webhooks que aguardavam serão tentados de novo. Para receber os que esgotaram \
                 as tentativas, reenvie-os pelo painel.",
            ],
        ),
        ENDPOINT_DISABLED => (
            ["Webhook endpoint disabled", "Endpoint de webhook desativado"],
            [
                "Nothing is sent to it now, and its webhooks are kept. Fix the receiver, and then enable the endpoint in \
                 the dashboard.",
                "Nada é enviado a ele agora, e seus webhooks ficam guardados. Corrija o receptor e depois ative o \
                 endpoint no painel.",
            ],
        ),
        _ => (
            ["Webhook endpoint failing", "Endpoint de webhook com falhas"],
            [
                "Check that the receiver is up and answers with a 2xx status. Its webhooks are kept, and retried on their \
                 schedule.",
                "Verifique se o receptor está no ar e responde com status 2xx. Seus webhooks ficam guardados, e são \
                 tentados de novo conforme o cronograma.",
            ],
        ),
    }
}

/// The subject and the text, unless there is nothing to tell.
pub(crate) fn write(letter: &Letter, public_url: Option<&str>) -> Option<(String, String)> {
    let (language, notices) = (usize::from(letter.language == "pt-BR"), letter.notices());
    let subject = match &notices[..] {
        [] => return None,
        [(event_type, notice)] => format!("{}: {}", news(event_type).0[language], notice.origin),
        several => format!("{} {}", several.len(), SEVERAL[language]),
    };
    let each: Vec<_> = notices.iter().map(|(kind, notice)| paragraph(kind, notice, language, public_url)).collect();
    Some((format!("{subject} ({})", one_line(&letter.name)), each.join("\n\n") + "\n"))
}

fn paragraph(event_type: &str, notice: &Notice, language: usize, public_url: Option<&str>) -> String {
    let facts = [
        (["Endpoint"; 2], Some(notice.endpoint_key.to_string())),
        (DESCRIPTION, notice.description.clone()),
        (SINCE, notice.failing_since.map(|since| since.format("%Y-%m-%d %H:%M:%S UTC").to_string())),
        (ERROR, notice.last_error.clone()),
        (PAGE, public_url.map(|base| format!("{base}/dashboard/endpoints/{}", notice.endpoint_key))),
    ];
    let line = |(name, value): (Words, Option<String>)| Some(format!("  {}: {}\n", name[language], one_line(&value?)));
    let (happened, advice) = news(event_type);
    let facts: String = facts.into_iter().filter_map(line).collect();
    format!("{}: {}\n{facts}{}", happened[language], notice.origin, advice[language])
}

/// So that a user's text cannot pass for a line of ours.
fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
