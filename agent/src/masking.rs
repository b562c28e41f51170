//! Applies the installation's masks to a job's summary. The job is given neither the patterns,
//! which name what is to be hidden, nor the key.

use std::{
    io::{Read, Write},
    net::Shutdown,
    os::unix::net::UnixStream,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, ensure};
use runprint_model::v1::SubmitResponse;
use runprint_render::{MAX_SUMMARY_BYTES, Rules};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::UnixListener,
    sync::watch,
    task::spawn_blocking,
    time::{sleep, timeout},
};

const DEADLINE: Duration = Duration::from_secs(1);
/// An agent that has just started has no answer from ingest until the batch that the hook set off
/// has arrived. This is less than the hook waits, so that it still learns why it gets nothing.
const FIRST_ANSWER: Duration = Duration::from_millis(750);
const PAUSE: Duration = Duration::from_millis(50);
/// Ends a reply, so that one which was cut off is not taken for the whole.
const END: char = '\0';

pub fn socket_beside(hook_socket: &Path) -> PathBuf {
    hook_socket.with_added_extension("masks")
}

/// Answers one request at a time, so that no job can take much of the host. Never returns.
pub async fn serve(listener: UnixListener, mut answer: watch::Receiver<Option<SubmitResponse>>) {
    let key = rand::random::<[u8; 32]>();
    loop {
        let Ok((mut stream, _)) = listener.accept().await else {
            sleep(PAUSE).await;
            continue;
        };
        drop(timeout(FIRST_ANSWER, answer.wait_for(Option::is_some)).await);
        let patterns = answer.borrow().as_ref().and_then(|it| it.rules.clone());
        let reply = async {
            let mut text = String::new();
            let mut request = (&mut stream).take(MAX_SUMMARY_BYTES as u64);
            timeout(DEADLINE, request.read_to_string(&mut text))
                .await
                .ok()?
                .ok()?;
            let stored = Some((patterns?, key.into()));
            let mask = move || Rules::of_stored(stored).map(|rules| rules.masks.text(&text));
            let masked = format!("{}{END}", spawn_blocking(mask).await.ok()?.ok()?);
            timeout(DEADLINE, stream.write_all(masked.as_bytes()))
                .await
                .ok()
        };
        reply.await;
    }
}

/// Fails if the agent does not know the masks.
pub fn request(hook_socket: &Path, timeout: Duration, text: &str) -> anyhow::Result<String> {
    let stream = UnixStream::connect(socket_beside(hook_socket));
    let mut stream = stream.context("the agent is too old to apply the operator's masks")?;
    stream.set_read_timeout(Some(timeout))?;
    stream.write_all(text.as_bytes())?;
    stream.shutdown(Shutdown::Write)?;
    let mut masked = String::new();
    stream.read_to_string(&mut masked)?;
    ensure!(
        masked.pop() == Some(END),
        "this repository may be public, and the agent has not learnt the operator's masks: \
         ingest must answer, and have --database"
    );
    Ok(masked)
}

#[cfg(test)]
mod tests {
    use runprint_model::v1;

    use super::*;

    #[tokio::test]
    async fn a_summary_waits_a_moment_for_ingests_first_answer() {
        let folder = tempfile::tempdir().unwrap();
        let socket = folder.path().join("hook.sock");
        let (ingest, answer) = watch::channel(None);
        let listener = UnixListener::bind(socket_beside(&socket)).unwrap();
        tokio::spawn(serve(listener, answer));
        let ask = || {
            let socket = socket.clone();
            spawn_blocking(move || request(&socket, 10 * DEADLINE, "db.corp.test and a.test"))
        };
        let refusal = ask().await.unwrap().unwrap_err().to_string();
        assert!(refusal.contains("has not learnt"), "{refusal}");

        let asked = ask();
        sleep(2 * PAUSE).await;
        ingest.send_replace(Some(SubmitResponse {
            rules: Some(v1::Rules {
                masks: vec!["corp.test".into()],
                aliases: Vec::new(),
            }),
            ..SubmitResponse::default()
        }));
        let masked = asked.await.unwrap().unwrap();
        assert!(masked.ends_with(" and a.test"), "{masked}");
        assert!(!masked.contains("corp.test"), "{masked}");
    }
}
