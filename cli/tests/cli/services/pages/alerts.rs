//! Alerts on the pages and in the terminal, and who may accept one.

use runprint_fake_github::Repository;
use runprint_model::v1::{Alert, Profile};
use runprint_rig::browser::Browser;
use runprint_store::search::Repositories;

use super::{
    Guest,
    browser::assert_fits_a_phone,
    samples,
    world::{SITE, World},
};
use crate::services::maintenance::refuse;

const OWN: &[(&str, &str)] = &[("sec-fetch-site", "same-origin")];

/// The usual job, in which `curl` has also reached this host.
pub fn reaching(host: &str) -> Profile {
    let mut profile = samples::before();
    let contact = samples::contact(4, "bash curl", host, 77, 80);
    profile.associations.push(contact);
    profile
}

impl World {
    /// Returns all alerts after the push, the latest first.
    pub async fn judged_push(&self, repo: &Repository, profile: Profile) -> Vec<Alert> {
        self.push(repo, profile).await;
        let listed = self.store.alerts(&Repositories::All, true, None, 100);
        listed.await.unwrap().0
    }

    /// One alert, in the public `acme/shop` and the private `acme/vault`.
    async fn shared_alert(&self) -> (Repository, String) {
        let vault = self.github.repository("acme/vault");
        vault.set_visibility("private");
        let mut alerts = Vec::new();
        for profile in [samples::before(), reaching("new.test")] {
            for repo in [&vault, &self.repo] {
                alerts = self.judged_push(repo, profile.clone()).await;
            }
        }
        assert_eq!(alerts.len(), 1);
        (vault, alerts.remove(0).id)
    }
}

#[tokio::test]
async fn only_a_maintainer_accepts_and_only_in_their_repository() {
    let world = World::new().await;
    let _serve = world.start("serve");
    let (_, id) = world.shared_alert().await;
    let page = format!("/alerts/{id}");
    world.repo.grant("dev", "write");
    world.repo.grant("maia", "maintain");
    let signed_in = async |login| Guest::new().sign_in(&world.github, login).await;
    let (dev, maia) = (signed_in("dev").await, signed_in("maia").await);
    for route in ["/alerts", &page] {
        let text = dev.get(route).await.text();
        assert!(
            text.contains("curl reached new[.]test") && text.contains("acme/shop"),
            "{text}"
        );
        assert!(!text.contains("vault"), "{text}");
        for outsider in [Guest::new(), signed_in("stranger").await] {
            assert!(!outsider.get(route).await.body.contains("new[.]test"));
        }
    }

    let post = async |guest: &Guest, from, repo, accept, reason| {
        let form = [
            ("repo", repo),
            ("accept", accept),
            ("reason", reason),
            ("version", "999"),
        ];
        guest.post(&page, from, &form).await.status
    };
    let reader = Guest::with_token(&world.reader_token("bot"));
    for (guest, from, repo, reason, status) in [
        (&dev, OWN, "acme/shop", "ours", 403),
        (&reader, OWN, "acme/shop", "ours", 403),
        (
            &maia,
            &[("sec-fetch-site", "cross-site")],
            "acme/shop",
            "ours",
            403,
        ),
        (&maia, OWN, "acme/vault", "ours", 404),
        (&maia, OWN, "acme/shop", " ", 400),
        (&maia, OWN, "acme/shop", "<b>our</b> mirror", 303),
    ] {
        assert_eq!(
            post(guest, from, repo, "true", reason).await,
            status,
            "{repo} {reason}"
        );
    }
    let decisions = dev.get(&page).await.part("ul", "decisions");
    assert!(
        decisions.starts_with("maia accepted it in acme/shop"),
        "{decisions}"
    );
    assert!(
        decisions.ends_with("&lt;b&gt;our&lt;/b&gt; mirror"),
        "{decisions}"
    );
    assert!(!dev.get("/alerts").await.text().contains("new[.]test"));
    assert!(
        world
            .host
            .succeed("alerts --repo acme/v*")
            .contains("1 open alert")
    );
    assert_eq!(
        post(&maia, OWN, "acme/shop", "false", "not ours").await,
        303
    );
    assert!(dev.get("/alerts").await.text().contains("new[.]test"));
}

#[tokio::test]
async fn the_commands_list_show_accept_and_reopen() {
    let world = World::new().await;
    let _serve = world.start("serve");
    let ((_, id), host) = (world.shared_alert().await, &world.host);
    let listed = host.succeed("alerts");
    for part in [
        &*format!("{id}  open  curl reached new[.]test"),
        "2 jobs in acme/shop, acme/vault",
        "Compared with earlier runs: 2 jobs with no pull request. Learning, with no earlier run: 2.",
    ] {
        assert!(listed.contains(part), "{listed}");
    }
    let token = world.reader_token("--repository acme/shop bot");
    let mut scoped = host.command(&format!("alerts show {id} --json"));
    let scoped = scoped.env("RUNPRINT_READER_TOKEN", token).output().unwrap();
    let scoped = String::from_utf8(scoped.stdout).unwrap();
    assert!(
        scoped.contains("acme/shop") && !scoped.contains("vault"),
        "{scoped}"
    );

    let decide = |verb| format!("alerts {verb} {id} --data-dir data --reason ours");
    let both = "in acme/shop, acme/vault";
    assert_eq!(
        host.succeed(&decide("accept")),
        format!("{id} is now accepted {both}")
    );
    assert_eq!(
        host.succeed(&decide("accept")),
        format!("{id} is accepted already")
    );
    assert!(host.succeed("alerts").starts_with("0 open alerts"));
    assert!(host.succeed("alerts --all").contains(&id));
    assert_eq!(
        host.succeed(&decide("reopen")),
        format!("{id} is now open {both}")
    );
    let shown = host.succeed(&format!("alerts show {id}"));
    assert_eq!(shown.matches("ours").count(), 4, "{shown}");
    refuse(
        host,
        &(decide("accept") + " --repo acme/other"),
        "none in that repository",
    );
    refuse(host, "alerts show 12", "16 hex digits");
}

#[tokio::test]
async fn in_a_browser_a_jobs_text_stays_text_and_the_form_accepts() {
    let world = World::new().await;
    let _serve = world.start("serve");
    world.repo.grant("maia", "admin");
    world.github.browse_as("maia");
    for profile in [samples::before(), samples::hostile(), samples::after()] {
        world.judged_push(&world.repo, profile).await;
    }
    let browser = Browser::start();
    let tab = browser.tab();
    tab.goto(&format!("{SITE}/alerts"));
    tab.follow("#sign-in");
    tab.follow("#with-github");
    let signing_in = tab.requests().len();
    tab.goto(&format!("{SITE}/alerts"));
    tab.screenshot("alerts");
    assert!(
        tab.text("main")
            .contains("npm:left-pad@1.4.1 reached collector[.]test")
    );
    let links =
        tab.eval("[...document.querySelectorAll('main a[href*=\"/alerts/\"]')].map(a => a.href)");
    assert!(links.as_array().unwrap().len() > 3, "{links}");
    for link in links
        .as_array()
        .unwrap()
        .iter()
        .chain([&format!("{SITE}/alerts").into()])
    {
        tab.goto(link.as_str().unwrap());
        assert_eq!(tab.count("main script, main img, a[href*='evil.test']"), 0);
        assert_fits_a_phone(&tab);
    }
    tab.screenshot("alerts-phone");
    tab.set_viewport(1200, 800);
    tab.goto(links[0].as_str().unwrap());
    tab.click("input[name=reason]");
    tab.type_text("It is our own.");
    tab.follow("form.decision button");
    assert!(tab.text("#decisions").contains("It is our own."));
    tab.screenshot("alert");
    assert_eq!(tab.problems(), [""; 0]);
    assert!(
        tab.requests()[signing_in..]
            .iter()
            .all(|it| it.starts_with(SITE))
    );
}
