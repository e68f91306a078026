//! Adding and editing an endpoint. What the form has no field for stays as it is.

mod values;
mod warnings;

use askama::Template;
use axum::Extension;
use axum::extract::Path;
use carteiro_api::Permission;
use carteiro_api::model::{Endpoint, Paging};

use self::values::{as_fields, changes, new_endpoint};
use crate::forms::edit::{Edited, digest};
use crate::pages::endpoints::page::after_saving;
use crate::pages::{PageResult, SignedIn, redirect, refused, render, require};
use crate::request::fields::Fields;
use crate::request::viewer::Viewer;
use crate::response::notice::Notice;
use crate::response::problem::Problem;

/// Of the catalogue's names, as boxes to tick.
const OFFERED: usize = 500;

#[derive(Template)]
#[template(path = "endpoints/form.html")]
struct FormPage<'a> {
    v: &'a Viewer,
    /// `None` for a new one.
    endpoint: Option<&'a Endpoint>,
    values: &'a Fields,
    profiles: Vec<String>,
    catalogue: Vec<String>,
    /// Saving again goes ahead in spite of them.
    warnings: Vec<String>,
    notice: Option<Notice>,
}

pub(crate) async fn blank(Extension(v): SignedIn) -> PageResult {
    let Some(tenant) = &v.tenant else { return redirect(&v.at("/tenants")) };
    Ok(render(FormPage::of(&v, None, &Fields::default().with("profile", &tenant.profile)).await?))
}

pub(crate) async fn filled(Extension(v): SignedIn, Path(key): Path<String>) -> PageResult {
    let endpoint = v.api.endpoint(v.caller(), &key).await?;
    let values = Edited::endpoint(&endpoint, as_fields(&endpoint)).open(&v).await?;
    Ok(render(FormPage::of(&v, Some(&endpoint), &values).await?))
}

pub(crate) async fn create(Extension(v): SignedIn) -> PageResult {
    let mut page = FormPage::of(&v, None, &v.form).await?;
    let create = async {
        let new = new_endpoint(v.tenant_key(), &v.form, &page.catalogue)?;
        if page.must_warn(Some(&new.url), new.event_types.as_deref()).await? {
            return Ok(None);
        }
        Ok::<_, Problem>(Some(v.api.add_endpoint(v.caller(), new).await?))
    };
    match create.await {
        Ok(Some(created)) => after_saving(&v, &created.endpoint, created.secret).await,
        Ok(None) => Ok(render(page)),
        Err(problem) => page.refuse(&problem),
    }
}

pub(crate) async fn update(Extension(v): SignedIn, Path(key): Path<String>) -> PageResult {
    let now = v.api.endpoint(v.caller(), &key).await?;
    let edit = Edited::endpoint(&now, as_fields(&now)).submitted(&v).await?;
    let mut page = FormPage::of(&v, Some(&now), &edit.values).await?;
    let update = async {
        let change = changes(&now, edit.unless_in_conflict()?, &page.catalogue)?;
        if page.must_warn(change.url.as_deref(), change.event_types.as_deref()).await? {
            return Ok(None);
        }
        Ok::<_, Problem>(Some(v.api.patch_endpoint(v.caller(), &key, change).await?))
    };
    match update.await {
        Ok(Some(saved)) => after_saving(&v, &saved, None).await,
        Ok(None) => Ok(render(page)),
        Err(problem) => page.refuse(&problem),
    }
}

impl<'a> FormPage<'a> {
    async fn of(v: &'a Viewer, endpoint: Option<&'a Endpoint>, values: &'a Fields) -> Result<Self, Problem> {
        require(v, Permission::Administer)?;
        let listed = v.api.profiles(v.caller(), Paging::FIRST).await?.data.into_iter().map(|profile| profile.name);
        let mut profiles: Vec<_> = listed.chain(values.get("profile").map(str::to_owned)).collect();
        profiles.sort();
        profiles.dedup();
        let catalogue = v.api.event_type_names(v.caller()).await?;
        Ok(Self { v, endpoint, values, profiles, catalogue, warnings: Vec::new(), notice: None })
    }

    /// Whether there are warnings that the user has not seen yet.
    async fn must_warn(&mut self, url: Option<&str>, event_types: Option<&[String]>) -> Result<bool, Problem> {
        self.warnings =
            warnings::unknown_types(self.v, self.endpoint, event_types.unwrap_or_default(), &self.catalogue);
        if let Some(url) = url {
            self.warnings.extend(warnings::same_url(self.v, self.endpoint, url).await?);
        }
        Ok(!self.warnings.is_empty() && self.values.text("warned") != self.warned())
    }

    fn warned(&self) -> String {
        digest(&self.warnings.concat())
    }

    fn refuse(self, problem: &Problem) -> PageResult {
        refused(problem, Ok(render(Self { notice: Some(problem.notice(self.v)), ..self })))
    }

    fn title(&self) -> &'static str {
        match self.endpoint {
            Some(_) => self.v.t("Edit endpoint", "Editar endpoint"),
            None => self.v.t("Add endpoint", "Novo endpoint"),
        }
    }

    fn back(&self) -> String {
        self.endpoint.map_or(self.v.link("/endpoints"), |endpoint| self.v.endpoint_link(&endpoint.endpoint_key, ""))
    }
}
