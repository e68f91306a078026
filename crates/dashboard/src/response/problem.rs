//! Why a page cannot be shown. A handler returns one, and the layer that knows the viewer draws it.

use askama::Template;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use carteiro_api::Fault;

use crate::request::fields::Fields;
use crate::request::viewer::Viewer;
use crate::request::visit::{FORM_BYTES, FORM_SECONDS, Visit};
use crate::response::notice::Notice;
use crate::response::render::render;

#[derive(Clone)]
pub(crate) enum Problem {
    Refused(carteiro_api::Error),
    NoSuchPage,
    Forged,
    FormPastLimits,
    /// With what a colleague has saved in the fields that this form also changes.
    Conflict(Fields),
    /// With the boxes that a refusal emptied, and that are still empty.
    NotRetyped(Vec<String>),
}

#[derive(Template)]
#[template(path = "layout/problem.html")]
struct ProblemPage<'a> {
    v: &'a Viewer,
    notice: Notice,
}

#[derive(Template)]
#[template(path = "layout/problem_signed_out.html")]
struct SignedOutProblemPage<'a> {
    v: &'a Visit,
    notice: Notice,
}

impl Problem {
    pub fn status(&self) -> StatusCode {
        match self {
            Self::Refused(error) => error.status(),
            Self::NoSuchPage => StatusCode::NOT_FOUND,
            Self::Forged => StatusCode::FORBIDDEN,
            Self::FormPastLimits => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Conflict(_) => StatusCode::CONFLICT,
            Self::NotRetyped(_) => StatusCode::BAD_REQUEST,
        }
    }

    pub fn notice(&self, v: &Visit) -> Notice {
        match self {
            Self::Refused(error) => Notice::of_error(v, error),
            Self::NoSuchPage => Notice::bad(
                v.t("Page not found", "Página não encontrada"),
                v.t("Check the address, or start from Events.", "Confira o endereço ou comece por Eventos."),
            ),
            Self::Forged => Notice::bad(
                v.t("The form was not accepted", "O formulário não foi aceito"),
                v.t(
                    "It came from another site or from an earlier session, and changed nothing. Reload its page and try again.",
                    "Ele veio de outro site ou de uma sessão anterior, e nada mudou. Recarregue a página e tente de novo.",
                ),
            ),
            Self::FormPastLimits => Notice::bad(
                v.t("The form was too large or too slow", "O formulário era grande ou lento demais"),
                &format!("{}: {} KiB, {FORM_SECONDS} s.", v.t("Limits", "Limites"), FORM_BYTES >> 10),
            ),
            Self::Conflict(theirs) => {
                let title = v.t(
                    "Nothing was saved: the same field was changed after this form was opened.",
                    "Nada foi salvo: o mesmo campo foi alterado depois que este formulário foi aberto.",
                );
                let now = |name| match theirs.get(name) {
                    Some(value) => format!("{} {} “{value:.300}”. ", v.label(name), v.t("is now", "agora é")),
                    None => format!("{}: {}. ", v.label(name), v.t("changed", "alterado")),
                };
                let advice = v.t("Save again to replace it with yours.", "Salve de novo para trocar pelo seu.");
                Notice::bad(title, &(theirs.names().map(now).collect::<String>() + advice))
            }
            Self::NotRetyped(names) => {
                let title = v.t("Nothing was saved. Type these again:", "Nada foi salvo. Digite de novo:");
                let labels: Vec<_> = names.iter().map(|name| format!("“{}”", v.label(name))).collect();
                Notice { field: names.first().cloned(), ..Notice::bad(format!("{title} {}.", labels.join(", ")), "") }
            }
        }
    }

    pub fn page(&self, v: &Viewer) -> Response {
        (self.status(), render(ProblemPage { v, notice: self.notice(v) })).into_response()
    }

    pub fn signed_out_page(&self, v: &Visit) -> Response {
        (self.status(), render(SignedOutProblemPage { v, notice: self.notice(v) })).into_response()
    }
}

impl From<carteiro_api::Error> for Problem {
    fn from(error: carteiro_api::Error) -> Self {
        Self::Refused(error)
    }
}

impl From<carteiro_core::Invalid> for Problem {
    fn from(invalid: carteiro_core::Invalid) -> Self {
        Self::Refused(invalid.into())
    }
}

impl From<Fault> for Problem {
    fn from(fault: Fault) -> Self {
        Self::Refused(fault.into())
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.status(), axum::Extension(self)).into_response()
    }
}
