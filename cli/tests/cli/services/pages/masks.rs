//! The operator's masks reach every public reader, with no flag of the reader's own.

use super::{
    Guest,
    walkthrough::story::{PAGE, Story, stdout},
};

async fn gates_log(visibility: &'static str, expected: &str, hidden: &str) {
    let story = Story::begin("--mask-host corp.test").await;
    story.world.repo.set_visibility(visibility);
    story.build(&[("db.corp.test", "left-pad")]).await;
    for flag in ["", " --json"] {
        let line = format!(
            "gate --repo acme/shop --pr 1 --head {}{flag}",
            story.pull.head()
        );
        let output = story.world.host.run(&line);
        let log = String::from_utf8(output.stdout).unwrap();
        assert_eq!(output.status.code(), Some(1), "{log}");
        assert!(log.contains(expected) && !log.contains(hidden), "{log}");
    }
}

#[tokio::test]
async fn the_gates_log_is_masked_in_a_public_repository() {
    gates_log("public", ".masked.invalid", "corp").await;
}

#[tokio::test]
async fn the_gates_log_names_hosts_in_a_private_repository() {
    gates_log("private", "db.corp.test", "masked").await;
}

#[tokio::test]
async fn a_walkthroughs_prose_hides_a_host_whatever_touches_it() {
    let story = Story::begin("--mask-host corp.test,10.0.0.0/8").await;
    let document = "summary: Tried on runner-10.1.2.3 and db.corp.test_2, and on x_10.4.5.6y.
confidence: high
blocks:
  - {claim: It reads __cache.corp.test__ now, attention: skim, risk: low}
";
    story.apply("developer", &story.for_head(document));
    let page = Guest::new().get(PAGE).await.body;
    let printed = stdout(story.explain("stranger", "show 1", ""));
    for text in [page, printed] {
        assert!(text.contains("Tried on runner-[masked]"), "{text}");
        for hidden in ["10.1.2.3", "10.4.5.6", "corp.test"] {
            assert!(!text.contains(hidden), "{hidden} is in {text}");
        }
    }
}
