use axum::response::Response;
use prometheus::{IntCounter, IntCounterVec, Opts, Registry};

/// `carteiro_api_requests_total`
pub(crate) struct Answers([IntCounter; 3]);

impl Answers {
    pub fn register(registry: &Registry) -> Result<Self, prometheus::Error> {
        let help = "Requests that the API answered, by class of status.";
        let counters = IntCounterVec::new(Opts::new("carteiro_api_requests_total", help), &["status"])?;
        registry.register(Box::new(counters.clone()))?;
        Ok(Self(["2xx", "4xx", "5xx"].map(|class| counters.with_label_values(&[class]))))
    }

    pub fn count(&self, response: Response) -> Response {
        let [succeeded, refused, failed] = &self.0;
        match response.status().as_u16() {
            ..400 => succeeded.inc(),
            400..500 => refused.inc(),
            500.. => failed.inc(),
        }
        response
    }
}
