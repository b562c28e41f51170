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

fn parse(file: &str, line: &str) -> Result<Tool, String> {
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
        ("databse = 'db'", "FILE: unknown setting `databse`"),
        ("config = 'other'", "FILE: unknown setting `config`"),
        (
            "[record]\ndatabase = 'db'",
            "FILE: unknown setting `record.database`",
        ),
        ("[serv]", "FILE: unknown command [serv]"),
        ("database = ['a', 'b']", "FILE: `database` takes one value"),
        (
            "alias = [['a']]",
            "FILE: `alias` must be a value or a list of values",
        ),
        ("\ndatabase = 'hunter2", "FILE: line 2: "),
        ("max-jobs = 300", "invalid value '300' for '--max-jobs"),
        (
            "insecure = 'perhaps'",
            "invalid value 'perhaps' for '--insecure",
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
