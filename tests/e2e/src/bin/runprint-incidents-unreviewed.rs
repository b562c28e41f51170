//! The second table of `make incidents`, on standard output.

use std::process::ExitCode;

fn main() -> ExitCode {
    let all = runprint_e2e::incidents::try_out();
    println!("\n| # | With no pull request | What Runprint says |\n|---|---|---|");
    for it in &all {
        let miss = if it.is_caught { "" } else { " MISSED" };
        println!(
            "| {} | {} | {}{miss} |",
            it.id,
            it.title,
            it.said.join("<br>")
        );
    }
    u8::from(!all.iter().all(|it| it.is_caught)).into()
}
