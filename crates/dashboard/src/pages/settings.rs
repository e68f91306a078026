//! A tenant's own settings or, for an operator who has chosen none, the platform's certificates.

use askama::Template;
use axum::Extension;
use carteiro_api::Permission;
use carteiro_api::model::{Certificate, Paging, Tenant};

use crate::forms::edit::Edited;
use crate::forms::emails;
use crate::pages::{PageResult, SignedIn, redirect_with_flash, refused, render, require};
use crate::request::fields::Fields;
use crate::request::viewer::Viewer;
use crate::response::notice::Notice;
use crate::response::problem::Problem;

#[derive(Template)]
#[template(path = "settings.html")]
struct SettingsPage<'a> {
    v: &'a Viewer,
    tenant: &'a Tenant,
    values: &'a Fields,
    notice: Option<Notice>,
}

#[derive(Template)]
#[template(path = "certificates.html")]
struct CertificatesPage<'a> {
    v: &'a Viewer,
    certificates: Vec<Certificate>,
}

pub(crate) async fn show(Extension(v): SignedIn) -> PageResult {
    let Some(tenant) = &v.tenant else {
        return Ok(render(CertificatesPage {
            v: &v,
            certificates: v.api.certificates(v.caller(), Paging::FIRST).await?.data,
        }));
    };
    let values = &Edited::tenant(tenant, as_fields(tenant)).open(&v).await?;
    Ok(render(SettingsPage { v: &v, tenant, values, notice: Notice::of_redirect(&v) }))
}

pub(crate) async fn save(Extension(v): SignedIn) -> PageResult {
    require(&v, Permission::Own)?;
    let tenant = v.tenant.as_ref().ok_or(Problem::NoSuchPage)?;
    let edit = Edited::tenant(tenant, as_fields(tenant)).submitted(&v).await?;
    let save = async {
        let (form, key) = (edit.unless_in_conflict()?, tenant.tenant_key.to_string());
        let emails = emails::parse(form.text("notice_emails"));
        Ok::<_, Problem>(v.api.update_contact(v.caller(), &key, emails, form.text("language").to_owned()).await?)
    };
    match save.await {
        Ok(_) => redirect_with_flash(&v, &v.address(), "done", "settings"),
        Err(problem) => {
            let page = SettingsPage { v: &v, tenant, values: &edit.values, notice: Some(problem.notice(&v)) };
            refused(&problem, Ok(render(page)))
        }
    }
}

fn as_fields(tenant: &Tenant) -> Fields {
    Fields::default().with("notice_emails", tenant.notice_emails.join("\n")).with("language", &tenant.language)
}

impl SettingsPage<'_> {
    fn may_edit(&self) -> bool {
        self.v.caller().may(Permission::Own)
    }
}
