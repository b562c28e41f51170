//! Flags and the file. Variables need a process of their own, and are tested on `runprint`.

use clap::{Args, Parser};

#[derive(Debug, PartialEq, Parser)]
enum Tool {
    Serve(Serve),
    Record {
        #[arg(long, default_value_t = 1)]
        max_jobs: u8,
        #[arg(last = true)]
        command: Vec<String>,
    },
}

#[derive(Debug, PartialEq, Args)]
struct Serve {
    #[arg(long)]
    database: String,
    #[arg(long, default_value_t = 1)]
    max_jobs: u8,
    #[arg(long)]
    insecure: bool,
    #[arg(long)]
    alias: Vec<String>,
}

fn parse(file: impl AsRef<[u8]>, line: &str) -> Result<Tool, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("runprint.toml");
    std::fs::write(&path, file).unwrap();
    let path = path.to_str().unwrap();
    let words = line.split(' ').map(|word| word.replace("FILE", path));
    runprint_settings::try_parse_from(words)
        .map_err(|error| error.to_string().replace(path, "FILE"))
}

#[test]
fn the_file_gives_required_flags_switches_and_lists() {
    let file = "database = 'db'\nmax_jobs = 7\ninsecure = true\nalias = ['a', 'b']";
    let expected = |max_jobs| {
        Ok(Tool::Serve(Serve {
            database: "db".into(),
            max_jobs,
            insecure: true,
            alias: vec!["a".into(), "b".into()],
        }))
    };
    assert_eq!(parse(file, "tool serve --config FILE"), expected(7));
    assert_eq!(
        parse(file, "tool --config=FILE serve --max-jobs 9"),
        expected(9)
    );
}

#[test]
fn the_file_is_read_however_it_was_saved_or_its_numbers_written() {
    let line = "tool record --config FILE";
    let utf16 = "\u{feff}max-jobs = 16\r\n".encode_utf16();
    let typed = [
        "max-jobs = '16'",
        "max-jobs = 0x10",
        "\u{feff}max-jobs = 1_6\r",
    ]
    .map(Vec::from);
    for file in typed
        .into_iter()
        .chain([utf16.flat_map(u16::to_le_bytes).collect()])
    {
        assert_eq!(
            parse(file, line),
            Ok(Tool::Record {
                max_jobs: 16,
                command: Vec::new()
            })
        );
    }
    let refusal = parse(b"\n# caf\xe9", line).unwrap_err();
    assert!(
        refusal.contains("FILE: line 2: it is not UTF-8"),
        "{refusal}"
    );
}

#[test]
fn a_bad_flag_is_not_blamed_on_the_file() {
    let refusal = parse("max-jobs = 7", "tool record --config FILE --max-jobs 300").unwrap_err();
    assert!(refusal.contains("'300' for '--max-jobs"), "{refusal}");
}

#[test]
fn a_commands_table_wins_over_the_top_and_is_for_it_alone() {
    let file = "database = 'db'\nmax-jobs = 7\n[record]\nmax-jobs = 8";
    let record = parse(file, "tool record --config FILE");
    assert!(
        matches!(record, Ok(Tool::Record { max_jobs: 8, .. })),
        "{record:?}"
    );
    let serve = parse(file, "tool serve --config FILE");
    assert!(
        matches!(serve, Ok(Tool::Serve(Serve { max_jobs: 7, .. }))),
        "{serve:?}"
    );
}

#[test]
fn a_recorded_commands_own_config_flag_is_left_alone() {
    let expected = Tool::Record {
        max_jobs: 1,
        command: ["curl", "--config", "missing"].map(String::from).into(),
    };
    assert_eq!(
        parse("", "tool record -- curl --config missing"),
        Ok(expected)
    );
}

#[test]
fn a_faulty_file_is_refused_by_key_or_line() {
    for (file, expected) in [
        ("databse = 'db'", "FILE: line 1: unknown setting `databse`"),
        ("config = 'other'", "FILE: line 1: unknown setting `config`"),
        (
            "[record]\ndatabase = 'db'",
            "FILE: line 2: unknown setting `record.database`",
        ),
        ("[serv]", "FILE: line 1: unknown command [serv]"),
        (
            "database = ['a', 'b']",
            "FILE: line 1: `database` takes one value",
        ),
        (
            "alias = [['a']]",
            "FILE: line 1: `alias` must be a value or a list of values",
        ),
        ("\ndatabase = 'hunter2", "FILE: line 2: "),
        (
            "max-jobs = 300",
            "FILE: line 1: `max-jobs`: 300 is not in 0..=255",
        ),
        (
            "\n[serve]\nmax_jobs = 'hunter2'",
            "FILE: line 3: `serve.max_jobs`: invalid digit",
        ),
        (
            "insecure = 'perhaps'",
            "FILE: line 1: `insecure`: value was not a boolean",
        ),
    ] {
        let error = parse(file, "tool serve --database db --config FILE").unwrap_err();
        assert!(
            error.contains(expected) && !error.contains("hunter2"),
            "{error}"
        );
    }
    assert!(
        parse("", "tool record --config FILE.missing")
            .unwrap_err()
            .contains("No such file")
    );
}
