//! The pages' processor time at ten times the size, and work whose visitor has left.

use std::{fs, time::Duration};

use runprint_model::v1::Run;
use runprint_rig::tools::Daemon;
use tokio::{io::AsyncWriteExt, net::TcpStream};

use super::{
    guest::Guest,
    samples,
    walkthrough::story::{PAGE, Story},
    world::{World, twin},
};
use crate::{
    growth::{BLOCKS, DIMENSIONS, Growth, document, profile},
    services::harness::{eventually, metrics},
};

/// The kernel counts in hundredths of a second.
const FLOOR: f64 = 0.03;

fn seconds_used(service: &Daemon) -> f64 {
    let stat = fs::read_to_string(format!("/proc/{}/stat", service.pid())).unwrap();
    let ticks = stat
        .split(' ')
        .skip(13)
        .take(2)
        .map(|it| it.parse::<f64>().unwrap());
    ticks.sum::<f64>() / 100.0
}

async fn cost(service: &Daemon, guest: &Guest, route: &str) -> f64 {
    let before = seconds_used(service);
    assert_eq!(guest.status(route).await, 200, "{route}");
    seconds_used(service) - before
}

#[tokio::test]
async fn a_report_and_its_twin_grow_with_the_profile() {
    let (world, mut growth) = (World::new().await, Growth::default());
    let (api, reader) = (
        world.start("api"),
        Guest::with_token(&world.reader_token("all")),
    );
    for (dimension, size, grow) in DIMENSIONS {
        let mut costs = Vec::new();
        for size in [size, size * 10] {
            let report = world.claim(Run::default(), profile(grow, size)).await;
            costs.push(
                cost(&api, &reader, &report).await + cost(&api, &reader, &twin(&report)).await,
            );
        }
        growth.note(dimension, FLOOR, |index| costs[index]);
    }
    growth.assert_linear();
}

#[tokio::test]
async fn a_walkthroughs_page_grows_with_its_blocks() {
    let (story, mut growth) = (Story::begin("").await, Growth::default());
    let rita = Guest::new().sign_in(&story.world.github, "rita").await;
    for (dimension, size, block) in BLOCKS.into_iter().filter(|it| it.0 != "files") {
        let mut costs = Vec::new();
        for size in [size, size * 10] {
            story.apply("developer", &story.for_head(&document(size, block)));
            story.warm_up().await;
            costs.push(cost(&story.service, &rita, PAGE).await);
        }
        growth.note(dimension, FLOOR, |index| costs[index]);
    }
    growth.assert_linear();
}

#[tokio::test]
async fn visitors_who_leave_a_large_report_hold_up_no_other() {
    let world = World::new().await;
    let _api = world.start("api --web-listen 127.0.0.1:7422 --metrics-listen 127.0.0.1:7412");
    let (token, of) = (world.reader_token("all"), |name: &str| Run {
        repository: name.into(),
        ..Run::default()
    });
    let large = world
        .claim(of("acme/large"), profile(DIMENSIONS[2].2, 20_000))
        .await;
    let small = world.claim(of("acme/small"), samples::before()).await;
    let request =
        format!("GET {large} HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {token}\r\n\r\n");
    let mut reader = Guest::with_token(&token);
    reader.site = "http://127.0.0.1:7422".into();
    eventually("a visitor to leave in the middle", async || {
        let mut visitors = Vec::new();
        for _ in 0..12 {
            let visitor = visitors.push_mut(TcpStream::connect("127.0.0.1:7422").await.unwrap());
            visitor.write_all(request.as_bytes()).await.unwrap();
        }
        tokio::time::sleep(Duration::from_millis(300)).await;
        assert_eq!(reader.status(&small).await, 200);
        drop(visitors);
        tokio::time::sleep(Duration::from_secs(1)).await;
        metrics()
            .await
            .contains("runprint_api_abandoned_total")
            .then_some(())
    })
    .await;
    assert_eq!(reader.status(&large).await, 200);
}
