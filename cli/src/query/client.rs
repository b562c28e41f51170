//! The connection to the Query service.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, anyhow, bail};
use runprint_model::{text::visible, v1::query_service_client::QueryServiceClient};
use runprint_net::client::{Bearer, ClientArgs, cause};
use tokio::time::timeout;
use tonic::{
    Code, Request, Response, Status,
    service::interceptor::InterceptedService,
    transport::{Channel, Uri},
};

use crate::{files, local_token};

/// Past the service's own, so that its answer comes first.
const CALL_DEADLINE: Duration = Duration::from_secs(40);
/// A profile at all of the profiler's limits is far larger than gRPC's usual 4 MiB.
const MAX_RESPONSE_BYTES: usize = 512 << 20;

pub type Stub = QueryServiceClient<InterceptedService<Channel, Bearer>>;

#[derive(clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct Connection {
    /// Where the Query service listens
    #[arg(long, value_name = "URL", default_value = "http://127.0.0.1:7411")]
    api_url: Uri,
    /// A reader's token. Prefer its variable or its file
    #[arg(long, value_name = "TOKEN")]
    reader_token: Option<String>,
    /// A file that holds --reader-token
    #[arg(long, value_name = "FILE")]
    reader_token_file: Option<PathBuf>,
    /// Allow an http URL of another host
    #[arg(long)]
    allow_plaintext: bool,
    #[command(flatten)]
    client: ClientArgs,
}

#[derive(Clone)]
pub struct Client {
    channel: Channel,
    /// Without one, the api's own is used if it runs on this host.
    token: Option<String>,
    /// As a secret is that a workflow does not get.
    was_given_empty: bool,
    url: Uri,
}

impl Connection {
    pub fn with<T>(
        &self,
        work: impl AsyncFnOnce(Client) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let token = self.token()?;
        Bearer::new(token.as_deref())?;
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_all().build()?;
        let outcome = runtime.block_on(async {
            let channel = self.client.channel(&self.api_url, self.allow_plaintext);
            let (channel, url) = (channel.context("--api-url")?, self.api_url.clone());
            work(Client {
                channel,
                was_given_empty: token.is_none() && self.reader_token.is_some(),
                token,
                url,
            })
            .await
        });
        // A read of standard input would hold it up.
        runtime.shutdown_background();
        outcome
    }

    fn token(&self) -> anyhow::Result<Option<String>> {
        let given = self.reader_token.as_deref().map(str::trim);
        match (given.filter(|it| !it.is_empty()), &self.reader_token_file) {
            (Some(_), Some(_)) => bail!("give only one of --reader-token and --reader-token-file"),
            (Some(token), None) => Ok(Some(token.to_owned())),
            (None, Some(path)) => match files::read_text(path)?.trim() {
                "" => bail!("{} is empty: put a reader's token in it", files::name(path)),
                token => Ok(Some(token.to_owned())),
            },
            (None, None) => Ok(None),
        }
    }
}

impl Client {
    /// Read anew each time, since an api that starts again makes another.
    fn token(&self) -> Option<String> {
        let is_local = self.url.host().is_some_and(runprint_net::is_loopback);
        let local = || local_token::find(self.url.port_u16().filter(|_| is_local)?);
        self.token.clone().or_else(local)
    }

    /// For a stream, the deadline covers only its start.
    pub async fn try_call<Q: Clone, A, F: Future<Output = Result<Response<A>, Status>>>(
        &self,
        asked: Q,
        method: impl Fn(Stub, Request<Q>) -> F,
    ) -> Result<A, Status> {
        loop {
            let token = self.token();
            let bearer = Bearer::new(token.as_deref());
            let bearer = bearer.map_err(|error| Status::unauthenticated(error.to_string()))?;
            let stub = QueryServiceClient::with_interceptor(self.channel.clone(), bearer);
            let stub = stub.max_decoding_message_size(MAX_RESPONSE_BYTES);
            let answer = timeout(CALL_DEADLINE, method(stub, Request::new(asked.clone()))).await;
            match answer.map_err(|_| Status::deadline_exceeded("no answer came in time"))? {
                Err(status) if status.code() == Code::Unauthenticated && self.token() != token => {}
                answer => return answer.map(Response::into_inner),
            }
        }
    }

    /// Its text is fit for a terminal.
    pub fn explain(&self, status: &Status) -> anyhow::Error {
        let text = visible(&cause(status));
        match status.code() {
            _ if std::error::Error::source(status).is_some() => {
                let url = &self.url;
                anyhow!("cannot reach the Query service at {url} (set --api-url): {text}")
            }
            Code::Unauthenticated if self.was_given_empty => anyhow!(
                "the reader's token is empty: a workflow gets no secret in a fork's pull request, \
                 nor one whose name is mistyped"
            ),
            Code::Unauthenticated => anyhow!(
                "{text} (set --reader-token-file or, on the api's host, run this as its user or with sudo)"
            ),
            Code::Unimplemented => anyhow!("{} is no Query service of this release", self.url),
            code => anyhow!("{text} ({code:?})"),
        }
    }
}

/// Whether the same request may succeed later.
pub fn is_passing(status: &Status) -> bool {
    matches!(
        status.code(),
        Code::Unavailable | Code::DeadlineExceeded | Code::ResourceExhausted
    ) || std::error::Error::source(status).is_some()
}

/// `call!(client.search(request))`, awaited, as a `Result` with a `Status`.
macro_rules! try_call {
    ($client:ident.$method:ident($asked:expr)) => {
        $client
            .try_call($asked, |mut stub, request| async move {
                stub.$method(request).await
            })
            .await
    };
}

/// The same with an error for people.
macro_rules! call {
    ($client:ident.$method:ident($asked:expr)) => {
        $crate::query::client::try_call!($client.$method($asked))
            .map_err(|status| $client.explain(&status))
    };
}

pub(crate) use call;
pub(crate) use try_call;
