//! Who may read on the api's own host.

use std::{fs, os::unix::process::CommandExt};

use runprint_rig::{JOB_USER, tools};

use super::*;

#[tokio::test]
async fn the_hosts_operator_reads_with_no_set_up_and_a_job_beside_them_cannot() {
    let host = Host::new();
    filled(&host).await;
    let _api = host.start(API);
    let search = "search collect.evil.test";
    assert!(printed(&mut host.command(search)).contains("secret/vault"));

    let asked = client(None).search(searching("collect.evil.test")).await;
    assert_eq!(refusal(asked), "Unauthenticated a reader's token is needed");

    // By way of /proc, since the build may lie in a folder that the job's user cannot enter.
    let program = fs::File::open(tools::built("runprint")).unwrap();
    let mut job = Command::new("/proc/self/fd/0");
    job.stdin(program).env_clear().current_dir("/");
    let job = job.uid(JOB_USER).gid(JOB_USER).args(search.split(' '));
    let (code, text) = outcome(&job.output().unwrap());
    assert!(
        code == 2 && text.contains("token is needed") && !text.contains("vault"),
        "{text}"
    );
}
