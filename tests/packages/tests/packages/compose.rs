//! The compose file, on a Docker of the rig's own.

use std::thread;

use runprint_fake_github::TOKEN;
use runprint_rig::{Rig, tools};

use crate::{
    github::GitHub,
    support::{Shell, assert_says, guide, in_checkout, outcome},
};

struct LogsOnFailure<'a>(&'a Rig);

impl Drop for LogsOnFailure<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            let logs = "cd compose; docker compose --profile agent logs --tail 20";
            eprintln!("{}", outcome(&mut self.0.command(logs)).1);
        }
    }
}

#[test]
#[ignore = "takes minutes"]
fn the_whole_stack_comments_and_keeps_its_data_when_it_is_made_anew() {
    let rig = Rig::start();
    let github = GitHub::start(&rig);
    // The agent's container sees this cgroup as the whole tree, and a BPF file system of its own.
    let machine = rig.scope.child("machine");
    rig.sh("mount -t bpf bpf /sys/fs/bpf");
    let _docker = rig.start_docker(&machine);
    rig.sh(&format!(
        "mkdir -p .docker/cli-plugins compose
        ln -s {tools}/docker-compose/bin/docker-compose .docker/cli-plugins/
        RUNPRINT_TOOLS={tools} {images} {programs}
        cd compose; cp {file} .
        echo {TOKEN} >github-token
        echo RUNPRINT_GITHUB_API_URL={api} >services.env",
        tools = tools::folder().display(),
        images = in_checkout("tests/packages/images.sh").display(),
        programs = tools::build_folder().display(),
        file = in_checkout("packaging/compose/compose.yaml").display(),
        api = github.api.api_url(),
    ));
    let _logs = LogsOnFailure(&rig);

    let [_built_above, start] = guide("deployment", "With Compose");
    rig.sh(&format!("cd compose\n{start}"));
    rig.sh("cd compose; docker compose --profile agent up --detach");
    rig.wait_until("cd compose; docker compose logs agent | grep recording");
    let queued = github.queue("compose", ":");
    rig.start_runner(&queued.job, &machine.child("runner"))
        .succeed();
    queued.expect_recorded();

    let output = rig.sh(
        "cd compose; docker compose --profile agent down; docker compose up --detach
        docker compose run --rm -T migrate token list",
    );
    assert_says(&output, "vms");
    for service in ["ingest", "profiler", "commenter", "api"] {
        rig.wait_until(&format!(
            "cd compose; docker compose logs {service} | grep ' ready'"
        ));
    }
}
