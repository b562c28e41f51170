//! Everything that one part of the product keeps, in a form that can be searched.

use std::{fs, io::Read, path::Path};

use runprint_e2e::World;
use runprint_eventlog::{EventLog, KafkaCredentials, KafkaSettings, Topic};
use sqlx::{AnyConnection, AssertSqlSafe, Connection, Row};

const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];

pub struct Haystack {
    pub name: &'static str,
    plain: Vec<Vec<u8>>,
    /// What every zstd frame in there holds, whatever format surrounds it.
    expanded: Vec<Vec<u8>>,
}

impl Haystack {
    pub fn new(name: &'static str, plain: Vec<Vec<u8>>) -> Self {
        let mut expanded: Vec<_> = plain.iter().flat_map(|bytes| frames(bytes)).collect();
        let nested: Vec<_> = expanded.iter().flat_map(|bytes| frames(bytes)).collect();
        expanded.extend(nested);
        Self {
            name,
            plain,
            expanded,
        }
    }

    pub fn text(name: &'static str, text: &str) -> Self {
        Self::new(name, vec![text.into()])
    }

    pub fn files(name: &'static str, folder: &Path) -> Self {
        Self::new(name, files_below(folder))
    }

    pub fn holds(&self, needle: &str) -> bool {
        any_holds(&self.plain, needle) || self.holds_compressed(needle)
    }

    pub fn holds_compressed(&self, needle: &str) -> bool {
        any_holds(&self.expanded, needle)
    }

    /// Every value of every table.
    pub fn store(world: &World) -> Self {
        let values = match &world.servers {
            Some((_, postgres)) => {
                let tables = "SELECT tablename::text FROM pg_tables WHERE schemaname = 'public'";
                world.rig.runtime.block_on(values(&postgres.url(), tables))
            }
            None => sqlite_values(world, "store.db"),
        };
        Self::new("the store", values)
    }

    /// Every record of every topic.
    pub fn event_log(world: &World) -> Self {
        let values = match &world.servers {
            Some((kafka, _)) => world.rig.runtime.block_on(records(kafka.brokers())),
            None => sqlite_values(world, "events.db"),
        };
        Self::new("the event log", values)
    }
}

fn any_holds(pieces: &[Vec<u8>], needle: &str) -> bool {
    let mut texts = pieces.iter().map(|bytes| String::from_utf8_lossy(bytes));
    texts.any(|text| text.contains(needle))
}

fn frames(bytes: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let starts = (0..bytes.len()).filter(|at| bytes[*at..].starts_with(&ZSTD_MAGIC));
    starts.map(|at| {
        let (mut content, frame) = (Vec::new(), zstd::Decoder::with_buffer(&bytes[at..]));
        // A frame that a page of a file cuts off still gives its start.
        let _ = frame.unwrap().single_frame().read_to_end(&mut content);
        content
    })
}

fn files_below(folder: &Path) -> Vec<Vec<u8>> {
    let paths = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path());
    let contents = paths.flat_map(|path| {
        if path.is_dir() {
            files_below(&path)
        } else {
            fs::read(path).into_iter().collect()
        }
    });
    contents.collect()
}

fn sqlite_values(world: &World, file: &str) -> Vec<Vec<u8>> {
    let path = world.rig.path("runprint-data").join(file);
    let url = format!("sqlite:{}", path.display());
    let tables = "SELECT name FROM sqlite_master WHERE type = 'table'";
    world.rig.runtime.block_on(values(&url, tables))
}

async fn values(url: &str, list_tables: &'static str) -> Vec<Vec<u8>> {
    sqlx::any::install_default_drivers();
    let mut database = AnyConnection::connect(url).await.unwrap();
    let tables = sqlx::query_scalar::<_, String>(list_tables).fetch_all(&mut database);
    let mut values = Vec::new();
    for table in tables.await.unwrap() {
        if table == "_sqlx_migrations" {
            continue;
        }
        let all = sqlx::query(AssertSqlSafe(format!("SELECT * FROM {table}")));
        for row in all.fetch_all(&mut database).await.unwrap() {
            for column in 0..row.len() {
                values.extend(row.try_get::<Vec<u8>, _>(column));
                values.extend(row.try_get(column).map(String::into_bytes));
            }
        }
    }
    values
}

async fn records(brokers: String) -> Vec<Vec<u8>> {
    let settings = KafkaSettings {
        brokers,
        prefix: "runprint".into(),
        partitions: 2,
        replicas: None,
        credentials: KafkaCredentials::default(),
    };
    let log = EventLog::kafka(settings).await.unwrap();
    let mut found = Vec::new();
    for (topic, partition) in [
        (Topic::Events, 0),
        (Topic::Events, 1),
        (Topic::Landed, 0),
        (Topic::DeadLetters, 0),
    ] {
        let end = log.end_offset(topic, partition).await.unwrap();
        let (mut reader, mut next) = (log.read(topic, partition, 0).unwrap(), 0);
        while next < end {
            for entry in reader.next().await.unwrap() {
                next = entry.offset + 1;
                found.extend([entry.record.key, entry.record.value]);
            }
        }
    }
    found
}
