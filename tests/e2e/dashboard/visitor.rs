//! A session with no browser, for requests that no page offers.

use carteiro_testkit::{Answer, Api};
use reqwest::{Method, Url};

pub struct Visitor {
    /// With the session's cookie, and no key.
    pub http: Api,
    pub csrf: String,
}

impl Visitor {
    pub async fn by_link(api: &Api, tenant: &str, role: &str) -> Self {
        Self::by_following(api, &super::link(api, tenant, role).await).await
    }

    /// `link` is a path.
    pub async fn by_following(api: &Api, link: &str) -> Self {
        Self::from_sign_in(api, post_form(&Api::new(&api.url), link, &[]).await).await
    }

    pub async fn by_key(api: &Api) -> Self {
        let answer = post_form(&Api::new(&api.url), "/dashboard/sign-in", &[("key", api.bearer())]).await;
        Self::from_sign_in(api, answer).await
    }

    async fn from_sign_in(api: &Api, answer: Answer) -> Self {
        assert_eq!(answer.status, 303, "{}", answer.text);
        let (cookie, _) = answer.header("set-cookie").unwrap().split_once(';').unwrap();
        let http = Api::new(&api.url).with_header("cookie", cookie);
        let page = http.get("/dashboard/egress").await.text;
        let (csrf, _) = page.split_once(r#"name="csrf" value=""#).unwrap().1.split_once('"').unwrap();
        Self { csrf: csrf.to_owned(), http }
    }

    /// With the session's own token.
    pub async fn post(&self, path: &str, fields: &[(&str, &str)]) -> Answer {
        post_form(&self.http, path, &[fields, &[("csrf", &self.csrf)]].concat()).await
    }

    pub async fn is_signed_in(&self) -> bool {
        let answer = self.http.get("/dashboard").await;
        assert!(answer.status == 200 || answer.header("location") == Some("/dashboard/sign-in"), "{answer:?}");
        answer.status == 200
    }
}

pub async fn post_form(http: &Api, path: &str, fields: &[(&str, &str)]) -> Answer {
    let body = Url::parse_with_params(&http.url, fields).unwrap().query().unwrap_or_default().to_owned();
    let request = http.request(Method::POST, path).header("content-type", "application/x-www-form-urlencoded");
    Answer::read(request.body(body).send().await.unwrap()).await.unwrap()
}
