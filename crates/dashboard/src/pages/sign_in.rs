use std::sync::Arc;

use askama::Template;
use axum::Extension;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use carteiro_api::{Error, Fault, Session};
use carteiro_store::management::Guest;
use chrono::TimeDelta;

use super::{Outcome, SignedIn, redirect, render};
use crate::cookies;
use crate::notice::Notice;
use crate::visit::Visit;

type Anyone = Extension<Arc<Visit>>;

#[derive(Template)]
#[template(path = "sign_in.html")]
struct KeyPage<'a> {
    v: &'a Visit,
    notice: Option<Notice>,
}

#[derive(Template)]
#[template(path = "link.html")]
struct LinkPage<'a> {
    v: &'a Visit,
    guest: Guest,
}

pub(crate) async fn key_form(Extension(v): Anyone) -> Outcome {
    Ok(render(KeyPage { v: &v, notice: Notice::of_redirect(&v) }))
}

pub(crate) async fn by_key(Extension(v): Anyone) -> Outcome {
    let error = match v.api.sign_in_by_key(v.form.text("key")).await {
        Ok(token) => return enter(&v, &token),
        Err(error) => error,
    };
    let notice = match error.fault {
        Fault::NoValidKey => Notice::bad(
            v.t("That key is not valid.", "Essa chave não é válida."),
            v.t(
                "Check that it was copied whole, and is not revoked.",
                "Confira se foi copiada inteira e se não foi revogada.",
            ),
        ),
        _ => Notice::of_error(&v, &error),
    };
    Ok((error.status(), render(KeyPage { v: &v, notice: Some(notice) })).into_response())
}

/// Uses nothing up, since chat programs open a link to preview it.
pub(crate) async fn link_form(Extension(v): Anyone) -> Outcome {
    match v.api.link_guest(v.query.text("token")).await {
        Ok(guest) => Ok(render(LinkPage { v: &v, guest })),
        Err(error) => link_refused(&v, error),
    }
}

pub(crate) async fn by_link(Extension(v): Anyone) -> Outcome {
    match v.api.sign_in_by_link(v.query.text("token")).await {
        Ok(token) => enter(&v, &token),
        Err(error) => link_refused(&v, error),
    }
}

pub(crate) async fn sign_out(Extension(v): SignedIn) -> Outcome {
    v.api.sign_out(&v.session_token).await?;
    let mut response = redirect("/dashboard/sign-in?done=signed_out")?;
    cookies::set(&v.api, &mut response, cookies::SESSION, "", TimeDelta::zero());
    Ok(response)
}

fn link_refused(v: &Visit, error: Error) -> Outcome {
    if error.fault != Fault::NoValidKey {
        return Err(error.into());
    }
    let notice = Notice::bad(
        v.t("This link was already used or has expired.", "Este link já foi usado ou expirou."),
        v.t("Ask whoever sent it for a new one.", "Peça um novo a quem o enviou."),
    );
    Ok((StatusCode::GONE, render(KeyPage { v, notice: Some(notice) })).into_response())
}

fn enter(v: &Visit, token: &str) -> Outcome {
    let next = v.query.text("next");
    let is_ours = next.strip_prefix("/dashboard").is_some_and(|rest| rest.starts_with(['/', '?']))
        && next.bytes().all(|byte| byte.is_ascii_graphic());
    let mut response = redirect(if is_ours { next } else { "/dashboard" })?;
    cookies::set(&v.api, &mut response, cookies::SESSION, token, Session::LIFETIME);
    Ok(response)
}
