use carteiro_core::ClientId;
use carteiro_core::limits::check_name;
use carteiro_store::history::{Page, Paging};
use carteiro_store::tenants::{Application, ClientSecret};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::actions::{changed, new_credential, scan_error};
use crate::{Api, Caller, Error, Fault, Permission};

#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewApplication {
    /// A key or an alias. A tenant's own key implies it.
    pub tenant_key: Option<String>,
    #[schema(min_length = 1, max_length = 255)]
    pub name: String,
}

#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ApplicationChange {
    #[schema(min_length = 1, max_length = 255)]
    pub name: String,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct CreatedApplication {
    #[serde(flatten)]
    pub application: Application,
    /// Shown only this once.
    pub client_secret: String,
}

impl Api {
    pub(crate) async fn applications(
        &self,
        caller: &Caller,
        tenant_key: Option<&str>,
        paging: Paging,
    ) -> Result<Page<Application>, Error> {
        caller.require(Permission::Read)?;
        self.store().applications().list(self.list_scope(caller, tenant_key).await?, paging).await.map_err(scan_error)
    }

    pub(crate) async fn application(&self, caller: &Caller, client_id: &str) -> Result<Application, Error> {
        caller.require(Permission::Read)?;
        let found =
            self.store().applications().find(client_id.parse().map_err(|_| Fault::ApplicationNotFound)?).await?;
        Ok(found.filter(|application| caller.reaches(application.tenant_id)).ok_or(Fault::ApplicationNotFound)?)
    }

    pub(crate) async fn create_application(
        &self,
        caller: &Caller,
        new: NewApplication,
    ) -> Result<CreatedApplication, Error> {
        caller.require(Permission::Own)?;
        let tenant = self.one_tenant(caller, new.tenant_key.as_deref()).await?;
        check_name("name", &new.name)?;
        let (client_id, client_secret) = (ClientId::random(), new_credential("crt_client_"));
        let audit = caller.did("application.create", client_id, json!({}));
        let secret = made_by(caller, &client_secret);
        let created = self.store().applications().create(tenant, client_id, &new.name, secret, &audit).await?;
        Ok(CreatedApplication { application: created.ok_or(Fault::TenantNotFound)?, client_secret })
    }

    /// The old secret and its tokens end at once.
    pub(crate) async fn rotate_client_secret(
        &self,
        caller: &Caller,
        client_id: &str,
    ) -> Result<CreatedApplication, Error> {
        caller.require(Permission::Own)?;
        let client_id = self.application(caller, client_id).await?.client_id;
        let client_secret = new_credential("crt_client_");
        let audit = caller.did("application.rotate_secret", client_id, json!({}));
        let changed = self
            .store()
            .applications()
            .replace_client_secret(client_id, made_by(caller, &client_secret), &audit)
            .await?;
        Ok(CreatedApplication { application: changed.ok_or(Fault::ApplicationNotFound)?, client_secret })
    }

    pub(crate) async fn update_application(
        &self,
        caller: &Caller,
        client_id: &str,
        change: ApplicationChange,
    ) -> Result<Application, Error> {
        caller.require(Permission::Own)?;
        let client_id = self.application(caller, client_id).await?.client_id;
        check_name("name", &change.name)?;
        let audit = caller.did("application.update", client_id, changed(&[("name", true)]));
        Ok(self
            .store()
            .applications()
            .rename(client_id, &change.name, &audit)
            .await?
            .ok_or(Fault::ApplicationNotFound)?)
    }

    pub(crate) async fn delete_application(&self, caller: &Caller, client_id: &str) -> Result<(), Error> {
        caller.require(Permission::Own)?;
        let application = self.application(caller, client_id).await?;
        let audit = caller.did("application.delete", application.client_id, json!({}));
        if self.store().applications().delete(&application, &audit).await? {
            Ok(())
        } else {
            Err(Fault::ApplicationInUse.into())
        }
    }
}

fn made_by<'a>(caller: &Caller, text: &'a str) -> ClientSecret<'a> {
    ClientSecret { text, ends_with: caller.actor.key_id.zip(caller.expires_at()) }
}
