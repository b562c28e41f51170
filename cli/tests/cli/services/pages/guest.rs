//! A browser reduced to HTTP and its cookies.

use std::{cell::RefCell, collections::BTreeMap};

use reqwest::{Client, RequestBuilder, header::HeaderMap, redirect::Policy};
use runprint_fake_github::FakeGitHub;

use super::world::SITE;

#[derive(Clone)]
pub struct Guest {
    client: Client,
    pub site: String,
    pub cookies: RefCell<BTreeMap<String, String>>,
    token: Option<String>,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

impl Answer {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |v| v.to_str().unwrap())
    }

    /// The text of the element with this id, up to the first end of such an element.
    pub fn part(&self, element: &str, id: &str) -> String {
        let start = format!(" id=\"{id}\"");
        let (_, rest) = self.body.split_once(&start).expect(&self.body);
        let markup = rest.split(&format!("</{element}>")).next().unwrap();
        let texts = markup.split('<').filter_map(|tag| tag.split_once('>'));
        let words = texts.flat_map(|(_, text)| text.split_whitespace());
        let text = words.collect::<Vec<_>>().join(" ");
        text.replace(" .", ".").replace(" ,", ",")
    }

    pub fn text(&self) -> String {
        self.part("main", "content")
    }
}

impl Guest {
    pub fn new() -> Self {
        Self::at(SITE)
    }

    pub fn at(site: &str) -> Self {
        let builder = Client::builder().no_proxy().redirect(Policy::none());
        // A kept connection may be to a service that a test has since replaced.
        let builder = builder.pool_max_idle_per_host(0);
        Self {
            client: builder.tls_built_in_root_certs(false).build().unwrap(),
            site: site.to_owned(),
            cookies: RefCell::default(),
            token: None,
        }
    }

    pub fn with_token(token: &str) -> Self {
        let token = Some(token.to_owned());
        Self {
            token,
            ..Self::new()
        }
    }

    pub async fn get(&self, path: &str) -> Answer {
        let url = format!("{}{path}", self.site);
        self.send(self.client.get(url)).await
    }

    pub async fn status(&self, path: &str) -> u16 {
        self.get(path).await.status
    }

    pub async fn post(&self, path: &str, from: &[(&str, &str)], form: &[(&str, &str)]) -> Answer {
        let request = self.client.post(format!("{}{path}", self.site)).form(form);
        let with =
            |request: RequestBuilder, (name, value): &(&str, &str)| request.header(*name, *value);
        self.send(from.iter().fold(request, with)).await
    }

    async fn send(&self, mut request: RequestBuilder) -> Answer {
        let cookies = self.cookies.borrow().clone();
        let cookies: Vec<_> = cookies.iter().map(|(k, v)| format!("{k}={v}")).collect();
        request = request.header("cookie", cookies.join("; "));
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        let response = request.send().await.unwrap();
        for line in response.headers().get_all("set-cookie") {
            let pair = line.to_str().unwrap().split(';').next().unwrap();
            let mut cookies = self.cookies.borrow_mut();
            match pair.split_once('=').unwrap() {
                (name, "") => cookies.remove(name),
                (name, value) => cookies.insert(name.to_owned(), value.to_owned()),
            };
        }
        Answer {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            body: response.text().await.unwrap(),
        }
    }

    /// Goes to GitHub, and returns the route that it sends the browser back to.
    pub async fn visit_github(&self, next: &str) -> String {
        let next: String = url::form_urlencoded::byte_serialize(next.as_bytes()).collect();
        let leaving = self.get(&format!("/auth/github?next={next}")).await;
        assert_eq!(leaving.status, 303, "{leaving:?}");
        let back = self.client.get(leaving.header("location")).send().await;
        let back = back.unwrap().headers()["location"].clone();
        let back = back.to_str().unwrap();
        back[back.find("/auth/callback?").unwrap()..].to_owned()
    }

    pub async fn sign_in(self, github: &FakeGitHub, login: &str) -> Self {
        github.browse_as(login);
        let answer = self.get(&self.visit_github("/").await).await;
        assert_eq!(answer.status, 303, "{answer:?}");
        self
    }
}
