//! Imported endpoints that cannot be served as they were in Svix.

/// How such an endpoint stands. It is disabled unless this is the default.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ImportHold {
    /// What it has yet to be given, as [`lack`] names it.
    pub lacks: Vec<String>,
    /// It gets webhooks, which wait until it is enabled. One that was disabled in Svix gets none.
    pub is_held: bool,
}

/// What an endpoint may lack, each by the field of the API that gives it.
pub mod lack {
    pub const URL: &str = "url";
    pub const SECRET: &str = "secret";
    pub const TEMPLATE: &str = "template";
    pub const OAUTH2: &str = "oauth2";
    pub const CLIENT_CERTIFICATE: &str = "client_certificate";
    pub const CA_PEM: &str = "ca_pem";

    pub fn header(name: &str) -> String {
        format!("headers.{name}")
    }

    pub fn is_one_of_the_headers(lack: &str, names: &[String]) -> bool {
        names.iter().any(|name| header(name).eq_ignore_ascii_case(lack))
    }
}
