//! How an endpoint gets its bearer tokens: OAuth 2.0's client credentials grant.

use std::collections::BTreeMap;

use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize, Serializer};
use utoipa::ToSchema;

use crate::Invalid;
use crate::limits::{check_name, too_many};

const MOST_CHARS: usize = 2048;
const MOST_PARAMETERS: usize = 20;
/// The form fields that Carteiro writes itself.
const OWN_PARAMETERS: [&str; 5] = ["grant_type", "client_id", "client_secret", "scope", "audience"];

/// The client credentials grant. Each attempt sends its token as `Authorization: Bearer`.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct OAuth2 {
    /// `https`, at a public address, unless the settings allow more.
    #[schema(max_length = 2048)]
    pub token_url: String,
    #[schema(min_length = 1, max_length = 2048)]
    pub client_id: String,
    /// Never shown again. Required, unless `auth` is `certificate`.
    #[serde(serialize_with = "exposed_if_any")]
    #[schema(value_type = Option<String>, min_length = 1, max_length = 2048)]
    pub client_secret: Option<SecretString>,
    /// Names, with spaces between them.
    #[schema(max_length = 2048)]
    pub scope: Option<String>,
    #[schema(max_length = 2048)]
    pub audience: Option<String>,
    /// `basic` by default.
    pub auth: Option<ClientAuth>,
    /// More form fields for the token request, such as `resource`. Up to 20, each of up to 2,048 characters.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parameters: Option<BTreeMap<String, String>>,
}

/// How the token request proves who the client is. `basic` percent-encodes the id and the secret, and `basic_raw` does not.
/// `body` sends them as form fields. `certificate` sends only the id, and relies on mutual TLS.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ClientAuth {
    #[default]
    Basic,
    BasicRaw,
    Body,
    Certificate,
}

/// An endpoint's `oauth2`, without its secret.
#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct ShownOAuth2 {
    pub token_url: String,
    pub client_id: String,
    pub scope: Option<String>,
    pub audience: Option<String>,
    pub auth: ClientAuth,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parameters: Option<BTreeMap<String, String>>,
}

impl OAuth2 {
    /// With no white space around a value, and no empty one. `check_url` gives the URL as it is stored.
    pub fn checked(self, check_url: impl Fn(&str) -> Result<String, Invalid>) -> Result<Self, Invalid> {
        let optional = |field, text: Option<String>| text.map_or(Ok(None), |text| tidy(field, &text));
        let empty = |field: &str| Invalid::new(field, "must not be empty", "não pode ficar vazio");
        let client_id = tidy("oauth2.client_id", &self.client_id)?.ok_or_else(|| empty("oauth2.client_id"))?;
        let client_secret = tidy("oauth2.client_secret", self.secret().unwrap_or_default())?;
        match (self.auth.unwrap_or_default(), &client_secret) {
            (ClientAuth::Certificate, None) => {}
            (ClientAuth::Certificate, Some(_)) => {
                return Err(Invalid::new(
                    "oauth2.client_secret",
                    "is not sent with the auth certificate; leave it out",
                    "não é enviado com o auth certificate; omita-o",
                ));
            }
            (_, None) => return Err(empty("oauth2.client_secret")),
            (ClientAuth::BasicRaw, _) if client_id.contains(':') => {
                return Err(Invalid::new(
                    "oauth2.client_id",
                    "must not hold a colon with the auth basic_raw; use basic or body",
                    "não pode conter dois-pontos com o auth basic_raw; use basic ou body",
                ));
            }
            _ => {}
        }
        Ok(Self {
            token_url: check_url(&self.token_url)
                .map_err(|invalid| Invalid { field: "oauth2.token_url".into(), ..invalid })?,
            client_id,
            client_secret: client_secret.map(SecretString::from),
            scope: optional("oauth2.scope", self.scope)?,
            audience: optional("oauth2.audience", self.audience)?,
            auth: self.auth,
            parameters: self.parameters.filter(|given| !given.is_empty()).map(checked_parameters).transpose()?,
        })
    }

    pub fn secret(&self) -> Option<&str> {
        self.client_secret.as_ref().map(ExposeSecret::expose_secret)
    }

    /// Whether it has `parameters`, or another `auth` than `basic` and `body`.
    pub fn is_extended(&self) -> bool {
        self.parameters.is_some() || matches!(self.auth, Some(ClientAuth::BasicRaw | ClientAuth::Certificate))
    }

    pub fn shown(self) -> ShownOAuth2 {
        let Self { token_url, client_id, scope, audience, auth, parameters, client_secret: _ } = self;
        ShownOAuth2 { token_url, client_id, scope, audience, auth: auth.unwrap_or_default(), parameters }
    }
}

fn checked_parameters(given: BTreeMap<String, String>) -> Result<BTreeMap<String, String>, Invalid> {
    if given.len() > MOST_PARAMETERS {
        return Err(too_many("oauth2.parameters", MOST_PARAMETERS));
    }
    let mut parameters = BTreeMap::new();
    for (name, value) in &given {
        let name = name.trim();
        let field = &format!("oauth2.parameters.{:.80}", name.escape_debug().to_string());
        check_name(field, name)?;
        if OWN_PARAMETERS.contains(&name) {
            return Err(Invalid::new(
                field,
                "is sent by Carteiro, from oauth2's own fields",
                "é enviado pelo Carteiro, a partir dos campos do próprio oauth2",
            ));
        }
        if parameters.insert(name.to_owned(), tidy(field, value)?.unwrap_or_default()).is_some() {
            return Err(Invalid::new(field, "is given twice", "foi informado duas vezes"));
        }
    }
    Ok(parameters)
}

fn exposed_if_any<S: Serializer>(secret: &Option<SecretString>, serializer: S) -> Result<S::Ok, S::Error> {
    secret.as_ref().map(ExposeSecret::expose_secret).serialize(serializer)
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
