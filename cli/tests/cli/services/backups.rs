//! `backup` and `restore`, and the files that the services leave.

use std::{
    fs, fs::Permissions, os::unix::fs::PermissionsExt, path::Path, process::Stdio, time::Duration,
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use runprint_model::capture::is_purged;
use runprint_rig::{disk::Disk, postgres::Postgres};

use super::{
    harness::*,
    maintenance::{SERVE, refuse, succeed},
    pages::Guest,
};

/// Job 1 ends before the backup, 2 spans it, and 3 is after it.
async fn jobs_around(back_up: impl FnOnce()) {
    submit(&job(2)[..1]).await;
    submit(&job(1)).await;
    assert_whole(1).await;
    back_up();
    submit(&job(2)[1..]).await;
    submit(&job(3)).await;
    for job in [2, 3] {
        assert_whole(job).await;
    }
}

#[tokio::test]
async fn a_restored_sqlite_store_catches_up_from_the_log() {
    let host = Host::new();
    let path = |name: &str| host.folder.path().join(name);
    refuse(&host, "backup copy.db", "cannot read the store");
    assert!(!path("copy.db").exists() && !path("runprint-data").exists());

    let serve = host.start(SERVE);
    jobs_around(|| drop(succeed(&host, "backup copy.db"))).await;
    refuse(&host, "backup copy.db", "exists already");
    let mode = path("copy.db").metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);
    terminate(serve).await;

    succeed(&host, "restore copy.db");
    let api = host.start("api --data-dir runprint-data");
    assert_whole(1).await;
    assert!(get_profile(&id(3).to_string()).await.is_err());
    terminate(api).await;
    let serve = host.start(SERVE);
    for job in 1..=3 {
        assert_whole(job).await;
    }
    terminate(serve).await;

    // On a new host, with no log: what the backup has, and all that comes after.
    succeed(&host, "restore copy.db --data-dir new");
    let _serve = host.start(&format!("{SERVE} --data-dir new --silence-deadline 1s"));
    submit(&job(4)).await;
    for job in [1, 4] {
        assert_whole(job).await;
    }
    assert!(!sealed(2).await.capture.unwrap().complete);
    assert!(succeed(&host, "search 198.51.100.3").contains("may be lost"));
}

#[tokio::test]
async fn a_postgres_store_catches_up_even_when_restored_under_a_running_profiler() {
    let host = Host::new();
    let postgres = Postgres::start();
    let url = postgres.url();
    let client = |program, arguments: &str| {
        let mut command = Postgres::client(program);
        command.current_dir(&host.folder).args(["--dbname", &url]);
        let output = command.args(arguments.split(' ')).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    };

    let _serve = host.start(&format!("{SERVE} --database {url}"));
    jobs_around(|| client("pg_dump", "--format=custom --file=store.dump")).await;
    client(
        "pg_restore",
        "--clean --if-exists --single-transaction store.dump",
    );
    assert!(get_profile(&id(3).to_string()).await.is_err());

    // Its lease is still the store's, and its offset is not.
    submit(&job(4)).await;
    for job in 1..=4 {
        assert_whole(job).await;
    }
}

/// With PostgreSQL's programs at hand.
fn maintain(host: &Host, line: &str) -> (bool, String) {
    let client = Postgres::client("psql");
    let programs = Path::new(client.get_program()).parent().unwrap();
    let output = host.command(line).env("PATH", programs).output().unwrap();
    (
        output.status.success(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

async fn a_restore_keeps_purges_and_revocations(host: &Host, place: &str) {
    let path = |name: &str| host.folder.path().join(name);
    let token = |name: &str| host.succeed(&format!("token create {name} --role reader {place}"));
    let (serve, revoked) = (host.start(&format!("{SERVE} {place}")), token("old"));
    jobs_around(|| {
        assert_eq!(
            maintain(host, &format!("backup copy {place}")),
            (true, String::new())
        );
    })
    .await;
    let later = token("new");
    host.succeed(&format!("token revoke old {place}"));
    host.succeed(&format!("profile purge {} {} {place}", id(1), id(3)));
    let restore = |file: &str| maintain(host, &format!("restore {file} {place}"));
    assert!(restore("copy").1.contains("stop the services first"));
    terminate(serve).await;

    let whole = fs::read(path("copy")).unwrap();
    for damaged in [
        &whole[..whole.len() / 2],
        &whole[..whole.len() - 700],
        b"",
        b"no backup",
    ] {
        fs::write(path("damaged"), damaged).unwrap();
        let (succeeded, said) = restore("damaged");
        assert!(
            !succeeded && said.contains("no whole backup"),
            "{}: {said}",
            damaged.len()
        );
    }
    let api = host.start(&format!("api {place}"));
    assert_whole(2).await;
    terminate(api).await;

    assert_eq!(restore("copy"), (true, String::new()));
    let api = host.start(&format!("api {place}"));
    assert!(is_purged(&sealed(1).await) && get_profile(&id(2).to_string()).await.is_err());
    assert!(
        host.succeed("search 198.51.100.2")
            .contains("may not be stored yet")
    );
    for (secret, works) in [(revoked, false), (later, true)] {
        assert_eq!(
            host.run(&format!("profile list --reader-token {secret}"))
                .status
                .success(),
            works
        );
    }
    terminate(api).await;
    let _serve = host.start(&format!("{SERVE} {place}"));
    submit(&job(4)).await;
    for job in [2, 4] {
        assert_whole(job).await;
    }
    assert!(get_profile(&id(3).to_string()).await.is_err());
}

#[tokio::test]
async fn sqlite_is_restored_with_its_purges_and_revocations() {
    a_restore_keeps_purges_and_revocations(&Host::new(), "--data-dir data").await;
}

#[tokio::test]
async fn postgres_is_restored_with_its_purges_and_revocations() {
    let (host, postgres) = (Host::new(), Postgres::start());
    a_restore_keeps_purges_and_revocations(&host, &format!("--database {}", postgres.url())).await;
}

#[tokio::test]
async fn an_interrupted_backup_leaves_no_file_and_a_damaged_store_says_so() {
    let host = Host::new();
    let path = |name: &str| host.folder.path().join(name);
    host.succeed("migrate --data-dir data");
    // A `pg_dump` that has begun and never ends.
    fs::create_dir(path("copies")).unwrap();
    fs::write(
        path("pg_dump"),
        "#!/bin/sh\necho half >\"$3\"; : >begun; exec /bin/sleep 60",
    )
    .unwrap();
    fs::set_permissions(path("pg_dump"), Permissions::from_mode(0o755)).unwrap();
    let mut command = host.command("backup copies/copy --database postgres://127.0.0.1/none");
    let backup = command
        .env("PATH", host.folder.path())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    eventually("the dump", async || path("begun").exists().then_some(())).await;
    assert!(!path("copies/copy").exists());
    kill(Pid::from_raw(backup.id().cast_signed()), Signal::SIGINT).unwrap();
    assert!(
        String::from_utf8(backup.wait_with_output().unwrap().stderr)
            .unwrap()
            .contains("interrupted")
    );
    assert_eq!(fs::read_dir(path("copies")).unwrap().count(), 0);

    let whole = fs::read(path("data/store.db")).unwrap();
    fs::write(path("data/store.db"), &whole[..whole.len() / 2]).unwrap();
    refuse(&host, "token list --data-dir data", "malformed");
    fs::write(path("whole"), whole).unwrap();
    refuse(&host, "restore whole --data-dir data", "move it away first");
    fs::rename(path("data/store.db"), path("aside")).unwrap();
    succeed(&host, "restore whole --data-dir data");
    succeed(&host, "token list --data-dir data");
}

#[tokio::test]
async fn the_files_are_private_whole_after_a_stop_and_free_of_what_was_purged() {
    let host = Host::new();
    let data = host.folder.path().join("data");
    fs::create_dir(&data).unwrap();
    fs::write(data.join("store.db"), "").unwrap();
    fs::set_permissions(data.join("store.db"), Permissions::from_mode(0o644)).unwrap();
    let files = || {
        let all = fs::read_dir(&data)
            .unwrap()
            .map(|entry| entry.unwrap().path());
        all.filter(|path| path.extension().unwrap() != "lock")
            .collect::<Vec<_>>()
    };
    let holding = |text: &[u8]| {
        let holds = |path: &&_| {
            fs::read(path)
                .unwrap()
                .windows(text.len())
                .any(|it| it == text)
        };
        files().iter().filter(holds).count()
    };
    let serve = host.start(&format!("{SERVE} --data-dir data --event-retention 1s"));
    for number in 101..=130 {
        submit(&job(number)).await;
    }
    assert_whole(130).await;
    let modes: Vec<_> = files()
        .iter()
        .map(|it| it.metadata().unwrap().permissions().mode() & 0o777)
        .collect();
    assert_eq!(modes, [0o600; 6]);
    assert!(holding(b"198.51.100.117") > 0);
    host.succeed(&format!("profile purge {} --data-dir data", id(117)));
    let is_gone =
        async || (holding(b"198.51.100.117") + holding(&[198, 51, 100, 117]) == 0).then_some(());
    eventually("the purged address to leave every file", is_gone).await;

    submit(&job(131)).await;
    assert_whole(131).await;
    terminate(serve).await;
    fs::copy(data.join("store.db"), host.folder.path().join("alone.db")).unwrap();
    let _api = host.start("api --database sqlite:alone.db");
    assert_eq!(
        host.succeed("profile list").matches("unconfirmed").count(),
        31
    );
}

#[tokio::test]
async fn a_service_is_ready_only_while_a_batch_would_be_stored() {
    let host = Host::new();
    let disk = Disk::mount(&host.folder.path().join("data"), 48);
    let _serve = host.start(&format!(
        "{SERVE} --data-dir data --metrics-listen 127.0.0.1:7414"
    ));
    let until = async |status: u16| {
        let has_it = async || {
            tokio::time::sleep(Duration::from_millis(200)).await;
            (Guest::at("http://127.0.0.1:7414").status("/readyz").await == status).then_some(())
        };
        eventually("another answer", has_it).await;
    };
    until(200).await;
    disk.fill();
    until(503).await;
    disk.free();
    until(200).await;
    submit(&job(1)).await;
    assert_whole(1).await;
}
