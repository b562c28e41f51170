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
const PAUSE: Duration = Duration::from_millis(50);
/// Ends a reply, so that one which was cut off is not taken for the whole.
const END: char = '\0';

pub fn socket_beside(hook_socket: &Path) -> PathBuf {
    hook_socket.with_added_extension("masks")
}

/// Answers one request at a time, so that no job can take much of the host. Never returns.
pub async fn serve(listener: UnixListener, answer: watch::Receiver<Option<SubmitResponse>>) {
    let key = rand::random::<[u8; 32]>();
    loop {
        let Ok((mut stream, _)) = listener.accept().await else {
            sleep(PAUSE).await;
            continue;
        };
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
