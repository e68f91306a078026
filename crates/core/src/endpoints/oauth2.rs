//! How an endpoint gets its bearer tokens: OAuth 2.0's client credentials grant.

use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::credentials::exposed;
use crate::Invalid;

const MOST_CHARS: usize = 2048;

/// The client credentials grant. Each attempt sends its token as `Authorization: Bearer`.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct OAuth2 {
    /// `https`, at a public address, unless the settings allow more.
    #[schema(max_length = 2048)]
    pub token_url: String,
    #[schema(min_length = 1, max_length = 2048)]
    pub client_id: String,
    /// Never shown again.
    #[serde(serialize_with = "exposed")]
    #[schema(value_type = String, min_length = 1, max_length = 2048)]
    pub client_secret: SecretString,
    /// Names, with spaces between them.
    #[schema(max_length = 2048)]
    pub scope: Option<String>,
    #[schema(max_length = 2048)]
    pub audience: Option<String>,
    /// `basic` by default.
    pub auth: Option<ClientAuth>,
}

/// Where the token request carries the client's id and secret.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ClientAuth {
    #[default]
    Basic,
    Body,
}

/// An endpoint's `oauth2`, without its secret.
#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct ShownOAuth2 {
    pub token_url: String,
    pub client_id: String,
    pub scope: Option<String>,
    pub audience: Option<String>,
    pub auth: ClientAuth,
}

impl OAuth2 {
    /// With no white space around a value, and no empty one. `check_url` gives the URL as it is stored.
    pub fn checked(self, check_url: impl Fn(&str) -> Result<String, Invalid>) -> Result<Self, Invalid> {
        let optional = |field, text: Option<String>| text.map_or(Ok(None), |text| tidy(field, &text));
        let required = |field, text| {
            tidy(field, text)?.ok_or_else(|| Invalid::new(field, "must not be empty", "não pode ficar vazio"))
        };
        Ok(Self {
            token_url: check_url(&self.token_url)
                .map_err(|invalid| Invalid { field: "oauth2.token_url".into(), ..invalid })?,
            client_id: required("oauth2.client_id", &self.client_id)?,
            client_secret: required("oauth2.client_secret", self.client_secret.expose_secret())?.into(),
            scope: optional("oauth2.scope", self.scope)?,
            audience: optional("oauth2.audience", self.audience)?,
            auth: self.auth,
        })
    }

    pub fn shown(self) -> ShownOAuth2 {
        let Self { token_url, client_id, scope, audience, auth, client_secret: _ } = self;
        ShownOAuth2 { token_url, client_id, scope, audience, auth: auth.unwrap_or_default() }
    }
}

fn tidy(field: &str, text: &str) -> Result<Option<String>, Invalid> {
    let text = text.trim();
    if text.chars().nth(MOST_CHARS).is_some() {
        let english = format!("must have at most {MOST_CHARS} characters");
        return Err(Invalid::new(field, english, format!("deve ter no máximo {MOST_CHARS} caracteres")));
    }
    if text.contains(char::is_control) {
        return Err(Invalid::new(field, "must not hold control characters", "não pode conter caracteres de controle"));
    }
    Ok(Some(text.to_owned()).filter(|text| !text.is_empty()))
}
