//! What the API answered.

use reqwest::header::HeaderMap;
use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
    /// Null if the body is not JSON.
    pub json: Value,
}

impl Answer {
    pub async fn read(response: reqwest::Response) -> reqwest::Result<Self> {
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let text = response.text().await?;
        Ok(Self { status, headers, json: serde_json::from_str(&text).unwrap_or_default(), text })
    }

    /// Checks the status, and gives the body.
    #[track_caller]
    pub fn expect(self, status: u16) -> Value {
        assert_eq!(self.status, status, "status of the answer {:.2000}", self.text);
        self.json
    }

    /// Checks that this is an error in the API's one shape, whose description holds `cause`, and gives the body.
    #[track_caller]
    pub fn expect_error(self, status: u16, cause: &str) -> Value {
        let error = self.expect(status);
        for field in ["title", "description", "translation", "code"] {
            assert!(!error.text(field).is_empty(), "{field} is empty in {error}");
        }
        assert!(error.text("description").contains(cause), "{cause:?} is not named in {error}");
        error
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}

/// Members of a JSON object that a test counts on.
pub trait Fields {
    fn text(&self, name: &str) -> &str;
    fn list(&self, name: &str) -> &[Value];
}

impl Fields for Value {
    #[track_caller]
    fn text(&self, name: &str) -> &str {
        let Some(text) = self[name].as_str() else { panic!("{name} is not a string in {self}") };
        text
    }

    #[track_caller]
    fn list(&self, name: &str) -> &[Value] {
        let Some(list) = self[name].as_array() else { panic!("{name} is not a list in {self}") };
        list
    }
}

/// One member of each object.
pub fn column(rows: &[Value], name: &str) -> Vec<Value> {
    rows.iter().map(|row| row[name].clone()).collect()
}
