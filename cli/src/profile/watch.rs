//! `runprint profile watch`.

use std::{
    io::{self, Write},
    time::Duration,
};

use anyhow::Context;
use runprint_model::message::to_value;
use runprint_model::{
    text::visible_json,
    v1::{WatchProfilesRequest, WatchProfilesResponse},
};
use runprint_render::terminal::{Columns, profile_heading, profile_row};
use tonic::Status;

use crate::query::{
    client::{Client, Connection, is_passing, try_call},
    flags::Filter,
};

const RETRY_PAUSE: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    filter: Filter,
    /// Go on after the profile that --json printed with this token
    #[arg(long, value_name = "TOKEN")]
    resume_token: Option<String>,
    /// Print one line of JSON for each profile
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

struct Watcher {
    asked: WatchProfilesRequest,
    json: bool,
    /// `None` until the heading is printed.
    columns: Option<Columns>,
    has_begun: bool,
    is_connected: bool,
}

/// Why a watch ended.
enum End {
    Broken(Status),
    /// Whoever read the output has seen enough.
    Unread,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let mut watcher = Watcher {
        asked: WatchProfilesRequest {
            filter: Some(args.filter.try_into()?),
            resume_token: args.resume_token.unwrap_or_default(),
        },
        json: args.json,
        columns: None,
        has_begun: false,
        is_connected: false,
    };
    args.connection.with(async |client| {
        while let End::Broken(status) = watcher.follow(&client).await? {
            if !(watcher.has_begun && is_passing(&status)) {
                return Err(client.explain(&status));
            }
            if std::mem::take(&mut watcher.is_connected) {
                let cause = client.explain(&status);
                eprintln!("note: {cause}; the watch will go on where it stopped");
            }
            tokio::time::sleep(RETRY_PAUSE).await;
        }
        Ok(())
    })
}

impl Watcher {
    async fn follow(&mut self, client: &Client) -> anyhow::Result<End> {
        let mut stream = match try_call!(client.watch_profiles(self.asked.clone())) {
            Ok(stream) => stream,
            Err(status) => return Ok(End::Broken(status)),
        };
        loop {
            let landed = match stream.message().await {
                Ok(Some(landed)) => landed,
                Ok(None) => return Ok(End::Broken(Status::unavailable("the watch was ended"))),
                Err(status) => return Ok(End::Broken(status)),
            };
            if !self.is_connected {
                eprintln!("note: watching for profiles");
                (self.has_begun, self.is_connected) = (true, true);
            }
            let (text, mut stdout) = (self.text(&landed)?, anstream::stdout().lock());
            match stdout
                .write_all(text.as_bytes())
                .and_then(|()| stdout.flush())
            {
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return Ok(End::Unread),
                written => written.context("standard output")?,
            }
            self.asked.resume_token = landed.resume_token;
        }
    }

    fn text(&mut self, landed: &WatchProfilesResponse) -> anyhow::Result<String> {
        let Some(profile) = &landed.profile else {
            return Ok(String::new());
        };
        if self.json {
            return Ok(visible_json(&format!("{}\n", to_value(landed)?)));
        }
        let (row, mut text) = (profile_row(profile), String::new());
        let columns = self.columns.get_or_insert_with(|| {
            let mut columns = Columns::default();
            columns.fit(&row);
            text = columns.line(&profile_heading());
            columns
        });
        Ok(text + &columns.line(&row))
    }
}
