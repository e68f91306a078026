//! The API's errors, in the words of the pages.

use carteiro_api::{Error, Fault};
use carteiro_core::{Role, Status};

use super::Notice;
use crate::request::visit::Visit;
use crate::words::labels::is_field;

/// Faults that pass by themselves.
const TRANSIENT: [Fault; 4] = [Fault::BeingSent, Fault::EndpointLimited, Fault::TenantRateLimited, Fault::Busy];

impl Notice {
    /// With what to do, where the API leaves that out.
    pub fn of_error(v: &Visit, error: &Error) -> Self {
        let said = v.t(&error.description, &error.translation);
        let advice = match error.fault {
            Fault::Invalid | Fault::TooLarge => return Self::of_field(v, said),
            Fault::TooBroad | Fault::ArchiveTooBroad => {
                let advice =
                    v.t("Narrow it by dates, or by another filter.", "Restrinja-a por datas ou por outro filtro.");
                return Self::bad(v.t("The search took too long.", "A busca demorou demais."), advice);
            }
            Fault::Internal => {
                let advice = v.t("The cause is in the server's log.", "A causa está no log do servidor.");
                return Self::bad(v.t("Something failed on our side.", "Algo falhou do nosso lado."), advice);
            }
            Fault::BeingSent => {
                v.t("Refresh in a moment to see how it went.", "Atualize em instantes para ver o resultado.")
            }
            Fault::WebhookChanged => v.t(
                "This page shows it as it is now. Redeliver it if that is still wanted.",
                "Esta página o mostra como está agora. Reentregue se ainda for o caso.",
            ),
            Fault::WebhookNotFound if v.api.has_archive() => v.t(
                "Check the address. The archive does not have it either.",
                "Confira o endereço. Ele também não está no arquivo.",
            ),
            Fault::WebhookNotFound => v.t(
                "Check the address. An old webhook may have passed the time for which history is kept.",
                "Confira o endereço. Um webhook antigo pode ter passado do prazo de retenção.",
            ),
            Fault::EndpointNotFound => v.t(
                "It may have been deleted. Its webhooks are still under Events.",
                "Ele pode ter sido excluído. Os webhooks dele continuam em Eventos.",
            ),
            Fault::OtherTenant => {
                v.t("Sign in with a link or a key of that tenant.", "Entre com um link ou uma chave desse tenant.")
            }
            Fault::WrongRole => v.t("Ask someone who has such a role.", "Peça a alguém que tenha um desses papéis."),
            Fault::EndpointLimited | Fault::TenantRateLimited => {
                v.t("Try again in a moment.", "Tente de novo em instantes.")
            }
            _ => "",
        };
        let translated = reworded(said, |word| match error.fault {
            Fault::WrongRole => word.parse::<Role>().ok().map(|role| v.role(&role).to_owned()),
            Fault::NotCancellable => word.parse::<Status>().ok().map(|status| v.status(&status).text.to_lowercase()),
            _ => in_the_pages_words(v, word),
        });
        Self { is_transient: TRANSIENT.contains(&error.fault), ..Self::bad(translated, advice) }
    }

    /// `said` starts with a field's path, such as `oauth2.token_url` or `event_types[2]`.
    fn of_field(v: &Visit, said: &str) -> Self {
        let (path, reason) = said.split_once(' ').unwrap_or((said, ""));
        let steps: Vec<_> = path.split(['.', '[', ']']).filter(|step| !step.is_empty()).collect();
        // Below these come the user's own names, which may look like the API's.
        let own_names_from = steps.iter().position(|step| ["filter", "headers", "parameters"].contains(step));
        let fields = steps.iter().take_while(|step| is_field(step)).count();
        let fields = own_names_from.map_or(fields, |at| fields.min(at + 1));
        let Some(field) = steps[..fields].last() else { return Self::bad(said, "") };
        let place = match steps[fields..].join(".") {
            rest if rest.is_empty() => rest,
            rest => rest.parse::<u16>().map_or(format!(" ({rest})"), |index| format!(" (#{})", u32::from(index) + 1)),
        };
        let quotes_the_user = ["filter", "template"].contains(&steps[0]);
        let reason = reworded(reason, |word| in_the_pages_words(v, word).filter(|_| !quotes_the_user));
        let title = format!("{}“{}”{place} {reason}", v.t("", "O campo "), v.label(field));
        Self { field: Some((*field).to_owned()), ..Self::bad(title, "") }
    }
}

/// For a word of an error that the pages do not use. A field whose name is one plain word may be meant as that word.
fn in_the_pages_words(v: &Visit, word: &str) -> Option<String> {
    match word {
        "Carteiro" => Some(v.brand().to_owned()),
        "header" => Some(v.t("header", "cabeçalho").to_owned()),
        "headers" => Some(v.t("headers", "cabeçalhos").to_owned()),
        "oauth2" => Some(v.label(word).to_owned()),
        _ => (word.contains('_') && is_field(word)).then(|| format!("“{}”", v.label(word))),
    }
}

fn reworded(text: &str, other: impl Fn(&str) -> Option<String>) -> String {
    let is_mark = |character: char| !character.is_alphanumeric() && character != '_';
    let reword = |piece: &str| {
        let word = piece.trim_end_matches(is_mark);
        other(word).unwrap_or_else(|| word.to_owned()) + &piece[word.len()..]
    };
    text.split_inclusive(is_mark).map(reword).collect()
}
